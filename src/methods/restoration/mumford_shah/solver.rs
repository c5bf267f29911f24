//! The primal-dual algorithm of Chambolle and Pock (Journal of Mathematical Imaging and Vision,
//! 2011), for the energy Σ|u − f|² + R(∇u).
//!
//! The kernels run over flat blocks of pixels, independent of the grid's shape. One bit per pixel
//! and axis indicates whether the forward difference exists, which handles both borders and nodata.

mod fused_sweep;
mod step_sizes;

use rayon::prelude::*;

use self::step_sizes::{DualProx, DualStep, PrimalStep, StepSizes};
pub(super) use self::step_sizes::{Regularizer, StoppingCriterion};
use crate::grid::Offset;
use crate::image::Planes;
use crate::methods::restoration::filter_valid_pairs;
use crate::numeric::simd::vectorized;
use crate::{Connectivity, Control, Grid, Result, memory};

const PIXELS_PER_TASK: usize = 1 << 14;
/// A block stays in the L1 cache.
const PIXELS_PER_BLOCK: usize = 1 << 10;

/// With this many coupled bands the variables far exceed the cache, so the two steps of an
/// iteration are fused into one pass over them.
const MIN_BANDS_FOR_FUSED_SWEEP: usize = 16;

/// Returns the offset of each forward difference, and the reciprocal of its length.
pub(super) fn list_difference_axes(grid: &Grid) -> Vec<(Offset, f32)> {
    let offsets = grid.list_forward_offsets(Connectivity::Face).into_iter();
    offsets.map(|offset| (offset, grid.compute_offset_length(offset).recip())).collect()
}

/// Minimizes the energy with `data` as f. Each `bands_per_norm` consecutive bands share one
/// gradient norm.
pub(super) fn minimize_energy(
    data: Planes,
    regularizer: Regularizer,
    bands_per_norm: usize,
    criterion: StoppingCriterion,
    control: Control,
) -> Result<Planes> {
    let bands = match list_difference_axes(&data.grid).len() {
        0 => return Ok(data),
        3 => {
            let solver = PrimalDualSolver::<3>::new(&data.grid)?;
            solver.solve(&data, regularizer, bands_per_norm, criterion, control)?
        }
        _ => {
            let solver = PrimalDualSolver::<2>::new(&data.grid)?;
            solver.solve(&data, regularizer, bands_per_norm, criterion, control)?
        }
    };
    Ok(Planes { grid: data.grid, bands })
}

/// The solver for forward differences along `AXES` axes. An axis that the grid lacks has no edges.
struct PrimalDualSolver<const AXES: usize> {
    /// The index offset of the next pixel along each axis.
    strides: [usize; AXES],
    inverse_spacings: [f32; AXES],
    /// For each pixel, one bit for each axis along which both it and the next pixel are valid.
    edge_masks: Vec<u8>,
}

/// The primal and dual variables of one band.
struct BandVariables<const AXES: usize> {
    primal: Vec<f32>,
    /// Each component is preceded by one stride of zeros, for the backward differences.
    dual: [Vec<f32>; AXES],
}

/// The slices of one band that a dual step accesses. They all start at the same pixel.
struct DualStepView<'a, const AXES: usize> {
    extrapolated: &'a [f32],
    dual: [&'a mut [f32]; AXES],
    /// The factors that remain to be applied to `dual`, if the scaling is deferred.
    deferred_scales: &'a [f32],
}

/// The full planes of one band that a primal step reads.
struct PrimalStepInputs<'a, const AXES: usize> {
    dual: &'a [Vec<f32>; AXES],
    /// If the scaling is deferred, [`PrimalDualSolver::max_stride`] zeros followed by the factors
    /// that remain to be applied to `dual`.
    deferred_scales: &'a [f32],
    data: &'a [f32],
}

impl<const AXES: usize> PrimalDualSolver<AXES> {
    fn new(grid: &Grid) -> Result<Self> {
        let mut strides = [0; AXES];
        let mut inverse_spacings = [0.0; AXES];
        let mut edge_masks = memory::allocate_zeroed::<u8>(grid.pixels())?;
        for (axis, (offset, inverse_spacing)) in list_difference_axes(grid).into_iter().enumerate()
        {
            strides[axis] = offset.index_delta as usize;
            inverse_spacings[axis] = inverse_spacing;
            let axis_bit = 1 << axis;
            for run in (0..grid.row_count()).filter_map(|row| grid.get_in_bounds_run(row, offset)) {
                filter_valid_pairs(grid, run, offset)
                    .for_each(|pixel| edge_masks[pixel] |= axis_bit);
            }
        }
        Ok(Self { strides, inverse_spacings, edge_masks })
    }

