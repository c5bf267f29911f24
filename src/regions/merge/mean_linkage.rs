//! Agglomerative merging of the regions of a label image, with centroid or Ward linkage.

use super::{Linkage, agglomerate};
use crate::error::require;
use crate::graph::DisjointSets;
use crate::regions::measure::RegionAccumulators;
use crate::regions::run_length::RunLengthLabels;
use crate::regions::{Border, LabelView, Labels, RegionGraph, RegionMeans};
use crate::{Connectivity, Control, ImageView, Result, memory};

/// The maximum number of boundary costs that are recomputed for each merge, amortized. A region
/// with more boundaries is refreshed only every few merges. Otherwise a background with a million
/// small regions would take quadratic time.
const MAX_COST_UPDATES_PER_MERGE: u32 = 256;
/// The maximum number of regions from which the median magnitude of the means is estimated.
const MAX_SAMPLED_REGIONS: usize = 256;

/// The stopping condition of [`merge`].
///
/// ```
/// # use partita::regions::*;
/// # let control = partita::Control::NONE;
/// let labels = LabelView::new(&[1, 1, 2, 2, 3], &[1, 5])?;
/// let image = partita::ImageView::interleaved(&[0u8, 0, 10, 10, 21], &[1, 5], 1)?;
/// let merged = merge(&labels, &image, Until::Threshold(12.0), Criterion::Mean, control)?;
/// assert_eq!(merged.count(), 2);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Until {
    /// Stops at this number of regions, or when no regions are adjacent.
    Count(usize),
    /// Stops when the cost of every pair of adjacent regions exceeds this value.
    Threshold(f64),
}

/// The linkage criterion of [`merge`]: the cost of a merge, in the units of the image's samples.
///
/// ```
/// # use partita::regions::*;
/// # let control = partita::Control::NONE;
/// let labels = LabelView::new(&[1, 1, 2, 2, 3], &[1, 5])?;
/// let image = partita::ImageView::interleaved(&[0u8, 0, 10, 10, 21], &[1, 5], 1)?;
/// let merge_by = |criterion| merge(&labels, &image, Until::Count(2), criterion, control);
/// assert_eq!(merge_by(Criterion::Mean)?.ids(), [1, 1, 1, 1, 2]);
/// assert_eq!(merge_by(Criterion::Ward)?.ids(), [1, 1, 2, 2, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Criterion {
    /// The Euclidean distance between the means of the two regions (centroid linkage).
    Mean,
    /// That distance times `sqrt(2ab / (a + b))` for regions of `a` and `b` pixels, so that the
    /// minimum-cost merge minimizes the increase in squared error.
    Ward,
}

/// Merges regions that share a face, in ascending order of cost, updating means after each merge.
///
/// The order is exact while no region has more than 256 neighbors. Time is O(m log² m) for m
/// boundaries.
///
/// ```
/// use partita::regions::{Criterion, LabelView, Until, merge};
/// use partita::{Control, ImageView};
///
/// let labels = LabelView::new(&[1, 2, 3, 4], &[1, 4])?;
/// let image = ImageView::interleaved(&[10u8, 12, 90, 95], &[1, 4], 1)?;
/// let merged = merge(&labels, &image, Until::Threshold(3.0), Criterion::Mean, Control::NONE)?;
/// assert_eq!(merged.ids(), [1, 1, 2, 3]);
/// let merged = merge(&labels, &image, Until::Count(2), Criterion::Ward, Control::NONE)?;
/// assert_eq!(merged.ids(), [1, 1, 2, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If the count is 0, the threshold is negative or NaN, `labels` and `image` differ in shape, an
/// allocation fails or the call is canceled.
pub fn merge<'a>(
    labels: impl Into<LabelView<'a>>,
    image: &ImageView,
    until: Until,
    criterion: Criterion,
    control: Control,
) -> Result<Labels> {
    let labels = &labels.into();
    match until {
        Until::Count(count) => require(count > 0, "until", count, "a count of at least 1")?,
        Until::Threshold(max_cost) => {
            require(max_cost >= 0.0, "threshold", max_cost, "at least 0")?
        }
    }
    let encoded = RunLengthLabels::new(labels, Some(image), control.for_stage(0.0, 0.1))?;
    let accumulators = RegionAccumulators::new(&encoded, Some(image), control.for_stage(0.1, 0.3))?;
    let (leaves, region_of_leaf) = encoded.to_labels(control)?;
    let id_count = region_of_leaf.len();
    let mut graph =
        RegionGraph::new(&leaves, Connectivity::Face, control.for_stage(0.3, 0.4), |_, _| 0.0)?;
    let mut linkage = MeanLinkage::new(&accumulators, &region_of_leaf, until, criterion)?;
    // A deferred cost update can hide a boundary whose cost has dropped below the threshold.
    while graph
        .borders()
        .iter()
        .any(|boundary| linkage.should_merge(linkage.compute_cost(boundary)))
    {
        agglomerate(&graph, id_count, &mut linkage, control.for_stage(0.4, 1.0))?;
        let roots = (0..id_count as u32).map(|id| linkage.sets.find(id));
        graph.contract(&memory::collect(roots)?)?;
    }
    leaves.merge_sets(linkage.sets)
}

