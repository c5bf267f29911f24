//! SIMD kernels that evaluate a mixture and accumulate the sufficient statistics of the E-step.

use std::ops::Range;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::blocked_kernels::{MomentAccumulator, sum_whitened_squares};
use super::{LOG_LIKELIHOOD_INDEX, MAX_COST, MOMENTS_START, Mixture};
use crate::cluster::batches::split_range;
use crate::cluster::points::Points;
use crate::cluster::tile::{POINTS_PER_TILE, Tile};
use crate::numeric::simd::math::{exp, ln};
use crate::numeric::simd::transpose::transpose_to_rows;
use crate::numeric::simd::vectorized;
use crate::{Control, Result, memory};

/// A component whose cost exceeds the minimum by at least this gets responsibility 0. The true
/// value is below the rounding error, and the cutoff keeps slow subnormal numbers out of the sums.
const EXCESS_COST_CUTOFF: f32 = 25.0;

/// The assignment of points to components.
#[derive(Clone, Copy)]
pub(super) enum Assignment<'a> {
    /// The responsibilities are the posterior probabilities.
    Soft,
    /// Each point belongs only to the component that its label names.
    Hard(&'a [u32]),
}

/// The output buffers for a range of points. Only those that are present are computed.
#[derive(Default)]
pub(super) struct EvaluationOutputs<'a> {
    pub labels: Option<&'a mut [u32]>,
    /// The log of the most probable component's weighted density.
    pub best_log_densities: Option<&'a mut [f32]>,
    pub log_densities: Option<&'a mut [f32]>,
    pub responsibilities: Option<&'a mut [f32]>,
}

/// Scratch buffers for evaluating a mixture at one tile of points.
struct TileEvaluator<'a, S: Simd> {
    simd: S,
    mixture: &'a Mixture,
    /// The points, with one entry for each dimension.
    coordinates: Vec<Tile<S>>,
    /// `coordinates` minus the center of the current component.
    offsets: Vec<Tile<S>>,
    /// Each component's costs, later overwritten by its unnormalized responsibilities.
    component_values: Vec<Tile<S>>,
}

impl<'a, S: Simd> TileEvaluator<'a, S> {
    #[inline(always)]
    fn new(simd: S, mixture: &'a Mixture) -> Self {
        let zero = Tile::splat(simd, 0.0);
        let coordinates = vec![zero; mixture.structure.dim_count()];
        let component_values = vec![zero; mixture.component_count()];
        Self { simd, mixture, offsets: coordinates.clone(), coordinates, component_values }
    }

    #[inline(always)]
    fn compute_offsets(&mut self, component: usize) {
        let center = &self.mixture.centers[component * self.coordinates.len()..];
        let dimensions = self.offsets.iter_mut().zip(&self.coordinates).zip(center);
        for ((offset, &coordinate), &center_coordinate) in dimensions {
            *offset = coordinate - center_coordinate;
        }
    }

    /// Stores each component's costs. Returns each point's minimum cost and the index of the
    /// component that attains it.
    #[inline(always)]
    fn compute_costs<const BLOCKED: bool>(&mut self) -> (Tile<S>, Tile<S>) {
        let simd = self.simd;
        let mixture = self.mixture;
        let zero = Tile::splat(simd, 0.0);
        let max_cost = Tile::splat(simd, MAX_COST);
        let mut min_costs = Tile::splat(simd, f32::INFINITY);
        let mut best_components = zero;
        let mut remaining_entries = &mixture.whitening_matrices[..];
        for (component, &base_cost) in mixture.base_costs.iter().enumerate() {
            self.compute_offsets(component);
            // `distance` becomes half the squared Mahalanobis distance.
            let (mut distance, first_row) = if BLOCKED {
                sum_whitened_squares(simd, &self.offsets, &mut remaining_entries)
            } else {
                (zero, 0)
            };
            let block_starts = &mixture.structure.block_starts()[first_row..];
            for (row, &block_start) in (first_row..).zip(block_starts) {
                let entries;
                (entries, remaining_entries) = remaining_entries.split_at(row + 1 - block_start);
                let mut whitened = self.offsets[row] * entries[row - block_start];
                for (&offset, &entry) in self.offsets[block_start..row].iter().zip(entries) {
                    whitened = whitened + offset * entry;
                }
                distance = distance + whitened * whitened;
            }
            // Unlike `min`, the selection also replaces NaN.
            let costs = distance.select_if_less(max_cost, distance, max_cost) + base_cost;
            let index = Tile::splat(simd, component as i32 as f32);
            best_components = costs.select_if_less(min_costs, index, best_components);
            min_costs = min_costs.min(costs);
            self.component_values[component] = costs;
        }
        (min_costs, best_components)
    }

