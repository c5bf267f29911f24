//! Piecewise-smooth Mumford-Shah restoration (Strekalovskiy and Cremers, ECCV 2014) and total
//! variation denoising (Rudin, Osher and Fatemi, Physica D, 1992), with one primal-dual solver.

mod edge_regions;
mod solver;

use rayon::prelude::*;

pub use self::edge_regions::{EdgeRegionOptions, edge_regions};
use self::solver::{Regularizer, StoppingCriterion, list_difference_axes, minimize_energy};
use super::{Restored, SQUARED_FULL_SCALE, compute_data_term, filter_valid_pairs, sum_rows};
use crate::error::{require, require_non_negative};
use crate::grid::Offset;
use crate::image::{MAX_INTENSITY, Planes, PreparedImage};
use crate::{Control, Grid, ImageView, Result, memory};

/// The Mumford-Shah energy Σ|u − f|² + min(`alpha`·|∇u|², `gamma`), for values scaled to [0, 1].
///
/// The gradient uses forward differences, and its norm is taken over all axes and bands.
///
/// ```
/// # use partita::{Control, ImageView, methods::{MumfordShahOptions, mumford_shah}};
/// let image = ImageView::interleaved(&[10u8, 14, 200, 204], &[1, 4], 1)?;
/// let model = MumfordShahOptions::default().with_gamma(f64::INFINITY);
/// let (_, edges) = mumford_shah(&image, model, Default::default(), Control::NONE)?;
/// assert_eq!(edges, [false; 4]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct MumfordShahOptions {
    /// The weight of the smoothness term. The smoothing length is about √alpha pixels.
    pub alpha: f64,
    /// The penalty for an edge pixel. Infinity forbids edges, which gives quadratic smoothing.
    pub gamma: f64,
}

impl Default for MumfordShahOptions {
    fn default() -> Self {
        Self { alpha: 20.0, gamma: 0.1 }
    }
}

/// The total variation energy ½Σ|u − f|² + `weight`·Σ|∇u|, for values scaled to [0, 1].
///
/// ```
/// # use partita::{Control, ImageView, methods::{TotalVariationOptions, total_variation}};
/// let image = ImageView::interleaved(&[10u8, 14, 200, 204], &[1, 4], 1)?;
/// let model = TotalVariationOptions::default().with_weight(9.0);
/// let restored = total_variation(&image, model, Default::default(), Control::NONE)?;
/// assert!(restored.samples(f64::round)?.iter().all(|value| (value - 107.0).abs() <= 2.0));
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct TotalVariationOptions {
    /// The regularization weight. Larger values smooth more.
    pub weight: f64,
    /// Whether the gradient norm is taken over all bands, so that their edges coincide.
    pub coupled: bool,
}

impl Default for TotalVariationOptions {
    fn default() -> Self {
        Self { weight: 0.1, coupled: true }
    }
}

/// The stopping criterion of the primal-dual solver.
///
/// ```
/// # use partita::{Control, ImageView, methods::{ConvergenceOptions, total_variation}};
/// let image = ImageView::interleaved(&[10u8, 14, 200, 204], &[1, 4], 1)?;
/// let convergence = ConvergenceOptions::default().with_tol(1e-6).with_max_iter(10_000);
/// let restored = total_variation(&image, Default::default(), convergence, Control::NONE)?;
/// let values = restored.samples(|value| value)?;
/// assert!((values[0] - values[1]).abs() < 0.1);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct ConvergenceOptions {
    /// The tolerance on the change in one iteration, as a fraction of the total change so far.
    pub tol: f64,
    /// The maximum number of iterations.
    pub max_iter: usize,
}

impl Default for ConvergenceOptions {
    fn default() -> Self {
        Self { tol: 3e-4, max_iter: 2000 }
    }
}

impl ConvergenceOptions {
    fn to_stopping_criterion(self) -> Result<StoppingCriterion> {
        require_non_negative("tol", self.tol)?;
        let relative_tolerance = self.tol.min(1e9);
        Ok(StoppingCriterion { relative_tolerance, max_iterations: self.max_iter })
    }
}

