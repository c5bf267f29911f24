//! Oriented band-pass filters: the first and second derivatives of Gaussians.
//!
//! They are steerable (Freeman and Adelson, PAMI 1991), so each scale costs one Gaussian filter for
//! any number of orientations, in 2-D and in 3-D.

use std::f64::consts::PI;
use std::sync::OnceLock;

use crate::error::{require, require_non_negative, require_positive};
use crate::image::Planes;
use crate::image::planes::add_scaled;
use crate::numeric::simd::vectorized;
use crate::{Control, Result, memory};

const MAX_SCALES: usize = 64;
const MAX_ORIENTATIONS: usize = 64;

/// A bank of odd and even filters at several scales and orientations.
///
/// ```
/// # use partita::{Control, ImageView, features::{FeatureOptions, FilterBankOptions, stack}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let bank = FilterBankOptions::default().with_scales(vec![1.0, 2.0]).with_orientations(Some(3));
/// let options = FeatureOptions::default().with_appearance(0.0).with_bank(bank);
/// assert_eq!(stack(&image, &[], &options, Control::NONE)?.bands().len(), 2 * 3);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct FilterBankOptions {
    /// The Gaussians' standard deviations, in pixels of the finest axis. Each filter's peak
    /// response is at a wavelength of about five standard deviations.
    pub scales: Vec<f32>,
    /// The number of orientations. The default is 4 in 2-D and 6 in 3-D.
    pub orientations: Option<usize>,
}

impl Default for FilterBankOptions {
    fn default() -> Self {
        Self { scales: vec![0.7, 1.4, 2.8], orientations: None }
    }
}

impl FilterBankOptions {
    pub(super) fn validate(&self) -> Result<()> {
        let is_valid = (1..=MAX_SCALES).contains(&self.scales.len());
        let expected = format_args!("a list of 1 to {MAX_SCALES} standard deviations");
        require(is_valid, "scales", format_args!("{:?}", self.scales), expected)?;
        self.scales.iter().try_for_each(|&scale| require_positive("scales", scale))?;
        let orientation_count = self.orientations.unwrap_or(1);
        let is_valid = (1..=MAX_ORIENTATIONS).contains(&orientation_count);
        let expected = format_args!("from 1 to {MAX_ORIENTATIONS}");
        require(is_valid, "orientations", orientation_count, expected)
    }

    /// Returns a unit vector for each orientation, in axis order. In 2-D they rotate in equal
    /// angles from x toward y, and in 3-D they follow a golden spiral over a hemisphere.
    pub(super) fn compute_directions(&self, ndim: usize) -> Vec<Vec<f32>> {
        let orientation_count = self.orientations.unwrap_or(2 * ndim);
        let compute_direction = |index: f64| {
            if ndim == 2 {
                let (sin, cos) = (PI * index / orientation_count as f64).sin_cos();
                return vec![sin as f32, cos as f32];
            }
            let z = (index + 0.5) / orientation_count as f64;
            let (sin, cos) = (index * PI * (3.0 - 5f64.sqrt())).sin_cos();
            let radius = (1.0 - z * z).sqrt();
            vec![z as f32, (radius * sin) as f32, (radius * cos) as f32]
        };
        (0..orientation_count).map(|index| compute_direction(index as f64)).collect()
    }

    /// Returns the odd and then the even response of the first band of `image`, ordered by scale
    /// and then by orientation. They are scale-normalized: multiplied by the scale and by its
    /// square, which makes them comparable between scales and keeps the units of the image.
    ///
    /// # Errors
    /// If a scale or the number of orientations is out of range, an allocation fails, or the call
    /// is canceled.
    pub(super) fn compute_responses(&self, image: &Planes, control: Control) -> Result<Planes> {
        self.filter_all_scales(image, None, control)
    }