    fn solve(
        &self,
        data: &Planes,
        regularizer: Regularizer,
        bands_per_norm: usize,
        criterion: StoppingCriterion,
        control: Control,
    ) -> Result<Vec<Vec<f32>>> {
        let squared_operator_norm =
            self.inverse_spacings.iter().map(|&scale| 4.0 * f64::from(scale).powi(2)).sum();
        let step_sizes = StepSizes::new(regularizer, squared_operator_norm);
        let valid_count = data.grid.count_valid_pixels();
        let band_count = data.bands.len();
        if bands_per_norm >= MIN_BANDS_FOR_FUSED_SWEEP {
            let sample_count = valid_count * band_count;
            return self.solve_fused(&data.bands, step_sizes, criterion, sample_count, control);
        }
        // Solving the groups one at a time keeps each in the cache, and reuses its memory.
        let sample_count = valid_count * bands_per_norm;
        let mut restored_bands = Vec::new();
        for (group_index, group) in data.bands.chunks(bands_per_norm).enumerate() {
            let control = control.for_step(group_index, band_count / bands_per_norm);
            let restored_group =
                self.solve_alternating(group, step_sizes, criterion, sample_count, control)?;
            restored_bands.extend(restored_group);
        }
        Ok(restored_bands)
    }

    /// Minimizes the energy of bands that share one gradient norm, with separate dual and primal
    /// passes whose pixels are divided among the threads.
    fn solve_alternating(
        &self,
        data: &[Vec<f32>],
        step_sizes: StepSizes,
        criterion: StoppingCriterion,
        sample_count: usize,
        control: Control,
    ) -> Result<Vec<Vec<f32>>> {
        let initial_states = data.par_iter().map(|band| {
            let (variables, extrapolated) =
                rayon::join(|| self.initialize_band(band), || self.initialize_extrapolated(band));
            Ok((variables?, extrapolated?))
        });
        let (mut bands, mut extrapolated): (Vec<_>, Vec<_>) =
            initial_states.collect::<Result<_>>()?;
        let run_iteration = |dual_step, primal_step, _| {
            self.update_dual(&mut bands, &extrapolated, dual_step, control)?;
            let band_states = bands.par_iter_mut().zip(&mut extrapolated).zip(data);
            let excesses = band_states.map(|((band, extrapolated), data)| {
                self.update_primal(band, extrapolated, data, primal_step)
            });
            // Collecting first fixes the order of the sum.
            Ok(excesses.collect::<Vec<_>>().iter().sum())
        };
        criterion.run_until_converged(step_sizes, sample_count, control, run_iteration)?;
        Ok(bands.into_iter().map(|band| band.primal).collect())
    }

    fn initialize_band(&self, data: &[f32]) -> Result<BandVariables<AXES>> {
        let mut dual = [const { Vec::new() }; AXES];
        for (component, stride) in dual.iter_mut().zip(self.strides) {
            *component = memory::allocate_zeroed(stride + data.len())?;
        }
        Ok(BandVariables { primal: memory::copy_slice(data)?, dual })
    }

    /// Returns the initial extrapolated primal, followed by zeros for the forward differences.
    fn initialize_extrapolated(&self, data: &[f32]) -> Result<Vec<f32>> {
        let mut extrapolated =
            memory::allocate_zeroed(data.len() + self.strides.iter().sum::<usize>())?;
        extrapolated[..data.len()].copy_from_slice(data);
        Ok(extrapolated)
    }

    #[inline(always)]
    fn max_stride(&self) -> usize {
        self.strides.into_iter().max().unwrap_or(0)
    }

