//! Gradient magnitude and embedded confidence by template matching (Meer and Georgescu, PAMI 2001).

use std::ops::Range;

use crate::grid::Offset;
use crate::image::Planes;
use crate::numeric::simd::vectorized;
use crate::{Control, Grid, Result};

/// The number of pixels of a row that are processed together.
const CHUNK_LEN: usize = 256;

/// Returns the gradient magnitude and the confidence of each pixel, for windows of `radius`.
pub(super) fn compute_gradient_and_confidence(
    features: &Planes,
    radius: usize,
    control: Control,
) -> Result<(Vec<f32>, Vec<f32>)> {
    let grid = &features.grid;
    let taps = build_derivative_taps(grid, radius);
    let mut outputs = Planes::from_rows(grid, 2, control, |row, planes| {
        let [magnitudes, confidences] = planes else { return };
        let chunks = magnitudes.chunks_mut(CHUNK_LEN).zip(confidences.chunks_mut(CHUNK_LEN));
        for (start, (magnitudes, confidences)) in
            grid.get_row_range(row).step_by(CHUNK_LEN).zip(chunks)
        {
            if control.check_cancellation().is_ok() {
                let pixels = start..start + magnitudes.len();
                let windows = GradientWindows { features, taps: &taps, row, pixels };
                vectorized!(windows.measure_edges(magnitudes, confidences));
            }
        }
    })?;
    let confidences = outputs.bands.swap_remove(1);
    let magnitudes = outputs.bands.swap_remove(0);
    Ok((magnitudes, confidences))
}

/// One tap of the derivative filters.
struct DerivativeTap {
    offset: Offset,
    /// The coefficient of the derivative along each axis.
    coefficients: [f32; 3],
}

/// Builds binomial smoothing filters, each multiplied by the offset along its derivative's axis.
fn build_derivative_taps(grid: &Grid, radius: usize) -> Vec<DerivativeTap> {
    let radii = grid.dims().map(|len| radius.min(len - 1) as isize);
    let mut taps = Vec::new();
    for z in -radii[0]..=radii[0] {
        for y in -radii[1]..=radii[1] {
            for x in -radii[2]..=radii[2] {
                let offset = [z, y, x];
                let weight: f32 =
                    (0..3).map(|axis| compute_binomial_weight(offset[axis], radii[axis])).product();
                let coefficients = [0, 1, 2]
                    .map(|axis| weight * 2.0 * offset[axis] as f32 / radii[axis].max(1) as f32);
                taps.push(DerivativeTap { offset: grid.create_offset(offset), coefficients });
            }
        }
    }
    taps
}

/// Returns `C(2 radius, radius + offset) / 4^radius`.
fn compute_binomial_weight(offset: isize, radius: isize) -> f32 {
    let factors = (1..=radius + offset).map(|k| (2 * radius + 1 - k) as f32 / k as f32);
    factors.product::<f32>() / 4f32.powi(radius as i32)
}

/// The windows around at most `CHUNK_LEN` consecutive pixels of a row.
struct GradientWindows<'a> {
    features: &'a Planes,
    taps: &'a [DerivativeTap],
    row: usize,
    pixels: Range<usize>,
}

