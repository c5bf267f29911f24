//! Image restoration over a discrete set of intensity levels under a Markov random field prior.

use rayon::prelude::*;

use super::edge_weights::WeightedGrid;
use super::{Mrf, require_label_count};
use crate::error::{require, require_length};
use crate::image::compute_squared_distance_to;
use crate::image::{MAX_INTENSITY, Planes, PreparedImage, zero_nodata};
use crate::methods::restoration::{
    Restored, SQUARED_FULL_SCALE, compute_data_term, get_sample_range, sum_pairwise_costs,
};
use crate::{Connectivity, Control, Grid, ImageView, Result};

/// The limit on pixels times levels, summed over the bands that are restored in parallel. Each
/// takes about 10 bytes.
const MAX_CONCURRENT_COSTS: usize = 1 << 26;

/// The set of output values of [`Mrf::restore`].
///
/// ```
/// # use partita::{Control, ImageView, methods::{Levels, Mrf, Prior}};
/// let image = ImageView::interleaved(&[10u8, 14, 200, 204], &[1, 4], 1)?;
/// let mrf = Mrf { prior: Prior::Potts, weight: 0.1, truncation: f64::INFINITY };
/// let restored = mrf.restore(&image, Levels::Values(&[0.0, 200.0]), 9, Control::NONE)?;
/// assert_eq!(restored.samples(f64::round)?, [0.0, 0.0, 200.0, 200.0]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Levels<'a> {
    /// This many values, evenly spaced over the data range. Bands are restored independently.
    Even(usize),
    /// Explicit values in the units of the image. Bands are restored independently.
    Values(&'a [f64]),
    /// Pixel vectors in the units of the image, with interleaved bands.
    Palette(&'a [f64]),
}

impl Levels<'_> {
    /// Returns each level as a vector on the scale of the planes of `source`. A palette entry has
    /// `input_band_count` values.
    fn to_plane_scale(
        self,
        source: &PreparedImage,
        input_band_count: usize,
    ) -> Result<Vec<Vec<f32>>> {
        let (values, values_per_level) = match self {
            Self::Even(count) => {
                require_label_count("levels", count)?;
                let interval_count = (count - 1).max(1) as f32;
                return Ok((0..count)
                    .map(|i| vec![MAX_INTENSITY * i as f32 / interval_count])
                    .collect());
            }
            Self::Values(values) => (values, 1),
            Self::Palette(values) => (values, input_band_count),
        };
        let level_count = values.len() / values_per_level;
        require_label_count("levels", level_count)?;
        require_length("levels", values.len(), level_count * values_per_level)?;
        for value in values {
            require(value.is_finite(), "levels", value, "finite")?;
        }
        let (low, high) = get_sample_range(source);
        // Halving each term keeps the differences finite.
        let scale = f64::from(MAX_INTENSITY) / (high / 2.0 - low / 2.0);
        let rescale = |value: &f64| ((value / 2.0 - low / 2.0) * scale).clamp(-1e12, 1e12) as f32;
        let rescale_level =
            |level: &[f64]| level.iter().take(source.bands()).map(rescale).collect();
        Ok(values.chunks(values_per_level).map(rescale_level).collect())
    }
}

