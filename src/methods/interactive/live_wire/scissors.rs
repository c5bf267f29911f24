//! The link costs and on-the-fly training of intelligent scissors (Mortensen and Barrett,
//! Graphical Models and Image Processing, 1998).

use std::f32::consts::{FRAC_1_PI, PI};

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::geometry::{LINK_OFFSETS, Pixel};
use super::patch::Patch;
use crate::Result;
use crate::image::MAX_INTENSITY;
use crate::numeric::simd::load::load_vector;
use crate::numeric::simd::math::exp;
use crate::numeric::simd::{LANES, vectorized};

const ZERO_CROSSING_WEIGHT: f32 = 0.3;
const GRADIENT_MAGNITUDE_WEIGHT: f32 = 0.3;
const GRADIENT_DIRECTION_WEIGHT: f32 = 0.1;
const PIXEL_VALUE_WEIGHT: f32 = 0.1;
/// Zero crossings up to this fraction of the maximum gradient magnitude are ignored as noise.
const MIN_EDGE_STRENGTH: f32 = 0.05;

/// The number of the most recent contour pixels that are used for training.
pub(super) const TRAINING_WINDOW_LENGTH: usize = 64;
const HISTOGRAM_BIN_COUNT: usize = 64;

/// The edge features of each cell of a patch, from the band with the largest gradient there.
pub(super) struct EdgeFeatures {
    gradient_magnitude: Vec<f32>,
    /// The y and x components of the unit gradient vector, corrected for the pixel spacing.
    gradient_direction: [Vec<f32>; 2],
    /// 1 where the Laplacian crosses zero nearer to this cell than to its neighbor, otherwise 0.
    zero_crossing: Vec<f32>,
}

impl EdgeFeatures {
    pub(super) fn new(patch: &Patch) -> Result<Self> {
        let mut features = Self {
            gradient_magnitude: patch.allocate_plane()?,
            gradient_direction: [patch.allocate_plane()?, patch.allocate_plane()?],
            zero_crossing: patch.allocate_plane()?,
        };
        let mut laplacian = patch.allocate_plane()?;
        let mut margins = patch.allocate_plane()?;
        for band in &patch.bands {
            vectorized!(simd => {
                features.update_gradients(simd, patch, band, &mut laplacian, &mut margins);
                features.update_zero_crossings(simd, patch, &laplacian, &margins);
            });
        }
        let magnitudes = &mut features.gradient_magnitude;
        let [y_components, x_components] = &mut features.gradient_direction;
        vectorized!(for ((magnitude, y), x) in
            magnitudes.iter_mut().zip(y_components).zip(x_components)
        {
            *magnitude = magnitude.sqrt();
            let scale = 1.0 / (*magnitude + 1e-15);
            *y *= scale;
            *x *= scale;
        });
        Ok(features)
    }

    /// Stores the gradient of `band` and its squared magnitude wherever that is the largest so far.
    ///
    /// `margins` gets the squared magnitude minus the previous maximum, so it is non-negative
    /// exactly at those cells.
    #[inline(always)]
    fn update_gradients<S: Simd>(
        &mut self,
        simd: S,
        patch: &Patch,
        band: &[f32],
        laplacian: &mut [f32],
        margins: &mut [f32],
    ) {
        let zero = f32x16::splat(simd, 0.0);
        for cell in iter_vector_starts(patch) {
            let [gradient_y, gradient_x, band_laplacian] =
                compute_derivatives(simd, patch, band, cell);
            let squared_magnitude = gradient_y * gradient_y + gradient_x * gradient_x;
            let margin = squared_magnitude - load_vector(simd, &self.gradient_magnitude, cell);
            margin.store_slice(&mut margins[cell..][..LANES]);
            band_laplacian.store_slice(&mut laplacian[cell..][..LANES]);
            let [y_components, x_components] = &mut self.gradient_direction;
            let updates = [
                (&mut self.gradient_magnitude, squared_magnitude),
                (y_components, gradient_y),
                (x_components, gradient_x),
            ];
            for (plane, value) in updates {
                let selected = margin.simd_ge(zero).select(value, load_vector(simd, plane, cell));
                selected.store_slice(&mut plane[cell..][..LANES]);
            }
        }
    }

    /// Stores the zero crossings of `laplacian` wherever `margins` is non-negative.
    #[inline(always)]
    fn update_zero_crossings<S: Simd>(
        &mut self,
        simd: S,
        patch: &Patch,
        laplacian: &[f32],
        margins: &[f32],
    ) {
        let zero = f32x16::splat(simd, 0.0);
        for cell in iter_vector_starts(patch) {
            let center = load_vector(simd, laplacian, cell);
            let [above, below, left, right] = load_neighbors(simd, patch, laplacian, cell);
            let changes_sign = (above * below).simd_lt(zero) | (left * right).simd_lt(zero);
            let mut is_crossing = center.simd_eq(zero) & changes_sign;
            for neighbor in [above, below, left, right] {
                let is_nearer_to_zero = center.abs().simd_le(neighbor.abs());
                is_crossing |= (center * neighbor).simd_lt(zero) & is_nearer_to_zero;
            }
            let crossing = is_crossing.select(zero + 1.0, zero);
            let previous = load_vector(simd, &self.zero_crossing, cell);
            let selected =
                load_vector(simd, margins, cell).simd_ge(zero).select(crossing, previous);
            selected.store_slice(&mut self.zero_crossing[cell..][..LANES]);
        }
    }