impl GradientWindows<'_> {
    /// Computes the gradient magnitude over all bands, and the correlation of each window with an
    /// ideal step edge through its center. The edge's normal is the gradient direction of the band
    /// with the largest magnitude.
    #[inline(always)]
    fn measure_edges(&self, magnitudes: &mut [f32], confidences: &mut [f32]) {
        let len = self.pixels.len().min(CHUNK_LEN);
        let [scale_z, scale_y, scale_x] = self.features.grid.spacing().map(f32::recip);
        let mut max_band_magnitudes = [0.0; CHUNK_LEN];
        let mut normals = [[0.0; CHUNK_LEN]; 3];
        // The sum of squared deviations from the window's mean, over all bands.
        let mut window_energies = [0.0; CHUNK_LEN];
        let mut differences = [0.0; CHUNK_LEN];
        let mut squared_magnitudes = [0.0; CHUNK_LEN];
        for band in &self.features.bands {
            let mut gradients = [[0.0; CHUNK_LEN]; 3];
            let mut sums = [0.0; CHUNK_LEN];
            for tap in self.taps {
                self.compute_differences(band, tap.offset, &mut differences);
                for x in 0..len {
                    (0..3).for_each(|axis| {
                        gradients[axis][x] += tap.coefficients[axis] * differences[x]
                    });
                    sums[x] += differences[x];
                    window_energies[x] += differences[x] * differences[x];
                }
            }
            for x in 0..len {
                let [dz, dy, dx] = [gradients[0][x], gradients[1][x], gradients[2][x]];
                squared_magnitudes[x] +=
                    (dz * scale_z).powi(2) + (dy * scale_y).powi(2) + (dx * scale_x).powi(2);
                window_energies[x] -= sums[x] * sums[x] / self.taps.len() as f32;
                let magnitude = (dz * dz + dy * dy + dx * dx).sqrt();
                let is_largest = magnitude > max_band_magnitudes[x];
                for axis in 0..3 {
                    let component = gradients[axis][x] / magnitude;
                    normals[axis][x] = if is_largest { component } else { normals[axis][x] };
                }
                max_band_magnitudes[x] = magnitude.max(max_band_magnitudes[x]);
            }
        }

        let mut squared_projections = [0.0; CHUNK_LEN];
        let mut template_energies = [0.0; CHUNK_LEN];
        for band in &self.features.bands {
            let mut projections = [0.0; CHUNK_LEN];
            template_energies.fill(0.0);
            for tap in self.taps {
                self.compute_differences(band, tap.offset, &mut differences);
                let [dz, dy, dx] = tap.offset.displacement.map(|step| step as f32);
                for x in 0..len {
                    // The fraction of the tap's pixel that lies beyond the edge, minus ½.
                    let distance = dz * normals[0][x] + dy * normals[1][x] + dx * normals[2][x];
                    let template = distance.clamp(-0.5, 0.5);
                    projections[x] += template * differences[x];
                    template_energies[x] += template * template;
                }
            }
            (0..len).for_each(|x| squared_projections[x] += projections[x] * projections[x]);
        }
        for (x, confidence) in confidences.iter_mut().enumerate() {
            let normalization = (template_energies[x] * window_energies[x]).max(f32::MIN_POSITIVE);
            magnitudes[x] = squared_magnitudes[x].sqrt();
            *confidence = (squared_projections[x] / normalization).min(1.0).sqrt();
        }
    }

    /// Writes each pixel's neighbor at `offset` minus the pixel, or 0 if the neighbor is outside
    /// the image or is nodata.
    #[inline(always)]
    fn compute_differences(&self, band: &[f32], offset: Offset, output: &mut [f32; CHUNK_LEN]) {
        let grid = &self.features.grid;
        let in_bounds = grid.get_in_bounds_run(self.row, offset).unwrap_or(0..0);
        let centers = in_bounds.start.max(self.pixels.start)..in_bounds.end.min(self.pixels.end);
        if centers.len() < self.pixels.len() {
            output.fill(0.0);
        }
        if centers.is_empty() {
            return;
        }
        let neighbors = offset.get_neighbor_run(&centers);
        let output = &mut output[centers.start - self.pixels.start..];
        for ((difference, center), neighbor) in
            output.iter_mut().zip(&band[centers]).zip(&band[neighbors.clone()])
        {
            *difference = neighbor - center;
        }
        if let Some(mask) = grid.mask() {
            for (difference, &is_valid) in output.iter_mut().zip(&mask[neighbors]) {
                *difference = if is_valid { *difference } else { 0.0 };
            }
        }
    }
}
