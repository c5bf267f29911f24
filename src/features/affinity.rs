//! The sparse affinity matrix of nearby pixels: a Gaussian kernel on position and features, with
//! intervening contours (Leung and Malik, ECCV 1998).

use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::affinity_metric::{FeatureMetric, compute_whitening_matrix};
use crate::error::{require, require_fraction, require_length, require_positive};
use crate::graph::Csr;
use crate::graph::csr::{MAX_ENTRIES, ROWS_PER_TASK};
use crate::grid::Offset;
use crate::image::{ColorSpace, Planes, PreparedImage};
use crate::numeric::simd::{math, vectorized};
use crate::{Control, Error, Grid, ImageView, Result, memory};

/// The maximum number of pixels whose weights are computed together.
const CHUNK_LEN: usize = 128;

/// The sentinel weight of a pair of pixels that has no edge.
const NO_EDGE: f32 = -1.0;

/// The options of [`affinity`].
///
/// ```
/// # use partita::{Control, ImageView, features::{AffinityOptions, affinity}};
/// let image = ImageView::interleaved(&[0u8; 9], &[1, 9], 1)?;
/// let options = AffinityOptions::default().with_radius(2.0);
/// assert_eq!(affinity::<f32>(&image, &options, Control::NONE)?.row(4).0, [2, 3, 5, 6]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct AffinityOptions<'a> {
    /// The maximum distance between connected pixels. Face neighbors are connected at any spacing.
    pub radius: f32,
    /// The standard deviation of position. The default is `radius`.
    pub spatial_scale: Option<f32>,
    /// The metric for feature differences.
    pub metric: FeatureMetric<'a>,
    /// A boundary strength for each pixel.
    pub boundaries: Option<&'a [f32]>,
    /// A boundary of this strength between two pixels divides their affinity by e.
    pub boundary_scale: f32,
    /// The minimum affinity, which prevents a few outlier pixels from dominating the spectrum.
    pub min_weight: f32,
}

impl Default for AffinityOptions<'_> {
    fn default() -> Self {
        Self {
            radius: 5.0,
            spatial_scale: None,
            metric: FeatureMetric::Auto,
            boundaries: None,
            boundary_scale: 0.1,
            min_weight: 1e-4,
        }
    }
}

/// Builds the affinity matrix exp(−½ ΔFᵀΣ⁻¹ΔF − b / `boundary_scale`) of nearby pixels. F is the
/// position and the features, and b is the maximum boundary strength on the line between the two
/// pixels (Leung and Malik 1998).
///
/// The matrix is exactly symmetric. It has sorted rows, no diagonal, and empty rows for nodata.
///
/// ```
/// use partita::features::{AffinityOptions, affinity};
/// use partita::{Control, ImageView};
///
/// let image = ImageView::interleaved(&[10u8, 10, 200], &[1, 3], 1)?;
/// let options = AffinityOptions::default().with_radius(1.0);
/// let graph = affinity::<f32>(&image, &options, Control::NONE)?;
/// let (neighbors, weights) = graph.row(1);
/// assert_eq!(neighbors, [0, 2]);
/// assert!(weights[0] > weights[1]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If an option is out of range, the matrix would have more than 2³¹ entries, an allocation fails,
/// or the call is canceled.
pub fn affinity<W: From<f32> + Copy + Send + Sync + Zeroable>(
    image: &ImageView,
    options: &AffinityOptions,
    control: Control,
) -> Result<Csr<W>> {
    let prepared = PreparedImage::new(image, control)?;
    let planes = prepared.perceptual(ColorSpace::Lab, control.for_stage(0.0, 0.1))?;
    let kernel = AffinityKernel::new(&planes, options, control.for_stage(0.1, 0.1))?;
    kernel.build_matrix(None, control.for_stage(0.1, 1.0))
}

/// The terms of the affinity that depend only on the offset between two pixels.
struct OffsetTerms {
    offset: Offset,
    /// The squared Mahalanobis distance between the two positions.
    squared_spatial_distance: f32,
    /// The contribution of the offset to the difference in each whitened band.
    band_shifts: Vec<f32>,
    /// The index deltas from the first pixel to the pixels on the line, including both ends.
    line_deltas: Vec<isize>,
}

/// The affinity function of one image.
pub(crate) struct AffinityKernel {
    grid: Grid,
    /// The features, transformed to unit covariance.
    whitened_features: Planes,
    /// The boundary strengths, divided by `boundary_scale`.
    scaled_boundaries: Option<Vec<f32>>,
    /// The terms of each offset within the radius, in raster order.
    stencil: Vec<OffsetTerms>,
    min_weight: f32,
}