    /// Returns each component of `dual` without its leading zeros.
    #[inline(always)]
    fn strip_dual_padding<'a>(&self, dual: &'a mut [Vec<f32>; AXES]) -> [&'a mut [f32]; AXES] {
        let mut strides = self.strides.into_iter();
        dual.each_mut().map(|component| &mut component[strides.next().unwrap_or(0)..])
    }

    /// Applies the dual step to bands that share one gradient norm.
    fn update_dual(
        &self,
        bands: &mut [BandVariables<AXES>],
        extrapolated: &[Vec<f32>],
        DualStep { sigma, prox }: DualStep,
        control: Control,
    ) -> Result<()> {
        let mut views_by_task: Vec<Vec<_>> =
            self.edge_masks.chunks(PIXELS_PER_TASK).map(|_| Vec::new()).collect();
        for (BandVariables { dual, .. }, extrapolated) in bands.iter_mut().zip(extrapolated) {
            let mut dual_chunks = self
                .strip_dual_padding(dual)
                .map(|component| component.chunks_mut(PIXELS_PER_TASK));
            for (task_index, views) in views_by_task.iter_mut().enumerate() {
                views.push(DualStepView {
                    extrapolated: &extrapolated[task_index * PIXELS_PER_TASK..],
                    dual: dual_chunks.each_mut().map(|chunks| chunks.next().unwrap_or_default()),
                    deferred_scales: &[],
                });
            }
        }
        let tasks = views_by_task.into_par_iter().zip(self.edge_masks.par_chunks(PIXELS_PER_TASK));
        tasks.try_for_each(|(mut views, edge_masks)| {
            // Each arm resolves the match in `compute_scale` statically, so the loops vectorize.
            vectorized!(match prox {
                DualProx::HardThreshold { max_squared_norm, scale } => {
                    let compute_scale = |squared_norm| {
                        DualProx::HardThreshold { max_squared_norm, scale }
                            .compute_scale(squared_norm)
                    };
                    self.update_dual_task(&mut views, edge_masks, sigma, compute_scale);
                }
                DualProx::BallProjection { radius } => {
                    let compute_scale = |squared_norm| {
                        DualProx::BallProjection { radius }.compute_scale(squared_norm)
                    };
                    self.update_dual_task(&mut views, edge_masks, sigma, compute_scale);
                }
            });
            control.check_cancellation()
        })
    }

    /// Applies the dual step to the pixels of one task, in every band. `compute_scale` maps the
    /// squared norm of a pixel's dual vector to its scale factor.
    #[inline(always)]
    fn update_dual_task(
        &self,
        views: &mut [DualStepView<AXES>],
        edge_masks: &[u8],
        sigma: f32,
        compute_scale: impl Fn(f32) -> f32,
    ) {
        let Some((last_view, other_views)) = views.split_last_mut() else { return };
        let block_starts = (0..).step_by(PIXELS_PER_BLOCK);
        for (start, edge_masks) in block_starts.zip(edge_masks.chunks(PIXELS_PER_BLOCK)) {
            // These hold the partial squared norms, until the last band stores the scale factors.
            let mut accumulators = [0.0; PIXELS_PER_BLOCK];
            for view in &mut *other_views {
                self.update_dual_block::<false>(
                    view,
                    start,
                    edge_masks,
                    sigma,
                    &mut accumulators,
                    |squared_norm| (squared_norm, 1.0),
                );
            }
            self.update_dual_block::<false>(
                last_view,
                start,
                edge_masks,
                sigma,
                &mut accumulators,
                |squared_norm| (compute_scale(squared_norm), compute_scale(squared_norm)),
            );
            for component in other_views.iter_mut().flat_map(|view| &mut view.dual) {
                for (value, scale) in component[start..].iter_mut().zip(&accumulators) {
                    *value *= scale;
                }
            }
        }
    }

    /// Adds `sigma` times the gradient of the extrapolated primal to one block of a band's dual.
    ///
    /// `finalize` maps a pixel's accumulated squared norm to the value that is stored in
    /// `accumulators` and the factor that is applied to this band's dual.
    #[inline(always)]
    fn update_dual_block<const IS_SCALING_DEFERRED: bool>(
        &self,
        view: &mut DualStepView<AXES>,
        start: usize,
        edge_masks: &[u8],
        sigma: f32,
        accumulators: &mut [f32],
        finalize: impl Fn(f32) -> (f32, f32),
    ) {
        // Slicing every array to `len` removes the bounds checks from the loop.
        let len = edge_masks.len();
        let gradient_scales = self.inverse_spacings.map(|inverse_spacing| sigma * inverse_spacing);
        let current = &view.extrapolated[start..][..len];
        let accumulators = &mut accumulators[..len];
        let deferred_scales =
            if IS_SCALING_DEFERRED { &view.deferred_scales[start..][..len] } else { current };
        let mut next = [current; AXES];
        let mut dual: [&mut [f32]; AXES] = std::array::from_fn(|_| Default::default());
        for (axis, component) in view.dual.iter_mut().enumerate() {
            next[axis] = &view.extrapolated[start + self.strides[axis]..][..len];
            dual[axis] = &mut component[start..][..len];
        }
        for i in 0..len {
            let mut updated = [0.0; AXES];
            let mut squared_norm = accumulators[i];
            for axis in 0..AXES {
                let previous = if IS_SCALING_DEFERRED {
                    deferred_scales[i] * dual[axis][i]
                } else {
                    dual[axis][i]
                };
                let candidate = previous + gradient_scales[axis] * (next[axis][i] - current[i]);
                let has_edge = edge_masks[i] >> axis & 1 != 0;
                updated[axis] = if has_edge { candidate } else { 0.0 };
                squared_norm += updated[axis] * updated[axis];
            }
            let (accumulated, scale) = finalize(squared_norm);
            accumulators[i] = accumulated;
            for axis in 0..AXES {
                dual[axis][i] = scale * updated[axis];
            }
        }
    }

    /// Applies the primal step to one band. If `primal_step` has a tolerance, returns the amount
    /// by which this iteration's change exceeds that fraction of the total change, and otherwise 0.
    fn update_primal(
        &self,
        BandVariables { primal, dual }: &mut BandVariables<AXES>,
        extrapolated: &mut [f32],
        data: &[f32],
        primal_step: PrimalStep,
    ) -> f64 {
        let tasks = primal
            .par_chunks_mut(PIXELS_PER_TASK)
            .zip(extrapolated.par_chunks_mut(PIXELS_PER_TASK));
        let task_excesses = tasks.enumerate().map(|(task_index, (primal, extrapolated))| {
            let mut excesses = [0f32; PIXELS_PER_BLOCK];
            let blocks =
                primal.chunks_mut(PIXELS_PER_BLOCK).zip(extrapolated.chunks_mut(PIXELS_PER_BLOCK));
            vectorized!({
                let block_starts = (task_index * PIXELS_PER_TASK..).step_by(PIXELS_PER_BLOCK);
                for (start, (primal, extrapolated)) in block_starts.zip(blocks) {
                    self.update_primal_block::<false>(
                        primal,
                        extrapolated,
                        &mut excesses,
                        PrimalStepInputs { dual, deferred_scales: &[], data },
                        start,
                        primal_step,
                    );
                }
            });
            primal_step.tolerance.map_or(0.0, |_| excesses.into_iter().map(f64::from).sum())
        });
        // Collecting first fixes the order of the sum.
        task_excesses.collect::<Vec<f64>>().iter().sum()
    }

    /// Applies the primal step and the extrapolation to the block `primal`. Both it and
    /// `extrapolated` begin at the pixel `start`.
    #[inline(always)]
    fn update_primal_block<const IS_SCALING_DEFERRED: bool>(
        &self,
        primal: &mut [f32],
        extrapolated: &mut [f32],
        excesses: &mut [f32],
        PrimalStepInputs { dual, deferred_scales, data }: PrimalStepInputs<AXES>,
        start: usize,
        PrimalStep { tau, theta, tolerance }: PrimalStep,
    ) {
        // Slicing every array to `len` removes the bounds checks from the loop.
        let len = primal.len();
        let inverse_spacings = self.inverse_spacings;
        let step_size = tau / (1.0 + 2.0 * tau);
        let data = &data[start..][..len];
        let extrapolated = &mut extrapolated[..len];
        let excesses = &mut excesses[..len];
        let slice_scales = |backward_offset: usize| {
            if IS_SCALING_DEFERRED {
                &deferred_scales[self.max_stride() + start - backward_offset..]
            } else {
                data
            }
        };
        let current_scales = &slice_scales(0)[..len];
        let mut previous_scales = [data; AXES];
        let mut previous_dual = [data; AXES];
        let mut current_dual = [data; AXES];
        for axis in 0..AXES {
            previous_scales[axis] = &slice_scales(self.strides[axis])[..len];
            previous_dual[axis] = &dual[axis][start..][..len];
            current_dual[axis] = &dual[axis][start + self.strides[axis]..][..len];
        }
        for i in 0..len {
            // The negative gradient of the data term, plus the divergence of the dual.
            let mut descent = 2.0 * (data[i] - primal[i]);
            for axis in 0..AXES {
                let current_scale = if IS_SCALING_DEFERRED { current_scales[i] } else { 1.0 };
                let previous_scale =
                    if IS_SCALING_DEFERRED { previous_scales[axis][i] } else { 1.0 };
                let difference =
                    current_scale * current_dual[axis][i] - previous_scale * previous_dual[axis][i];
                descent += inverse_spacings[axis] * difference;
            }
            let change = step_size * descent;
            let updated = primal[i] + change;
            primal[i] = updated;
            extrapolated[i] = updated + theta * change;
            excesses[i] += change.abs() - tolerance.unwrap_or(0.0) * (updated - data[i]).abs();
        }
    }
}
