//! The primal-dual iteration for many coupled bands, fused into one pass over memory.
//!
//! The bands interact only through the scale factor of each pixel's dual vector. If that scaling
//! is deferred, a band can take a primal step and the next dual step in the same pass, with the
//! dual step lagging by one row or slice.

use rayon::prelude::*;

use super::step_sizes::{DualStep, PrimalStep, StepSizes, StoppingCriterion};
use super::{BandVariables, DualStepView, PIXELS_PER_BLOCK, PrimalDualSolver, PrimalStepInputs};
use crate::numeric::simd::vectorized;
use crate::{Control, Result, memory};

/// The maximum number of band groups. Each is a parallel task.
const MAX_GROUP_COUNT: usize = 16;

/// The minimum group size, which amortizes the two working planes that each group updates.
const MIN_BANDS_PER_GROUP: usize = 4;

struct BandGroup<'a, const AXES: usize> {
    data: &'a [Vec<f32>],
    /// The duals of these bands have not been multiplied by the deferred scales.
    bands: Vec<BandVariables<AXES>>,
    /// The extrapolated primal of the current band.
    extrapolated: Vec<f32>,
    /// This group's contribution to the squared norm of each pixel's dual vector.
    squared_norms: Vec<f32>,
}

impl<const AXES: usize> PrimalDualSolver<AXES> {
    /// Minimizes the energy of bands that share one gradient norm, with the bands divided among
    /// the threads.
    pub(super) fn solve_fused(
        &self,
        data: &[Vec<f32>],
        step_sizes: StepSizes,
        criterion: StoppingCriterion,
        sample_count: usize,
        control: Control,
    ) -> Result<Vec<Vec<f32>>> {
        let pixel_count = self.edge_masks.len();
        let bands_per_group = data.len().div_ceil(MAX_GROUP_COUNT).max(MIN_BANDS_PER_GROUP);
        let groups = data.par_chunks(bands_per_group).map(|data| {
            Ok(BandGroup {
                data,
                bands: data.iter().map(|band| self.initialize_band(band)).collect::<Result<_>>()?,
                extrapolated: self.initialize_extrapolated(&data[0])?,
                squared_norms: memory::allocate_zeroed(pixel_count)?,
            })
        });
        let mut groups = groups.collect::<Result<Vec<_>>>()?;
        let mut deferred_scales = memory::allocate_zeroed::<f32>(self.max_stride() + pixel_count)?;
        let mut run_iteration = |primal_step: PrimalStep, DualStep { sigma, prox }: DualStep| {
            let excesses = groups.par_iter_mut().map(|group| {
                self.sweep_group(group, &deferred_scales, primal_step, sigma, control)
            });
            let excess = excesses.collect::<Result<Vec<_>>>()?.iter().sum();
            let blocks = deferred_scales[self.max_stride()..].par_chunks_mut(PIXELS_PER_BLOCK);
            blocks.enumerate().for_each(|(block_index, block)| {
                // The block holds the total squared norms first, and is converted in place.
                block.fill(0.0);
                vectorized!(for group in &groups {
                    let squared_norms = &group.squared_norms[block_index * PIXELS_PER_BLOCK..];
                    for (total, squared_norm) in block.iter_mut().zip(squared_norms) {
                        *total += squared_norm;
                    }
                });
                for value in block {
                    *value = prox.compute_scale(*value);
                }
            });
            Ok(excess)
        };
        // A primal step of size 0 lets the first dual step run alone.
        let null_step = PrimalStep { tau: 0.0, theta: 0.0, tolerance: None };
        run_iteration(null_step, step_sizes.compute_dual_step())?;
        criterion.run_until_converged(
            step_sizes,
            sample_count,
            control,
            |_, primal_step, next_dual_step| run_iteration(primal_step, next_dual_step),
        )?;
        Ok(groups.into_iter().flat_map(|group| group.bands).map(|band| band.primal).collect())
    }

    /// Applies `primal_step` and the next dual step, of size `sigma`, to each band of a group.
    /// Returns the amount by which the change exceeds the tolerance.
    fn sweep_group(
        &self,
        BandGroup { data, bands, extrapolated, squared_norms }: &mut BandGroup<AXES>,
        deferred_scales: &[f32],
        primal_step: PrimalStep,
        sigma: f32,
        control: Control,
    ) -> Result<f64> {
        let pixel_count = self.edge_masks.len();
        let lag = self.max_stride();
        let mut total_excess = 0.0;
        squared_norms.fill(0.0);
        for (BandVariables { primal, dual }, data) in bands.iter_mut().zip(*data) {
            let mut excesses = [0f32; PIXELS_PER_BLOCK];
            let mut dual_start = 0;
            let block_starts = (0..).step_by(PIXELS_PER_BLOCK);
            for (start, primal) in block_starts.zip(primal.chunks_mut(PIXELS_PER_BLOCK)) {
                let end = start + primal.len();
                // Later primal steps read the dual up to `lag` pixels back, and the dual step
                // reads the extrapolated primal up to `lag` pixels ahead.
                let dual_end = if end == pixel_count {
                    end
                } else {
                    end.saturating_sub(lag) / PIXELS_PER_BLOCK * PIXELS_PER_BLOCK
                };
                vectorized!({
                    self.update_primal_block::<true>(
                        primal,
                        &mut extrapolated[start..],
                        &mut excesses,
                        PrimalStepInputs { dual, deferred_scales, data },
                        start,
                        primal_step,
                    );
                    let mut view = DualStepView {
                        extrapolated,
                        dual: self.strip_dual_padding(dual),
                        deferred_scales: &deferred_scales[lag..],
                    };
                    self.update_dual_block::<true>(
                        &mut view,
                        dual_start,
                        &self.edge_masks[dual_start..dual_end],
                        sigma,
                        &mut squared_norms[dual_start..],
                        |squared_norm| (squared_norm, 1.0),
                    );
                });
                dual_start = dual_end;
                control.check_cancellation()?;
            }
            if primal_step.tolerance.is_some() {
                total_excess += excesses.into_iter().map(f64::from).sum::<f64>();
            }
        }
        Ok(total_excess)
    }
}