    /// Replaces the costs by unnormalized responsibilities, with the log-sum-exp method. Returns
    /// the log densities and the factors that normalize the responsibilities.
    #[inline(always)]
    fn apply_softmax(&mut self, min_costs: Tile<S>) -> (Tile<S>, Tile<S>) {
        let simd = self.simd;
        let zero = Tile::splat(simd, 0.0);
        let cutoff = Tile::splat(simd, EXCESS_COST_CUTOFF);
        let mut sums = zero;
        for values in &mut self.component_values {
            let excess_costs = *values - min_costs;
            let mut density_ratios = excess_costs.min(cutoff).to_array();
            for lane in &mut density_ratios {
                *lane = exp(-*lane);
            }
            *values = excess_costs.select_if_less(cutoff, Tile::load(simd, &density_ratios), zero);
            sums = sums + *values;
        }
        let mut log_sums = sums.to_array();
        let mut normalizers = [0.0; POINTS_PER_TILE];
        for (lane, normalizer) in log_sums.iter_mut().zip(&mut normalizers) {
            let sum = *lane;
            *lane = ln(sum);
            *normalizer = 1.0 / sum;
        }
        (Tile::load(simd, &log_sums) - min_costs, Tile::load(simd, &normalizers))
    }

    /// Sets the responsibilities to the one-hot encoding of `labels`.
    #[inline(always)]
    fn encode_one_hot(&mut self, labels: Tile<S>) {
        let zero = Tile::splat(self.simd, 0.0);
        let one = Tile::splat(self.simd, 1.0);
        for (component, values) in self.component_values.iter_mut().enumerate() {
            let difference = labels - component as i32 as f32;
            *values = (difference * difference).select_if_less(one, one, zero);
        }
    }

    /// Stores the unnormalized responsibilities for `tile_range`, and returns their normalizing
    /// factors, which are 0 in padding lanes. A soft assignment also adds the points' log densities
    /// to `log_likelihood`.
    #[inline(always)]
    fn compute_responsibilities<const BLOCKED: bool>(
        &mut self,
        points: &Points,
        tile_range: Range<usize>,
        assignment: Assignment,
        log_likelihood: &mut f32x16<S>,
    ) -> Tile<S> {
        let simd = self.simd;
        let lane_mask = Tile::splat(simd, 1.0).keep_first_lanes(simd, tile_range.len());
        Tile::load_points(simd, points, &tile_range, &mut self.coordinates);
        if let Assignment::Hard(labels) = assignment {
            let labels = Tile::load_converted(simd, &labels[tile_range], |label| label as f32);
            self.encode_one_hot(labels);
            return lane_mask;
        }
        let (min_costs, _) = self.compute_costs::<BLOCKED>();
        let (log_densities, normalizers) = self.apply_softmax(min_costs);
        *log_likelihood += (log_densities * lane_mask).sum_vectors();
        normalizers * lane_mask
    }

    /// Adds each component's `moment_count` moments about its center to `moments`, in the order
    /// that `CovarianceStructure::count_moments` describes.
    #[inline(always)]
    fn accumulate_moments(
        &mut self,
        normalizers: Tile<S>,
        moment_count: usize,
        moments: &mut [f32x16<S>],
    ) {
        for (component, moments) in moments.chunks_exact_mut(moment_count).enumerate() {
            let responsibilities = self.component_values[component] * normalizers;
            let mass = responsibilities.sum_vectors();
            if mass.simd_eq(0.0).all_true() {
                continue;
            }
            self.compute_offsets(component);
            moments[0] += mass;
            let mut remaining = &mut moments[1..];
            for (row, &block_start) in self.mixture.structure.block_starts().iter().enumerate() {
                let row_moments;
                (row_moments, remaining) = remaining.split_at_mut(row + 2 - block_start);
                let weighted_offsets = self.offsets[row] * responsibilities;
                row_moments[0] += weighted_offsets.sum_vectors();
                let second_moments = row_moments[1..].iter_mut();
                for (moment, &offset) in second_moments.zip(&self.offsets[block_start..]) {
                    *moment += (weighted_offsets * offset).sum_vectors();
                }
            }
        }
    }

    /// Writes the normalized responsibilities to `rows`, with one row for each point.
    #[inline(always)]
    fn store_responsibilities(&self, normalizers: Tile<S>, rows: &mut [f32]) {
        let component_count = self.component_values.len();
        for (component, &values) in self.component_values.iter().enumerate() {
            let lanes = (values * normalizers).to_array();
            for (row, responsibility) in rows.chunks_exact_mut(component_count).zip(lanes) {
                row[component] = responsibility;
            }
        }
    }
}