    /// Returns the square root of the locally averaged energy, odd² + even², ordered by scale and
    /// then by orientation. The average is Gaussian, with a standard deviation of `pooling` times
    /// the scale.
    ///
    /// # Errors
    /// As for [`Self::compute_responses`], or if `pooling` is negative or not finite.
    pub(super) fn compute_energies(
        &self,
        image: &Planes,
        pooling: f32,
        control: Control,
    ) -> Result<Planes> {
        self.filter_all_scales(image, Some(pooling), control)
    }

    fn filter_all_scales(
        &self,
        image: &Planes,
        pooling: Option<f32>,
        control: Control,
    ) -> Result<Planes> {
        self.validate()?;
        require_non_negative("pooling", pooling.unwrap_or(0.0))?;
        let directions = self.compute_directions(image.grid.ndim());
        let as_energy = pooling.is_some();
        let mut bands = Vec::new();
        for (index, &scale) in self.scales.iter().enumerate() {
            let control = control.for_step(index, self.scales.len());
            let blurred = image.copy_bands(0..1)?.smoothed(scale, control.for_stage(0.0, 0.1))?;
            let gradient = blurred.compute_gradient(0, control.for_stage(0.1, 0.2))?;
            drop(blurred);
            let mut planes = steer_filters(
                gradient,
                scale,
                &directions,
                as_energy,
                control.for_stage(0.2, 0.4),
            )?;
            if let Some(pooling) = pooling {
                let pooling_sigma = (pooling * scale).min(f32::MAX);
                planes = planes.smoothed(pooling_sigma, control.for_stage(0.4, 1.0))?;
                planes.map_values(f32::sqrt);
            }
            bands.append(&mut planes.bands);
        }
        Ok(Planes { grid: image.grid.clone(), bands })
    }
}

/// Returns the first (odd) and second (even) directional derivative along each of `directions`,
/// or with `as_energy` the sum of their squares.
fn steer_filters(
    gradient: Planes,
    scale: f32,
    directions: &[Vec<f32>],
    as_energy: bool,
    control: Control,
) -> Result<Planes> {
    let grid = &gradient.grid;
    let width = grid.width();
    let bands_per_direction = if as_energy { 1 } else { 2 };
    // A Gaussian much wider than the image leaves only rounding noise, which must not be amplified.
    let extents = grid.dims().into_iter().zip(grid.spacing()).map(|(len, size)| len as f32 * size);
    let normalization = scale.min(extents.fold(0.0, f32::max));
    // The indices of the Hessian's lower triangle.
    let axis_pairs: Vec<_> = (0..grid.ndim()).flat_map(|i| (0..=i).map(move |j| (i, j))).collect();
    let allocation_error = OnceLock::new();
    let band_count = bands_per_direction * directions.len();
    let planes = Planes::from_rows(grid, band_count, control, |row, band_rows| {
        let scratch = memory::allocate_zeroed((axis_pairs.len() + 1) * width);
        let Ok(mut scratch) = scratch.map_err(|error| allocation_error.set(error)) else { return };
        let (even, hessian) = scratch.split_at_mut(width);
        for (&(i, j), entry) in axis_pairs.iter().zip(hessian.chunks_mut(width)) {
            gradient.add_derivative(i, j, row, entry);
        }
        for (direction, output) in directions.iter().zip(band_rows.chunks_mut(bands_per_direction))
        {
            for (derivative, &component) in gradient.bands.iter().zip(direction) {
                add_scaled(
                    &derivative[grid.get_row_range(row)],
                    normalization * component,
                    output[0],
                );
            }
            even.fill(0.0);
            for (&(i, j), entry) in axis_pairs.iter().zip(hessian.chunks(width)) {
                let multiplicity = if i == j { 1.0 } else { 2.0 };
                let weight =
                    multiplicity * normalization * normalization * direction[i] * direction[j];
                add_scaled(entry, weight, even);
            }
            if as_energy {
                vectorized!(for (odd, even) in output[0].iter_mut().zip(&*even) {
                    *odd = *odd * *odd + even * even;
                })
            } else {
                output[1].copy_from_slice(even);
            }
        }
    });
    allocation_error.into_inner().map_or(planes, Err)
}
