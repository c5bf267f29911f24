//! An exact minimum cut for `f64` capacities, in the memory of `i32` capacities.
//!
//! Capacities are scaled and rounded down, so the cost of no cut increases. If the minimum cut of
//! the quantized problem has lost at most `max_error` units, no true minimum cut has a residual
//! capacity above `max_error`. Every node that a terminal reaches through arcs of greater residual
//! capacity is therefore on that terminal's side. The few undetermined nodes are cut again with
//! their exact capacities.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::MaxFlow;
use super::capacity::compute_max_capacity;
use crate::graph::network::{ITEMS_PER_TASK, Network, Run};
use crate::{Control, Result, memory};

/// If more than one node in this many is undetermined, their explicit graph would be as large as
/// the grid.
const UNDETERMINED_LIMIT_DIVISOR: usize = 4;

type FillCapacities<'a> = &'a (dyn Fn(Run, &mut [f64], &mut [f64]) + Sync);
type FillTerminalWeights<'a> = &'a (dyn Fn(Range<usize>, &mut [f64]) + Sync);

/// Whether each node is on the source side, or `None` if that is undetermined.
type PartialCut = Vec<Option<bool>>;

impl MaxFlow<f64> {
    /// Returns the source side of a grid. The callbacks are those of [`Self::directed`] and
    /// [`Self::set_terminals`], and no terminal weight may be NaN.
    ///
    /// Returns `None` where quantization does not help: for edge lists and masked grids, for
    /// infinite or invalid capacities, and if too many nodes remain undetermined.
    pub(crate) fn solve_quantized(
        network: &Network,
        fill_capacities: FillCapacities,
        fill_terminal_weights: FillTerminalWeights,
        control: Control,
    ) -> Result<Option<Vec<bool>>> {
        if network.edge_endpoints().is_some() || network.mask().is_some() {
            return Ok(None);
        }
        let problem = ExactProblem { network, fill_capacities, fill_terminal_weights };
        let Some(scale) = problem.choose_scale() else { return Ok(None) };
        let sides = problem.compute_partial_cut(scale, control.for_stage(0.0, 0.9))?;
        let undetermined_count = sides.iter().filter(|side| side.is_none()).count();
        if undetermined_count > sides.len() / UNDETERMINED_LIMIT_DIVISOR {
            return Ok(None);
        }
        problem.complete_cut(&sides, undetermined_count, control.for_stage(0.9, 1.0)).map(Some)
    }
}

/// A grid problem whose `f64` capacities are read on demand.
struct ExactProblem<'a> {
    network: &'a Network,
    fill_capacities: FillCapacities<'a>,
    fill_terminal_weights: FillTerminalWeights<'a>,
}