impl AffinityKernel {
    pub(crate) fn new(
        planes: &Planes,
        options: &AffinityOptions,
        control: Control,
    ) -> Result<Self> {
        let AffinityOptions { radius, spatial_scale, boundaries, boundary_scale, .. } = *options;
        let min_weight = options.min_weight;
        let is_radius_valid = (1.0..f32::INFINITY).contains(&radius);
        require(is_radius_valid, "radius", radius, "a finite number of at least 1")?;
        require_fraction("min_weight", min_weight)?;
        require_positive("boundary_scale", boundary_scale)?;
        let grid = planes.grid();
        let offsets = list_offsets_within_radius(grid, radius)?;
        let scaled_boundaries = match boundaries {
            Some(strengths) => Some(scale_boundaries(grid, strengths, boundary_scale)?),
            None => None,
        };
        let metric = match options.metric {
            FeatureMetric::Auto if boundaries.is_some() => FeatureMetric::Ignored,
            metric => metric,
        };
        let whitening = compute_whitening_matrix(planes, metric, spatial_scale, radius, control)?;
        let (position_rows, feature_rows) = whitening.split_at(grid.ndim());
        let whitened_features = whiten_features(planes, feature_rows, control)?;

        let mut stencil = memory::with_capacity(offsets.len())?;
        for offset in offsets {
            control.check_cancellation()?;
            let project_row = |row: &Vec<f64>| project_offset(grid, offset, row);
            let whitened_position = position_rows.iter().map(project_row);
            stencil.push(OffsetTerms {
                offset,
                squared_spatial_distance: whitened_position.map(|x| x * x).sum(),
                band_shifts: memory::collect(feature_rows.iter().map(project_row))?,
                line_deltas: match boundaries {
                    Some(_) => rasterize_line(grid, offset)?,
                    None => Vec::new(),
                },
            });
        }
        Ok(Self { grid: grid.clone(), whitened_features, scaled_boundaries, stencil, min_weight })
    }

    /// Builds the affinity matrix. With `component_ids`, pixels are connected only if they have the
    /// same id. The ids are ignored on a grid without a mask.
    pub(crate) fn build_matrix<W: From<f32> + Copy + Send + Sync + Zeroable>(
        &self,
        component_ids: Option<&[u32]>,
        control: Control,
    ) -> Result<Csr<W>> {
        let degrees = self.count_degrees(component_ids, control)?;
        Csr::from_row_lengths(degrees, self.grid.pixels(), control, |pixels, indices, values| {
            let mut stencil_weights =
                memory::allocate_zeroed::<[f32; CHUNK_LEN]>(self.stencil.len())?;
            let mut entry = 0;
            for (row, chunk) in self.split_into_chunks(pixels) {
                for (terms, chunk_weights) in self.stencil.iter().zip(&mut stencil_weights) {
                    let run = self.clip_to_in_bounds(row, &chunk, terms.offset);
                    chunk_weights.fill(NO_EDGE);
                    let weights =
                        &mut chunk_weights[run.start - chunk.start..run.end - chunk.start];
                    self.compute_weights(&run, terms, weights);
                    self.for_each_missing_edge(&run, terms.offset, component_ids, |x| {
                        weights[x] = NO_EDGE;
                    });
                }
                for (x, pixel) in chunk.enumerate() {
                    for (terms, weights) in self.stencil.iter().zip(&stencil_weights) {
                        if weights[x] >= 0.0 {
                            indices[entry] = terms.offset.get_neighbor(pixel) as u32;
                            values[entry] = weights[x].into();
                            entry += 1;
                        }
                    }
                }
                control.check_cancellation()?;
            }
            Ok(())
        })
    }

    /// Returns the affinity of two face neighbors, without the spatial term.
    pub(crate) fn compute_neighbor_affinity(&self, pixel: usize, neighbor: usize) -> f32 {
        let boundary = match &self.scaled_boundaries {
            Some(strengths) => strengths[pixel].max(strengths[neighbor]),
            None => 0.0,
        };
        let features = &self.whitened_features;
        let squared_distance = features.compute_pixel_squared_distance(pixel, features, neighbor);
        math::exp(-boundary - 0.5 * squared_distance).max(self.min_weight)
    }