impl MumfordShahOptions {
    fn validate(self) -> Result<()> {
        require_non_negative("alpha", self.alpha)?;
        require(self.gamma >= 0.0, "gamma", self.gamma, "at least 0")
    }

    /// Returns the energy of `restored`, which is in the units of `image`.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::MumfordShahOptions};
    /// let step = ImageView::interleaved(&[0u8, 255], &[1, 2], 1)?;
    /// let model = MumfordShahOptions::default();
    /// assert!((model.energy(&step, &step, Control::NONE)? - model.gamma).abs() < 1e-6);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `alpha` or `gamma` is negative, or `restored` has a different shape or is not
    /// finite at a valid pixel of `image`.
    pub fn energy(self, image: &ImageView, restored: &ImageView, control: Control) -> Result<f64> {
        self.validate()?;
        let (planes, data_term) = compute_data_term(image, restored, control)?;
        let compute_penalty =
            |squared_gradient: f64| (self.alpha * squared_gradient).min(self.gamma);
        let bands_per_norm = planes.bands.len();
        Ok(data_term + sum_gradient_penalties(&planes, bands_per_norm, control, compute_penalty)?)
    }
}

impl TotalVariationOptions {
    fn count_bands_per_norm(self, planes: &Planes) -> usize {
        if self.coupled { planes.bands.len() } else { 1 }
    }

    /// Returns the energy of `restored`, which is in the units of `image`.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::TotalVariationOptions};
    /// let step = ImageView::interleaved(&[0u8, 255], &[1, 2], 1)?;
    /// let model = TotalVariationOptions::default();
    /// assert!((model.energy(&step, &step, Control::NONE)? - model.weight).abs() < 1e-6);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `weight` is negative, or `restored` has a different shape or is not finite at a
    /// valid pixel of `image`.
    pub fn energy(self, image: &ImageView, restored: &ImageView, control: Control) -> Result<f64> {
        require_non_negative("weight", self.weight)?;
        let (planes, data_term) = compute_data_term(image, restored, control)?;
        let bands_per_norm = self.count_bands_per_norm(&planes);
        let variation = sum_gradient_penalties(&planes, bands_per_norm, control, f64::sqrt)?;
        Ok(data_term / 2.0 + self.weight * variation)
    }
}

/// Returns a piecewise-smooth approximation of `image`, and its edge set: the pixels whose penalty
/// is `gamma`.
///
/// This is the primal-dual method of Strekalovskiy and Cremers (2014). The energy is not convex,
/// so the result need not be its global minimum.
///
/// ```
/// use partita::methods::{MumfordShahOptions, mumford_shah};
/// use partita::{Control, ImageView};
///
/// let image = ImageView::interleaved(&[10u8, 14, 240, 244], &[1, 4], 1)?;
/// let model = MumfordShahOptions::default();
/// let (_, edges) = mumford_shah(&image, model, Default::default(), Control::NONE)?;
/// assert_eq!(edges, [false, true, false, false]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if `alpha`, `gamma` or `tol` is negative or NaN, an allocation fails, or the call is
/// canceled.
pub fn mumford_shah(
    image: &ImageView,
    model: MumfordShahOptions,
    convergence: ConvergenceOptions,
    control: Control,
) -> Result<(Restored, Vec<bool>)> {
    /// With a smaller `alpha`, no sample would change in single precision.
    const MIN_EFFECTIVE_ALPHA: f64 = 1e-12;
    model.validate()?;
    let criterion = convergence.to_stopping_criterion()?;
    let source = PreparedImage::new(image, control)?;
    let scaled_gamma = model.gamma * SQUARED_FULL_SCALE;
    let mut planes = source.planes(control.for_stage(0.0, 0.02))?;
    if model.alpha > MIN_EFFECTIVE_ALPHA && scaled_gamma > 0.0 {
        let regularizer =
            Regularizer::TruncatedQuadratic { alpha: model.alpha.min(1e18), gamma: scaled_gamma };
        let control = control.for_stage(0.02, 0.98);
        planes = minimize_energy(planes, regularizer, source.bands(), criterion, control)?;
    }
    let edges = find_edge_set(source.grid(), &planes.bands, model.alpha, scaled_gamma, control)?;
    Ok((Restored::new(&source, planes), edges))
}