impl ExactProblem<'_> {
    /// Returns the node range of each parallel task.
    fn split_into_tasks(&self) -> impl ParallelIterator<Item = Range<usize>> {
        let node_count = self.network.nodes();
        let task_starts = (0..node_count).into_par_iter().step_by(ITEMS_PER_TASK);
        task_starts.map(move |start| start..node_count.min(start + ITEMS_PER_TASK))
    }

    /// Returns the forward and the backward capacities of the edges of `run`.
    fn read_capacities(&self, run: &Run) -> [Vec<f64>; 2] {
        let mut forward = vec![0.0; run.range.len()];
        let mut backward = vec![0.0; run.range.len()];
        (self.fill_capacities)(run.clone(), &mut forward, &mut backward);
        [forward, backward]
    }

    /// Returns the largest power of two that scales every edge to a valid `i32` capacity.
    fn choose_scale(&self) -> Option<f64> {
        const MANTISSA_BITS: u32 = f64::MANTISSA_DIGITS - 1;
        // As bit patterns, negative numbers and NaN exceed infinity. Adding 0 converts -0 to +0.
        let task_maxima = self.split_into_tasks().map(|nodes| {
            let mut max_bits = 0;
            self.network.for_each_run(nodes, |run| {
                for capacities in self.read_capacities(&run) {
                    let bit_patterns = capacities.iter().map(|capacity| (capacity + 0.0).to_bits());
                    max_bits = bit_patterns.fold(max_bits, u64::max);
                }
            });
            max_bits
        });
        let max_capacity = f64::from_bits(task_maxima.max()?);
        let max_quantized = compute_max_capacity::<i32>(self.network.max_degree());
        let max_scale = f64::from(max_quantized) / max_capacity;
        let exponent_bits = max_scale.to_bits() >> MANTISSA_BITS << MANTISSA_BITS;
        (1e-200..1e200).contains(&max_scale).then_some(f64::from_bits(exponent_bits))
    }

    /// Solves the quantized problem, and returns the sides that it proves for the exact problem.
    fn compute_partial_cut(&self, scale: f64, control: Control) -> Result<PartialCut> {
        let quantize = |values: &[f64], output: &mut [i32]| {
            for (quantized, value) in output.iter_mut().zip(values) {
                *quantized = (value * scale) as i32;
            }
        };
        let fill_capacities = |run: Run, forward: &mut [i32], backward: &mut [i32]| {
            let [exact_forward, exact_backward] = self.read_capacities(&run);
            quantize(&exact_forward, forward);
            quantize(&exact_backward, backward);
        };
        let mut flow =
            MaxFlow::directed(self.network, fill_capacities, control.for_stage(0.0, 0.1))?;
        let underflow_count = AtomicUsize::new(0);
        flow.set_terminals(|nodes, quantized_weights| {
            let mut exact_weights = vec![0.0; nodes.len()];
            (self.fill_terminal_weights)(nodes, &mut exact_weights);
            quantize(&exact_weights, quantized_weights);
            let pairs = exact_weights.iter().zip(&*quantized_weights);
            let underflows =
                pairs.filter(|&(&exact, &quantized)| (exact != 0.0) & (quantized == 0));
            underflow_count.fetch_add(underflows.count(), Relaxed);
        })?;
        flow.solve(control.for_stage(0.1, 1.0))?;
        // Each cut arc has lost less than one unit. A clamped terminal weight exceeds the capacity
        // of its node's edges, so its arc is in no minimum cut.
        let cut_arc_count: usize =
            self.split_into_tasks().map(|nodes| count_cut_arcs(&flow, nodes)).sum();
        let max_error = underflow_count.into_inner() + cut_arc_count;
        find_reachable_nodes(flow, max_error.min(i32::MAX as usize) as i32, control)
    }

    /// Cuts the undetermined nodes exactly, with all other nodes contracted into the terminals.
    /// Returns the source side of the full problem.
    fn complete_cut(
        &self,
        sides: &PartialCut,
        undetermined_count: usize,
        control: Control,
    ) -> Result<Vec<bool>> {
        let mut local_indices = memory::allocate_zeroed::<u32>(sides.len())?;
        let mut weights = memory::allocate_zeroed::<f64>(undetermined_count)?;
        let iter_undetermined = || (0..sides.len()).filter(|&node| sides[node].is_none());
        for (index, node) in iter_undetermined().enumerate() {
            local_indices[node] = index as u32;
            (self.fill_terminal_weights)(node..node + 1, &mut weights[index..=index]);
        }
        let mut endpoints = Vec::new();
        let mut capacities = Vec::new();
        let mut add_run = |run: Run| -> Result<()> {
            let has_undetermined = |nodes: &Range<usize>| sides[nodes.clone()].contains(&None);
            if !has_undetermined(&run.range) && !has_undetermined(&run.neighbours) {
                return Ok(());
            }
            control.check_cancellation()?;
            memory::reserve(&mut endpoints, run.range.len())?;
            memory::reserve(&mut capacities, run.range.len())?;
            let [forward, backward] = self.read_capacities(&run);
            let edges = run.range.zip(run.neighbours).zip(forward.into_iter().zip(backward));
            for ((tail, head), (forward, backward)) in edges {
                match (sides[tail], sides[head]) {
                    (Some(_), Some(_)) => {}
                    (Some(is_source_side), None) => {
                        let weight = if is_source_side { forward } else { -backward };
                        weights[local_indices[head] as usize] += weight;
                    }
                    (None, Some(is_source_side)) => {
                        let weight = if is_source_side { backward } else { -forward };
                        weights[local_indices[tail] as usize] += weight;
                    }
                    (None, None) => {
                        endpoints.push([local_indices[tail], local_indices[head]]);
                        capacities.push([forward, backward]);
                    }
                }
            }
            Ok(())
        };
        let mut result = Ok(());
        self.network.for_each_run(0..sides.len(), |run| {
            if result.is_ok() {
                result = add_run(run);
            }
        });
        result?;
        drop(local_indices);

        let fill_capacities = |run: Run, forward: &mut [f64], backward: &mut [f64]| {
            for (i, edge) in run.range.enumerate() {
                [forward[i], backward[i]] = capacities[edge];
            }
        };
        let network = Network::from_edges(undetermined_count, endpoints)?;
        let mut flow = MaxFlow::directed(&network, fill_capacities, control.without_progress())?;
        flow.set_terminals(|nodes, output| output.copy_from_slice(&weights[nodes]))?;
        flow.solve(control)?;
        let mut source_side = memory::collect(sides.iter().map(|&side| side == Some(true)))?;
        for (index, node) in iter_undetermined().enumerate() {
            source_side[node] = flow.is_on_source_side(index);
        }
        Ok(source_side)
    }
}