    /// Counts the edges of each pixel. The result has the capacity to become CSR row offsets.
    fn count_degrees(&self, component_ids: Option<&[u32]>, control: Control) -> Result<Vec<u32>> {
        let pixel_count = self.grid.pixels();
        let mut degrees = memory::with_capacity::<u32>(pixel_count + 1)?;
        degrees.resize(pixel_count, 0);
        degrees.par_chunks_mut(ROWS_PER_TASK).enumerate().try_for_each(
            |(task, task_degrees)| {
                let start = task * ROWS_PER_TASK;
                for (row, chunk) in self.split_into_chunks(start..start + task_degrees.len()) {
                    for &OffsetTerms { offset, .. } in &self.stencil {
                        let run = self.clip_to_in_bounds(row, &chunk, offset);
                        let run_degrees = &mut task_degrees[run.start - start..run.end - start];
                        run_degrees.iter_mut().for_each(|degree| *degree += 1);
                        self.for_each_missing_edge(&run, offset, component_ids, |x| {
                            run_degrees[x] -= 1;
                        });
                    }
                }
                control.check_cancellation()
            },
        )?;
        Ok(degrees)
    }

    /// Splits `pixels` into chunks of at most [`CHUNK_LEN`] within a row, each with its row index.
    fn split_into_chunks(
        &self,
        pixels: Range<usize>,
    ) -> impl Iterator<Item = (usize, Range<usize>)> {
        let width = self.grid.width();
        (pixels.start / width..pixels.end.div_ceil(width)).flat_map(move |row| {
            let end = pixels.end.min((row + 1) * width);
            let starts = (pixels.start.max(row * width)..end).step_by(CHUNK_LEN);
            starts.map(move |start| (row, start..end.min(start + CHUNK_LEN)))
        })
    }

    /// Returns the pixels of `chunk` whose neighbor at `offset` is inside the grid.
    fn clip_to_in_bounds(&self, row: usize, chunk: &Range<usize>, offset: Offset) -> Range<usize> {
        let run = self.grid.get_in_bounds_run(row, offset).unwrap_or(0..0);
        run.start.clamp(chunk.start, chunk.end)..run.end.clamp(chunk.start, chunk.end)
    }

    /// Calls `visit` with the index within `run` of each pixel that has no edge to its neighbor at
    /// `offset`.
    #[inline(always)]
    fn for_each_missing_edge(
        &self,
        run: &Range<usize>,
        offset: Offset,
        component_ids: Option<&[u32]>,
        mut visit: impl FnMut(usize),
    ) {
        let Some(mask) = self.grid.mask() else { return };
        for (x, pixel) in run.clone().enumerate() {
            let neighbor = offset.get_neighbor(pixel);
            let are_both_valid = mask[pixel] & mask[neighbor];
            if !are_both_valid || component_ids.is_some_and(|ids| ids[pixel] != ids[neighbor]) {
                visit(x);
            }
        }
    }

    /// Writes to `weights` the affinity of each pixel of `run` to its neighbor at `terms.offset`.
    fn compute_weights(&self, run: &Range<usize>, terms: &OffsetTerms, weights: &mut [f32]) {
        if run.is_empty() {
            return;
        }
        let neighbor_run = terms.offset.get_neighbor_run(run);
        vectorized!({
            // `weights` accumulates the negated exponent until the last loop.
            weights.fill(0.0);
            if let Some(boundaries) = &self.scaled_boundaries {
                for &delta in &terms.line_deltas {
                    let strengths = &boundaries[run.start.wrapping_add_signed(delta)..];
                    for (max_strength, &strength) in weights.iter_mut().zip(strengths) {
                        *max_strength = math::fast_max(strength, *max_strength);
                    }
                }
            }
            for (band, shift) in self.whitened_features.bands.iter().zip(&terms.band_shifts) {
                let pairs = band[run.clone()].iter().zip(&band[neighbor_run.clone()]);
                for (exponent, (value, neighbor)) in weights.iter_mut().zip(pairs) {
                    let difference = neighbor - value + shift;
                    *exponent += 0.5 * difference * difference;
                }
            }
            for weight in weights.iter_mut() {
                let exponent = -0.5 * terms.squared_spatial_distance - *weight;
                *weight = math::exp(exponent).max(self.min_weight);
            }
        });
    }
}