impl Mrf {
    /// Returns an image u with values in `levels` that approximately minimizes Σ|u − f|² plus the
    /// smoothness term, where f is `image` and values are scaled to [0, 1].
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{Levels, Mrf, Prior}};
    /// let image = ImageView::interleaved(&[10u8, 14, 200, 204], &[1, 4], 1)?;
    /// let mrf = Mrf { prior: Prior::Potts, weight: 0.1, truncation: f64::INFINITY };
    /// let restored = mrf.restore(&image, Levels::Even(2), 9, Control::NONE)?;
    /// assert_eq!(restored.samples(f64::round)?, [0.0, 0.0, 255.0, 255.0]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `weight` or `truncation` is negative, the number of levels is not from 1 to 1024,
    /// a level is not finite, the length of a palette is not a multiple of the band count, or the
    /// call is canceled.
    pub fn restore(
        self,
        image: &ImageView,
        levels: Levels,
        max_cycles: usize,
        control: Control,
    ) -> Result<Restored> {
        self.validate()?;
        let source = PreparedImage::new(image, control)?;
        let levels = levels.to_plane_scale(&source, image.band_count)?;
        let mut planes = source.planes(control.without_progress())?;
        let grid = source.grid();
        let bands_per_group = levels[0].len();
        // Much of a cut is serial, so groups of bands run in parallel as far as memory allows.
        let max_groups = MAX_CONCURRENT_COSTS / (grid.pixels() * levels.len());
        let bands_per_batch = bands_per_group * max_groups.clamp(1, rayon::current_num_threads());
        let batch_count = source.bands().div_ceil(bands_per_batch);
        for (batch_index, batch) in planes.bands.chunks_mut(bands_per_batch).enumerate() {
            let control = control.for_step(batch_index, batch_count);
            batch.par_chunks_mut(bands_per_group).try_for_each(|bands| {
                let levels = prune_levels(&levels, grid, bands);
                self.restore_bands(grid, bands, &levels, max_cycles, control)
            })?;
        }
        Ok(Restored::new(&source, planes))
    }

    /// Replaces each pixel of `bands` by one of `levels`, each of which has a value per band.
    fn restore_bands(
        self,
        grid: &Grid,
        bands: &mut [Vec<f32>],
        levels: &[&[f32]],
        max_cycles: usize,
        control: Control,
    ) -> Result<()> {
        let compute_level_distance = |label: usize, other_label: usize| {
            let value_pairs = levels[label].iter().zip(levels[other_label]);
            let differences = value_pairs.map(|(&a, &b)| f64::from(a) - f64::from(b));
            let squared_distance: f64 = differences.map(|difference| difference * difference).sum();
            (squared_distance / SQUARED_FULL_SCALE).sqrt()
        };
        let graph = WeightedGrid::new(grid, None);
        let solver = self.build_solver(&graph, levels.len(), compute_level_distance, control)?;
        let compute_unary = |pixel: usize, label: usize| {
            compute_squared_distance_to(bands, pixel, levels[label])
                * (1.0 / SQUARED_FULL_SCALE) as f32
        };
        let labels = solver.with_max_cycles(max_cycles).minimize(compute_unary, None, control)?;
        for (band_index, band) in bands.iter_mut().enumerate() {
            for (value, &label) in band.iter_mut().zip(&labels) {
                *value = levels[label as usize][band_index];
            }
            zero_nodata(band, grid.mask().unwrap_or_default());
        }
        Ok(())
    }

    /// Returns the energy of `restored`, which is the objective of [`Self::restore`].
    ///
    /// If `coupled`, the distance between neighbors is Euclidean over all bands, as it is for a
    /// palette.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{Mrf, Prior}};
    /// let image = ImageView::interleaved(&[10u8, 14, 200, 204], &[1, 4], 1)?;
    /// let mrf = Mrf { prior: Prior::Potts, weight: 0.1, truncation: f64::INFINITY };
    /// assert!((mrf.restore_energy(&image, &image, false, Control::NONE)? - 0.3).abs() < 1e-6);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `weight` or `truncation` is negative, or `restored` has a different shape or is
    /// not finite at a valid pixel of `image`.
    pub fn restore_energy(
        self,
        image: &ImageView,
        restored: &ImageView,
        coupled: bool,
        control: Control,
    ) -> Result<f64> {
        self.validate()?;
        let (Planes { grid, mut bands }, data_term) = compute_data_term(image, restored, control)?;
        let offsets = grid.list_forward_offsets(Connectivity::Face).into_iter();
        let weighted_offsets: Vec<_> = offsets
            .map(|offset| (offset, f64::from(grid.compute_offset_length(offset).recip())))
            .collect();
        let compute_cost =
            |squared_distance: f64| self.compute_pairwise_cost(squared_distance.sqrt());
        let mut energy = data_term;
        while !bands.is_empty() {
            let group_start = if coupled { 0 } else { bands.len() - 1 };
            let group = Planes { grid: grid.clone(), bands: bands.split_off(group_start) };
            energy += sum_pairwise_costs(&group, &weighted_offsets, control, compute_cost)?;
        }
        Ok(energy)
    }
}

/// For a single band, keeps only the levels between those nearest to its minimum and maximum.
///
/// A move to any other level is dominated, in both terms of the energy, by the same move to one of
/// those two.
fn prune_levels<'a>(levels: &'a [Vec<f32>], grid: &Grid, bands: &[Vec<f32>]) -> Vec<&'a [f32]> {
    let all_levels = levels.iter().map(Vec::as_slice);
    let [band] = bands else { return all_levels.collect() };
    let valid_pixels = (0..band.len()).filter(|&pixel| grid.is_valid(pixel));
    let valid_values = valid_pixels.map(|pixel| band[pixel]);
    let find_nearest_level = |value: f32| {
        let compute_distance = |level: &f32| (f64::from(*level) - f64::from(value)).abs();
        let level_values = levels.iter().map(|level| level[0]);
        level_values.min_by(|a, b| compute_distance(a).total_cmp(&compute_distance(b)))
    };
    let min_level = find_nearest_level(valid_values.clone().reduce(f32::min).unwrap_or(0.0));
    let max_level = find_nearest_level(valid_values.reduce(f32::max).unwrap_or(0.0));
    all_levels.filter(|level| (min_level..=max_level).contains(&Some(level[0]))).collect()
}