/// Returns the number of cut terminal arcs of `nodes`, plus the cut edges whose tail is in `nodes`.
fn count_cut_arcs(flow: &MaxFlow<i32>, nodes: Range<usize>) -> usize {
    let is_terminal_arc_cut = |&node: &usize| {
        let weight = flow.applied_weights[node];
        (weight != 0) & ((weight > 0) != flow.is_on_source_side(node))
    };
    let is_edge_cut = |&(tail, head): &(usize, usize)| {
        flow.is_on_source_side(tail) != flow.is_on_source_side(head)
    };
    let mut arc_count = nodes.clone().filter(is_terminal_arc_cut).count();
    flow.network.for_each_run(nodes, |run| {
        arc_count += run.range.zip(run.neighbours).filter(is_edge_cut).count();
    });
    arc_count
}

/// Assigns each terminal the nodes that it reaches through arcs whose residual capacity exceeds
/// `max_error`.
fn find_reachable_nodes(
    flow: MaxFlow<i32>,
    max_error: i32,
    control: Control,
) -> Result<PartialCut> {
    let MaxFlow { network, residual, applied_weights, .. } = flow;
    drop(applied_weights);
    let classify_excess = |&excess: &i32| (excess.abs() > max_error).then_some(excess > 0);
    let mut sides = memory::collect(residual.excess.iter().map(classify_excess))?;
    // The source side propagates along arcs, and the sink side against them.
    let can_propagate = |is_source_side: bool, arc: usize| {
        let direction = (arc % 2) ^ usize::from(!is_source_side);
        residual.capacities[arc / 2][direction] > max_error
    };
    let mut stack = memory::with_capacity::<u32>(sides.len())?;
    for node in 0..sides.len() {
        if sides[node].is_some() {
            continue;
        }
        control.check_cancellation()?;
        let mut side = None;
        network.for_each_neighbor(node, |neighbor, arc| {
            side = side.or(sides[neighbor].filter(|&side| can_propagate(side, arc ^ 1)));
        });
        let Some(is_source_side) = side else { continue };
        sides[node] = side;
        stack.push(node as u32);
        // The outer loop handles later nodes, so this search visits only earlier ones.
        while let Some(current) = stack.pop() {
            network.for_each_neighbor(current as usize, |neighbor, arc| {
                if neighbor < node
                    && sides[neighbor].is_none()
                    && can_propagate(is_source_side, arc)
                {
                    sides[neighbor] = side;
                    stack.push(neighbor as u32);
                }
            });
        }
    }
    Ok(sides)
}