/// Denoises `image` by minimizing the total variation energy of Rudin, Osher and Fatemi (1992).
///
/// ```
/// # use partita::{Control, ImageView, methods::total_variation};
/// let image = ImageView::interleaved(&[10u8, 14, 200, 204], &[1, 4], 1)?;
/// let restored = total_variation(&image, Default::default(), Default::default(), Control::NONE)?;
/// assert_eq!(restored.samples(f64::round)?, [25.0, 25.0, 189.0, 189.0]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if `weight` or `tol` is negative or not finite, an allocation fails, or the call is
/// canceled.
pub fn total_variation(
    image: &ImageView,
    model: TotalVariationOptions,
    convergence: ConvergenceOptions,
    control: Control,
) -> Result<Restored> {
    require_non_negative("weight", model.weight)?;
    let criterion = convergence.to_stopping_criterion()?;
    let source = PreparedImage::new(image, control)?;
    let mut planes = source.planes(control.for_stage(0.0, 0.02))?;
    if model.weight > 0.0 {
        let regularizer =
            Regularizer::TotalVariation { weight: 2.0 * model.weight * f64::from(MAX_INTENSITY) };
        let bands_per_norm = model.count_bands_per_norm(&planes);
        let control = control.for_stage(0.02, 1.0);
        planes = minimize_energy(planes, regularizer, bands_per_norm, criterion, control)?;
    }
    Ok(Restored::new(&source, planes))
}

/// Returns whether `alpha`·|∇u|² exceeds `scaled_gamma` at each pixel.
fn find_edge_set(
    grid: &Grid,
    bands: &[Vec<f32>],
    alpha: f64,
    scaled_gamma: f64,
    control: Control,
) -> Result<Vec<bool>> {
    let axes = list_difference_axes(grid);
    let mut edges = memory::allocate_zeroed::<bool>(grid.pixels())?;
    grid.par_strips_mut(grid.rows_per_task(), &mut edges).try_for_each(|(rows, strip_edges)| {
        let mut squared_gradients = memory::allocate_zeroed(grid.width())?;
        for (row, row_edges) in rows.zip(strip_edges.chunks_mut(grid.width())) {
            compute_squared_gradient(grid, &axes, bands, row, &mut squared_gradients);
            for (is_edge, &squared_gradient) in row_edges.iter_mut().zip(&squared_gradients) {
                *is_edge = alpha * f64::from(squared_gradient) > scaled_gamma;
            }
        }
        control.check_cancellation()
    })?;
    Ok(edges)
}

/// Writes |∇u|² of each pixel of `row` to `output`.
fn compute_squared_gradient(
    grid: &Grid,
    axes: &[(Offset, f32)],
    bands: &[Vec<f32>],
    row: usize,
    output: &mut [f32],
) {
    output.fill(0.0);
    for &(offset, inverse_spacing) in axes {
        let Some(run) = grid.get_in_bounds_run(row, offset) else { continue };
        for band in bands {
            for pixel in filter_valid_pairs(grid, run.clone(), offset) {
                let derivative = inverse_spacing * (band[offset.get_neighbor(pixel)] - band[pixel]);
                output[pixel - run.start] += derivative.powi(2);
            }
        }
    }
}

/// Returns Σ `compute_penalty`(|∇u|²) for values scaled to [0, 1]. Each `bands_per_norm`
/// consecutive bands share one gradient norm.
fn sum_gradient_penalties(
    planes: &Planes,
    bands_per_norm: usize,
    control: Control,
    compute_penalty: impl Fn(f64) -> f64 + Sync,
) -> Result<f64> {
    let axes = list_difference_axes(&planes.grid);
    sum_rows(&planes.grid, control, |row, squared_gradients| {
        let sum_group = |bands| {
            compute_squared_gradient(&planes.grid, &axes, bands, row, squared_gradients);
            let scaled =
                squared_gradients.iter().map(|&square| f64::from(square) / SQUARED_FULL_SCALE);
            scaled.map(&compute_penalty).sum::<f64>()
        };
        planes.bands.chunks(bands_per_norm).map(sum_group).sum()
    })
}