impl Mixture {
    /// Fills `outputs` for the points in `range`, on the calling thread.
    pub(super) fn evaluate_points(
        &self,
        points: &Points,
        range: Range<usize>,
        mut outputs: EvaluationOutputs,
    ) {
        let component_count = self.component_count();
        vectorized!(simd => {
            let mut evaluator = TileEvaluator::new(simd, self);
            for tile_range in split_range(range.clone(), POINTS_PER_TILE) {
                let start = tile_range.start - range.start;
                let end = tile_range.end - range.start;
                Tile::load_points(simd, points, &tile_range, &mut evaluator.coordinates);
                let (min_costs, best_components) = if self.structure.uses_blocked_kernels() {
                    evaluator.compute_costs::<true>()
                } else {
                    evaluator.compute_costs::<false>()
                };
                if let Some(labels) = &mut outputs.labels {
                    let indices = best_components.to_indices();
                    labels[start..end].copy_from_slice(&indices[..tile_range.len()]);
                }
                if let Some(output) = &mut outputs.best_log_densities {
                    (min_costs * -1.0).store(&mut output[start..end]);
                }
                if outputs.log_densities.is_none() && outputs.responsibilities.is_none() {
                    continue;
                }
                let (log_densities, normalizers) = evaluator.apply_softmax(min_costs);
                if let Some(output) = &mut outputs.log_densities {
                    log_densities.store(&mut output[start..end]);
                }
                if let Some(output) = &mut outputs.responsibilities {
                    let rows = &mut output[start * component_count..end * component_count];
                    evaluator.store_responsibilities(normalizers, rows);
                }
            }
        })
    }

    /// Adds the log-likelihood and the moments of the points in `batch` to `statistics`.
    pub(super) fn accumulate_batch(
        &self,
        points: &Points,
        batch: Range<usize>,
        assignment: Assignment,
        statistics: &mut [f64],
        control: Control,
    ) -> Result<()> {
        let moment_count = self.structure.count_moments();
        vectorized!(simd => {
            let mut evaluator = TileEvaluator::new(simd, self);
            let mut lane_sums = memory::allocate_filled(f32x16::splat(simd, 0.0), statistics.len())?;
            for tile_range in split_range(batch, POINTS_PER_TILE) {
                control.check_cancellation()?;
                let normalizers = evaluator.compute_responsibilities::<false>(
                    points,
                    tile_range,
                    assignment,
                    &mut lane_sums[LOG_LIKELIHOOD_INDEX],
                );
                let moments = &mut lane_sums[MOMENTS_START..];
                evaluator.accumulate_moments(normalizers, moment_count, moments);
            }
            for (statistic, lanes) in statistics.iter_mut().zip(lane_sums) {
                *statistic += f64::from(lanes.reduce_sum());
            }
            Ok(())
        })
    }

    /// Accumulates like [`Self::accumulate_batch`], for full covariances in high dimensions.
    pub(super) fn accumulate_batch_blocked(
        &self,
        points: &Points,
        batch: Range<usize>,
        assignment: Assignment,
        statistics: &mut [f64],
        control: Control,
    ) -> Result<()> {
        let dim_count = self.structure.dim_count();
        let moment_count = self.structure.count_moments();
        let accumulators = (0..self.component_count()).map(|_| MomentAccumulator::new(dim_count));
        let mut accumulators = accumulators.collect::<Result<Vec<_>>>()?;
        let mut row_buffer = memory::allocate_zeroed((POINTS_PER_TILE + 1) * dim_count)?;
        vectorized!(simd => {
            let mut evaluator = TileEvaluator::new(simd, self);
            let mut log_likelihood = f32x16::splat(simd, 0.0);
            for tile_range in split_range(batch, POINTS_PER_TILE) {
                control.check_cancellation()?;
                // With one extra row, the entire tile is transposed in full blocks.
                let row_count = (points[0].len() - tile_range.start).min(POINTS_PER_TILE + 1);
                let rows = &mut row_buffer[..row_count * dim_count];
                transpose_to_rows(points, tile_range.start, rows);
                let normalizers = evaluator.compute_responsibilities::<true>(
                    points,
                    tile_range,
                    assignment,
                    &mut log_likelihood,
                );
                let component_moments = statistics[MOMENTS_START..].chunks_exact_mut(moment_count);
                for (component, moments) in component_moments.enumerate() {
                    let center = &self.centers[component * dim_count..];
                    let responsibilities = evaluator.component_values[component] * normalizers;
                    accumulators[component].add_tile(simd, rows, center, responsibilities, moments);
                }
            }
            let component_moments = statistics[MOMENTS_START..].chunks_exact_mut(moment_count);
            for (accumulator, moments) in accumulators.iter_mut().zip(component_moments) {
                accumulator.flush(simd, moments);
            }
            statistics[LOG_LIKELIHOOD_INDEX] += f64::from(log_likelihood.reduce_sum());
            Ok(())
        })
    }
}