/// Multiplies the features by the feature columns of the whitening matrix's `feature_rows`.
fn whiten_features(planes: &Planes, feature_rows: &[Vec<f64>], control: Control) -> Result<Planes> {
    let grid = planes.grid();
    Planes::from_rows(grid, feature_rows.len(), control, |row, output| {
        for (sums, coefficients) in output.iter_mut().zip(feature_rows) {
            for (band, &coefficient) in planes.bands.iter().zip(&coefficients[grid.ndim()..]) {
                if coefficient == 0.0 {
                    continue;
                }
                for (sum, &value) in sums.iter_mut().zip(&band[grid.get_row_range(row)]) {
                    *sum += clamp_to_f32(coefficient * f64::from(value));
                }
            }
        }
    })
}

/// Multiplies `offset`, scaled by the spacing, by the position columns of `whitening_row`.
fn project_offset(grid: &Grid, offset: Offset, whitening_row: &[f64]) -> f32 {
    let axes = 3 - grid.ndim()..3;
    let components =
        axes.map(|axis| offset.displacement[axis] as f64 * f64::from(grid.spacing()[axis]));
    let products = whitening_row.iter().zip(components).map(|(weight, length)| weight * length);
    clamp_to_f32(products.sum())
}

/// Converts a whitened feature to `f32`, clamped so that sums and differences stay finite.
fn clamp_to_f32(value: f64) -> f32 {
    value.clamp(-1e30, 1e30) as f32
}

/// Validates `boundaries` and divides them by `scale`. Nodata pixels get 0.
fn scale_boundaries(grid: &Grid, boundaries: &[f32], scale: f32) -> Result<Vec<f32>> {
    require_length("boundaries", boundaries.len(), grid.pixels())?;
    let get_strength = |pixel: usize| if grid.is_valid(pixel) { boundaries[pixel] } else { 0.0 };
    let is_invalid = |pixel: &usize| !(0.0..f32::INFINITY).contains(&get_strength(*pixel));
    if let Some(pixel) = (0..grid.pixels()).find(is_invalid) {
        let actual = format_args!("{} at index {pixel}", boundaries[pixel]);
        return Err(Error::invalid_argument("boundaries", actual, "finite and non-negative"));
    }
    memory::collect((0..grid.pixels()).map(|pixel| get_strength(pixel) / scale))
}

/// Returns the offsets to the face neighbors and all other pixels within `radius`, in raster order.
fn list_offsets_within_radius(grid: &Grid, radius: f32) -> Result<Vec<Offset>> {
    let dims = grid.dims();
    let spacing = grid.spacing();
    let get_deltas = |axis: usize| {
        let max_delta = ((radius / spacing[axis]) as usize).max(1).min(dims[axis] - 1) as isize;
        -max_delta..=max_delta
    };
    let displacements = get_deltas(0)
        .flat_map(|dz| get_deltas(1).flat_map(move |dy| get_deltas(2).map(move |dx| [dz, dy, dx])));
    let max_squared_length = radius * radius * (1.0 + 1e-6);
    let expected = format_args!(
        "small enough for the limit of {MAX_ENTRIES} affinities (reduce it, or use tiles)"
    );
    let mut offsets = Vec::new();
    let mut entry_count = 0;
    for displacement in displacements {
        let components = displacement.iter().zip(spacing).map(|(&delta, size)| delta as f32 * size);
        let squared_length: f32 = components.map(|component| component.powi(2)).sum();
        let l1_length: usize = displacement.iter().map(|delta| delta.unsigned_abs()).sum();
        if l1_length == 1 || (l1_length > 1 && squared_length <= max_squared_length) {
            let overlaps =
                displacement.iter().zip(dims).map(|(delta, len)| len - delta.unsigned_abs());
            entry_count += overlaps.product::<usize>();
            require(entry_count as u64 <= MAX_ENTRIES, "radius", radius, expected)?;
            memory::reserve(&mut offsets, 1)?;
            offsets.push(grid.create_offset(displacement));
        }
    }
    Ok(offsets)
}

/// Returns the index deltas of the pixels on the line to `offset`. The line is always drawn in
/// raster order, so the opposite offset gives the same pixels.
fn rasterize_line(grid: &Grid, offset: Offset) -> Result<Vec<isize>> {
    let is_forward = offset.index_delta > 0;
    let sign = if is_forward { 1 } else { -1 };
    let start_delta = if is_forward { 0 } else { offset.index_delta };
    let step_count = offset.displacement.iter().fold(1, |max, delta| delta.abs().max(max));
    let round_to_pixel = |i: isize| {
        offset
            .displacement
            .map(|delta| (2 * sign * delta * i + step_count).div_euclid(2 * step_count))
    };
    memory::collect(
        (0..step_count + 1)
            .map(|i| start_delta + grid.create_offset(round_to_pixel(i)).index_delta),
    )
}