/// The linkage on region means, with the merges made so far.
struct MeanLinkage {
    until: Until,
    criterion: Criterion,
    /// Only the records of the roots of `sets` are up to date.
    means: RegionMeans<f64>,
    /// The number of merges into each region since its boundary costs were recomputed.
    merges_since_refresh: Vec<u32>,
    sets: DisjointSets,
    region_count: usize,
}

impl MeanLinkage {
    /// Creates the linkage. `region_of_leaf` maps each leaf id to its index in `accumulators`.
    fn new(
        accumulators: &RegionAccumulators,
        region_of_leaf: &[u32],
        until: Until,
        criterion: Criterion,
    ) -> Result<Self> {
        let id_count = region_of_leaf.len();
        let iter_means = |&region: &u32| {
            let size = accumulators.pixel_count(region as usize);
            let bands = accumulators.band_moments(region as usize).iter();
            bands.map(move |moments| moments.compute_mean(size))
        };
        let sampled_regions = region_of_leaf.iter().step_by(id_count.div_ceil(MAX_SAMPLED_REGIONS));
        let scale_factor = compute_scale_factor(sampled_regions.flat_map(iter_means));
        let records = region_of_leaf.iter().map(|region| {
            let pixel_count = accumulators.shapes[*region as usize].pixel_count;
            (pixel_count, iter_means(region).map(|mean| mean * scale_factor))
        });
        let until = match until {
            Until::Threshold(max_cost) => Until::Threshold(max_cost * scale_factor),
            Until::Count(_) => until,
        };
        Ok(Self {
            until,
            criterion,
            means: RegionMeans::new(accumulators.band_count, records)?,
            merges_since_refresh: memory::allocate_zeroed(id_count)?,
            sets: DisjointSets::new(id_count)?,
            region_count: id_count - 1,
        })
    }
}

/// Returns a power of two that scales the median magnitude of `values` to approximately 1, so that
/// the costs are within the range of `f32`.
fn compute_scale_factor(values: impl Iterator<Item = f64>) -> f64 {
    let mut magnitudes: Vec<f64> = values.filter(|value| value.is_normal()).map(f64::abs).collect();
    magnitudes.sort_unstable_by(f64::total_cmp);
    magnitudes.get(magnitudes.len() / 2).map_or(1.0, |median| 0.5f64.powi(median.log2() as i32))
}

impl Linkage for MeanLinkage {
    fn compute_cost(&self, boundary: &Border) -> f32 {
        let squared_cost = match self.criterion {
            Criterion::Mean => self.means.compute_squared_distance(boundary.regions),
            Criterion::Ward => 2.0 * self.means.compute_ward_cost(boundary.regions),
        };
        let cost = squared_cost.sqrt() as f32;
        // Overflowed means give NaN, which `min` converts to infinity.
        cost.min(f32::INFINITY)
    }

    fn merge_regions(&mut self, kept: u32, absorbed: u32) {
        self.sets.set_parent(absorbed, kept);
        self.means.merge_regions(kept, absorbed);
        self.region_count -= 1;
    }

    fn should_merge(&self, cost: f32) -> bool {
        match self.until {
            Until::Count(count) => self.region_count > count,
            Until::Threshold(max_cost) => cost <= max_cost as f32,
        }
    }

    fn should_refresh_costs(&mut self, region: u32, max_degree: u32) -> bool {
        let merge_count = &mut self.merges_since_refresh[region as usize];
        let should_refresh = *merge_count >= max_degree / (MAX_COST_UPDATES_PER_MERGE + 1);
        *merge_count = if should_refresh { 0 } else { *merge_count + 1 };
        should_refresh
    }
}
