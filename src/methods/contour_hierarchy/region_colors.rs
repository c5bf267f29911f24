//! The size, mean color and color variance of each region, updated as regions merge.

use crate::regions::RegionMeans;
use crate::{Labels, Result, memory};

pub(super) struct RegionColors {
    pub means: RegionMeans,
    /// Each region's sum of squared distances from its mean. Unlike a sum of squares, this does not
    /// cancel when the mean is large.
    squared_errors: Vec<f32>,
}

impl RegionColors {
    pub(super) fn new(leaves: &Labels, planes: &[Vec<f32>]) -> Result<Self> {
        let means = RegionMeans::<f32>::from_planes(leaves, planes)?;
        let mut sums = memory::allocate_zeroed::<f64>(means.region_count())?;
        let mut run_start = 0;
        for run in leaves.ids().chunk_by(|left, right| left == right) {
            let pixels = run_start..run_start + run.len();
            for (plane, mean) in planes.iter().zip(means.mean(run[0])) {
                let squares = plane[pixels.clone()].iter().map(|value| (value - mean).powi(2));
                sums[run[0] as usize] += f64::from(squares.sum::<f32>());
            }
            run_start = pixels.end;
        }
        let squared_errors = memory::collect(sums.iter().map(|&sum| sum as f32))?;
        Ok(Self { means, squared_errors })
    }

    /// Returns the variance, summed over the bands.
    pub(super) fn compute_variance(&self, region: u32) -> f32 {
        self.squared_errors[region as usize] / self.means.size(region)
    }

    pub(super) fn merge_regions(&mut self, kept: u32, absorbed: u32) {
        let ward_cost = self.means.compute_ward_cost([kept, absorbed]);
        self.squared_errors[kept as usize] += self.squared_errors[absorbed as usize] + ward_cost;
        self.means.merge_regions(kept, absorbed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variance_ignores_large_offset() {
        let leaves = Labels::new(&[1, 4], vec![1, 1, 2, 2]).unwrap();
        let plane = [0.0, 2.0, 4.0, 6.0].map(|value| value + 1e6).to_vec();
        let mut colors = RegionColors::new(&leaves, &[plane]).unwrap();
        assert_eq!(colors.compute_variance(2), 1.0);
        colors.merge_regions(1, 2);
        assert_eq!(colors.compute_variance(1), 5.0);
    }
}
