//! The band of pixels near the boundary of a mask, with averaging along that boundary.

use rayon::prelude::*;

use crate::methods::interactive::ResolutionLevel;
use crate::{Control, Result, memory};

#[derive(Debug, Clone, Copy)]
pub(super) struct BandPixel {
    pub pixel: u32,
    /// The index of the nearest site.
    pub site: u32,
    /// The signed distance from the boundary: -1 at the outer limit of the band, 1 at the inner.
    pub signed_distance: f32,
}

/// The pixels near the boundary, each assigned to its nearest site. A site is an object pixel on
/// the boundary.
pub(super) struct MattingBand<'a> {
    pub level: &'a ResolutionLevel,
    /// The first `site_count` elements are the sites.
    pub pixels: Vec<BandPixel>,
    pub site_count: usize,
    /// For each pixel of the image, its index in `pixels` plus 1, or 0 outside the band.
    band_indices: Vec<u32>,
    /// The sorted pairs of adjacent sites, in both orders.
    adjacent_sites: Vec<[u32; 2]>,
}

impl<'a> MattingBand<'a> {
    /// Finds the pixels within `half_width` pixels of the boundary of `mask`.
    pub(super) fn new(
        level: &'a ResolutionLevel,
        mask: &[bool],
        half_width: f32,
        control: Control,
    ) -> Result<Self> {
        let mut band_indices = memory::allocate_zeroed::<u32>(mask.len())?;
        let mut pixels = Vec::new();
        let boundary = level.find_boundary_pixels(mask, |a, b| u32::from(a != b))?;
        for pixel in boundary.into_iter().flatten() {
            if mask[pixel] && band_indices[pixel] == 0 {
                memory::reserve(&mut pixels, 1)?;
                pixels.push(BandPixel {
                    pixel: pixel as u32,
                    site: pixels.len() as u32,
                    signed_distance: 0.5 / half_width,
                });
                band_indices[pixel] = pixels.len() as u32;
            }
        }
        let site_count = pixels.len();
        let mut band = Self { level, pixels, site_count, band_indices, adjacent_sites: Vec::new() };
        band.propagate_sites(mask, half_width, control)?;
        band.adjacent_sites.par_sort_unstable();
        band.adjacent_sites.dedup();
        Ok(band)
    }

    /// Grows the band from its sites by breadth-first search, and records the adjacent sites.
    fn propagate_sites(&mut self, mask: &[bool], half_width: f32, control: Control) -> Result<()> {
        const PIXELS_PER_CANCELLATION_CHECK: usize = 1 << 14;
        let Self { level, pixels, band_indices, adjacent_sites, .. } = self;
        let grid = level.grid();
        let spacing = grid.spacing().map(|axis_spacing| axis_spacing / level.min_spacing());
        let mut queue_head = 0;
        while let Some(&BandPixel { pixel, site, .. }) = pixels.get(queue_head) {
            memory::reserve(pixels, 8)?;
            memory::reserve(adjacent_sites, 16)?;
            let site_position = grid.unravel_index(pixels[site as usize].pixel as usize);
            level.for_each_neighbor(pixel as usize, |neighbor, _| {
                let distance =
                    compute_distance(site_position, grid.unravel_index(neighbor), spacing);
                let inward_distance = if mask[neighbor] { distance } else { -distance };
                let signed_distance = (0.5 + inward_distance) / half_width;
                let candidate = BandPixel { pixel: neighbor as u32, site, signed_distance };
                let band_index = band_indices[neighbor].checked_sub(1);
                match band_index.map(|index| &mut pixels[index as usize]) {
                    Some(current) if signed_distance.abs() < current.signed_distance.abs() => {
                        *current = candidate;
                    }
                    // The sites of a surface may touch only along their edges, but the pixels
                    // that are assigned to them are adjacent.
                    Some(current)
                        if current.site != site
                            && current.signed_distance.abs() * half_width < 1.0 =>
                    {
                        adjacent_sites.extend([[site, current.site], [current.site, site]]);
                    }
                    None if signed_distance.abs() < 1.0 => {
                        pixels.push(candidate);
                        band_indices[neighbor] = pixels.len() as u32;
                    }
                    _ => {}
                }
            });
            queue_head += 1;
            if queue_head.is_multiple_of(PIXELS_PER_CANCELLATION_CHECK) {
                control.check_cancellation()?;
            }
        }
        Ok(())
    }

    /// Returns the signed distance of `pixel`, or `None` if it is outside the band.
    pub(super) fn get_signed_distance(&self, pixel: usize) -> Option<f32> {
        let band_index = self.band_indices[pixel].checked_sub(1)?;
        Some(self.pixels[band_index as usize].signed_distance)
    }

    /// Returns `sums_per_site` sums for each site, averaged `iteration_count` times with those of
    /// the adjacent sites.
    ///
    /// `accumulate` gets each band pixel with its index, and adds it to the sums of its site.
    pub(super) fn pool_along_boundary(
        &self,
        sums_per_site: usize,
        iteration_count: usize,
        accumulate: &dyn Fn(usize, &BandPixel, &mut [f32]),
        control: Control,
    ) -> Result<Vec<f32>> {
        const SITES_PER_TASK: usize = 1024;
        let mut sums =
            memory::allocate_zeroed::<f32>(self.site_count.saturating_mul(sums_per_site))?;
        for (band_index, band_pixel) in self.pixels.iter().enumerate() {
            let site_sums = &mut sums[band_pixel.site as usize * sums_per_site..][..sums_per_site];
            accumulate(band_index, band_pixel, site_sums);
        }
        let mut averages = memory::allocate_zeroed::<f32>(sums.len())?;
        for iteration in 0..iteration_count {
            let tasks = averages.par_chunks_mut(SITES_PER_TASK * sums_per_site).enumerate();
            tasks.try_for_each(|(task_index, averages)| {
                let first_site = task_index * SITES_PER_TASK;
                self.average_adjacent_sites(&sums, sums_per_site, first_site, averages);
                control.report_progress(iteration, iteration_count)
            })?;
            std::mem::swap(&mut sums, &mut averages);
        }
        Ok(sums)
    }

    /// Fills `averages`, which starts at `first_site`, with the mean of `sums` over each site and
    /// its adjacent sites.
    fn average_adjacent_sites(
        &self,
        sums: &[f32],
        sums_per_site: usize,
        first_site: usize,
        averages: &mut [f32],
    ) {
        let first_pair =
            self.adjacent_sites.partition_point(|&[site, _]| (site as usize) < first_site);
        let mut pairs = self.adjacent_sites[first_pair..].iter().peekable();
        for (site, site_averages) in (first_site..).zip(averages.chunks_mut(sums_per_site)) {
            site_averages.copy_from_slice(&sums[site * sums_per_site..][..sums_per_site]);
            let mut count = 1.0;
            while let Some(&[_, adjacent_site]) = pairs.next_if(|pair| pair[0] as usize == site) {
                let adjacent_sums = &sums[adjacent_site as usize * sums_per_site..];
                for (total, sum) in site_averages.iter_mut().zip(adjacent_sums) {
                    *total += sum;
                }
                count += 1.0;
            }
            for total in site_averages {
                *total /= count;
            }
        }
    }
}

/// Returns the Euclidean distance between two positions on a grid with `spacing`.
#[inline]
fn compute_distance(from: [usize; 3], to: [usize; 3], spacing: [f32; 3]) -> f32 {
    let square_axis = |axis: usize| (from[axis].abs_diff(to[axis]) as f32 * spacing[axis]).powi(2);
    (square_axis(0) + square_axis(1) + square_axis(2)).sqrt()
}