    /// Returns the histogram bins of the four trained features of `cell`: the gradient magnitude,
    /// and the intensities on the edge, on its brighter side and on its darker side.
    fn compute_feature_bins(&self, patch: &Patch, cell: usize, max_magnitude: f32) -> [usize; 4] {
        let [dy, dx] = [0, 1].map(|axis| (self.gradient_direction[axis][cell] * 2.5) as isize);
        let side_offset = dy * patch.row_stride as isize + dx;
        let compute_intensity = |offset: isize| {
            let get_value = |band: &Vec<f32>| band.get(cell.wrapping_add_signed(offset)).copied();
            let sum = patch.bands.iter().filter_map(get_value).sum::<f32>();
            sum / (MAX_INTENSITY * patch.bands.len() as f32)
        };
        let forward_side = compute_intensity(side_offset);
        let backward_side = compute_intensity(-side_offset);
        let features = [
            self.gradient_magnitude[cell] / max_magnitude,
            compute_intensity(0),
            forward_side.max(backward_side),
            forward_side.min(backward_side),
        ];
        features.map(|feature| {
            ((feature * HISTOGRAM_BIN_COUNT as f32) as usize).min(HISTOGRAM_BIN_COUNT - 1)
        })
    }

    /// Returns the sum of the cost terms that depend on a single cell.
    fn compute_cell_costs(
        &self,
        patch: &Patch,
        max_magnitude: f32,
        trained_costs: Option<&TrainedCosts>,
    ) -> Result<Vec<f32>> {
        let mut costs = patch.allocate_plane()?;
        let trained_weight = trained_costs.map_or(0.0, |trained| trained.weight);
        vectorized!(for ((cost, magnitude), zero_crossing) in
            costs.iter_mut().zip(&self.gradient_magnitude).zip(&self.zero_crossing)
        {
            let strength = (magnitude / max_magnitude).min(1.0);
            let crossing = if strength > MIN_EDGE_STRENGTH { *zero_crossing } else { 0.0 };
            *cost = ZERO_CROSSING_WEIGHT * (1.0 - crossing)
                + GRADIENT_MAGNITUDE_WEIGHT * (1.0 - trained_weight) * (1.0 - strength);
        });
        if let Some(trained) = trained_costs {
            for (cell, cost) in costs.iter_mut().enumerate() {
                let bins = self.compute_feature_bins(patch, cell, max_magnitude);
                let feature_costs = trained.tables.iter().zip(bins).map(|(table, bin)| table[bin]);
                *cost += feature_costs.sum::<f32>();
            }
        }
        Ok(costs)
    }

    /// Returns a plane of costs per unit length for each of [`LINK_OFFSETS`].
    pub(super) fn compute_costs_per_length(
        &self,
        patch: &Patch,
        max_magnitude: f32,
        trained_costs: Option<&TrainedCosts>,
    ) -> Result<[Vec<f32>; 4]> {
        let cell_costs = self.compute_cell_costs(patch, max_magnitude, trained_costs)?;
        let mut angles = patch.allocate_plane()?;
        let mut link_planes = patch.allocate_link_planes()?;
        for (link_costs, offset) in link_planes.iter_mut().zip(LINK_OFFSETS) {
            let length = patch.compute_length(offset);
            let [link_y, link_x] =
                [0, 1].map(|axis| offset[axis] as f32 * patch.spacing[axis] / length);
            vectorized!({
                // The angle between the link and the edge tangent at each cell.
                let gradients = self.gradient_direction[0].iter().zip(&self.gradient_direction[1]);
                for (angle, (gradient_y, gradient_x)) in angles.iter_mut().zip(gradients) {
                    *angle = approximate_acos(gradient_y * link_x - gradient_x * link_y);
                }
                let zip_endpoints = |plane| {
                    patch.get_shifted(plane, [0, 0]).iter().zip(patch.get_shifted(plane, offset))
                };
                let endpoints = zip_endpoints(&cell_costs).zip(zip_endpoints(&angles));
                for (link_cost, ((start_cost, end_cost), (start_angle, end_angle))) in
                    link_costs[patch.interior_cells()].iter_mut().zip(endpoints)
                {
                    // The link is undirected, so it takes the orientation with the smaller sum.
                    let angle_sum = start_angle + end_angle;
                    let deviation = angle_sum.min(2.0 * PI - angle_sum).max(0.0);
                    *link_cost = 0.5 * (start_cost + end_cost)
                        + GRADIENT_DIRECTION_WEIGHT * FRAC_1_PI * deviation;
                }
            })
        }
        Ok(link_planes)
    }
}

/// Returns the gradient magnitudes of [`EdgeFeatures`] without the other features.
pub(super) fn compute_gradient_magnitudes(patch: &Patch) -> Result<Vec<f32>> {
    let mut magnitudes = patch.allocate_plane()?;
    vectorized!(simd => for cell in iter_vector_starts(patch) {
        let mut max_square = f32x16::splat(simd, 0.0);
        for band in &patch.bands {
            let [gradient_y, gradient_x, _] = compute_derivatives(simd, patch, band, cell);
            max_square = max_square.max(gradient_y * gradient_y + gradient_x * gradient_x);
        }
        max_square.sqrt().store_slice(&mut magnitudes[cell..][..LANES]);
    });
    Ok(magnitudes)
}

/// Returns the central differences along y and x, and the Laplacian. A nodata neighbor takes the
/// value of the center.
#[inline(always)]
fn compute_derivatives<S: Simd>(
    simd: S,
    patch: &Patch,
    band: &[f32],
    cell: usize,
) -> [f32x16<S>; 3] {
    let [y_scale, x_scale] = patch.spacing.map(f32::recip);
    let zero = f32x16::splat(simd, 0.0);
    let center = load_vector(simd, band, cell);
    let mut differences = load_neighbors(simd, patch, band, cell);
    for value in &mut differences {
        let difference = *value - center;
        *value = difference.is_nan().select(zero, difference);
    }
    let [above, below, left, right] = differences;
    let laplacian = (above + below) * (y_scale * y_scale) + (left + right) * (x_scale * x_scale);
    [(below - above) * y_scale, (right - left) * x_scale, laplacian]
}

/// Iterates over the first cells of SIMD vectors that cover the interior cells. The last vector
/// may overlap the previous one.
#[inline(always)]
fn iter_vector_starts(patch: &Patch) -> impl Iterator<Item = usize> + use<> {
    let last_start = patch.interior_cells().end - LANES;
    patch.interior_cells().step_by(LANES).map(move |cell| cell.min(last_start))
}

/// Loads the vectors above, below, left of and right of the one at `cell`.
#[inline(always)]
fn load_neighbors<S: Simd>(simd: S, patch: &Patch, plane: &[f32], cell: usize) -> [f32x16<S>; 4] {
    [
        load_vector(simd, plane, cell - patch.row_stride),
        load_vector(simd, plane, cell + patch.row_stride),
        load_vector(simd, plane, cell - 1),
        load_vector(simd, plane, cell + 1),
    ]
}

/// Returns the arccosine to within 1e-4, by formula 4.4.45 of Abramowitz and Stegun.
#[inline(always)]
fn approximate_acos(cosine: f32) -> f32 {
    let x = cosine.abs().min(1.0);
    let polynomial = 1.570_728_8 + x * (-0.212_114_4 + x * (0.074_261 - x * 0.018_729_3));
    let angle = (1.0 - x).sqrt() * polynomial;
    if cosine < 0.0 { PI - angle } else { angle }
}

/// Cost tables that are low for the feature values that are frequent on the recent contour.
pub(super) struct TrainedCosts {
    /// The fraction of the static gradient magnitude cost that the tables replace. It is small if
    /// there are few training pixels.
    weight: f32,
    /// An inverted histogram for each feature of [`EdgeFeatures::compute_feature_bins`].
    tables: [[f32; HISTOGRAM_BIN_COUNT]; 4],
}

impl TrainedCosts {
    /// Trains on `pixels`, which lie in `patch`. Later pixels have larger weights.
    pub(super) fn new(patch: &Patch, pixels: &[Pixel], max_magnitude: f32) -> Result<Self> {
        let features = EdgeFeatures::new(patch)?;
        let mut histograms = [[0.0; HISTOGRAM_BIN_COUNT]; 4];
        for (pixel_weight, &pixel) in (pixels.len()..).zip(pixels) {
            let cell = patch.get_cell_index(pixel);
            let bins = features.compute_feature_bins(patch, cell, max_magnitude);
            for (histogram, center_bin) in histograms.iter_mut().zip(bins) {
                for (bin, count) in histogram.iter_mut().enumerate() {
                    // A Gaussian kernel with a standard deviation of 3 bins.
                    let kernel = exp(bin.abs_diff(center_bin).pow(2) as f32 / -18.0);
                    *count += pixel_weight as f32 * kernel;
                }
            }
        }
        let weight = (2.0 * pixels.len() as f32 / TRAINING_WINDOW_LENGTH as f32).min(1.0);
        let feature_weights =
            [GRADIENT_MAGNITUDE_WEIGHT, PIXEL_VALUE_WEIGHT, PIXEL_VALUE_WEIGHT, PIXEL_VALUE_WEIGHT];
        let tables = std::array::from_fn(|feature| {
            let histogram = histograms[feature];
            let max_count = histogram.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
            histogram.map(|count| weight * feature_weights[feature] * (1.0 - count / max_count))
        });
        Ok(Self { weight, tables })
    }
}
