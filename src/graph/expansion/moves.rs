//! One α-expansion or α-β swap move, solved as a minimum cut.

use rayon::prelude::*;

use super::Expansion;
use crate::graph::max_flow::capacity::{clamp_magnitude, partial_max, partial_min};
use crate::graph::max_flow::{Capacity, FlowHint, ResidualGraph};
use crate::graph::network::{ITEMS_PER_TASK, Network, NetworkLayout};
use crate::{Control, Result, memory};

/// Warm-start flows are stored for as many labels as fit in this many bytes.
const MAX_WARM_START_BYTES: usize = 1 << 29;

/// The number of nodes or edges that a sequential loop processes between cancellation checks.
const ITEMS_PER_CANCELLATION_CHECK: usize = 1 << 16;

/// The pairwise term of one edge, reparameterized for a cut whose source side changes its label.
struct EdgeTerm<C> {
    /// The forward and the backward capacity.
    capacities: [C; 2],
    /// The cost of changing the label of the tail and of the head, in addition to the cut.
    unary_costs: [C; 2],
}

impl<C: Capacity> EdgeTerm<C> {
    /// Takes the cost of the edge if neither endpoint changes, only the tail, only the head, and
    /// both. Sends as much of `initial_flow` along the edge as is feasible.
    #[inline(always)]
    fn new([neither, tail_only, head_only, both]: [C; 4], initial_flow: C) -> Self {
        let tail_cost =
            partial_min(partial_max(initial_flow, both - head_only), tail_only - neither);
        let head_cost = both - neither - tail_cost;
        let forward = tail_only - neither - tail_cost;
        let backward = partial_max(head_only - neither - head_cost, C::ZERO);
        Self { capacities: [forward, backward], unary_costs: [tail_cost, head_cost] }
    }
}

/// The buffers that successive moves reuse.
pub(super) struct MoveSolver<'a, C, UnaryFn> {
    energy: &'a Expansion<C>,
    get_unary_cost: &'a UnaryFn,
    residual: ResidualGraph<C>,
    /// For each label, the flow on each edge in its last expansion. Most of it remains feasible in
    /// the next one.
    warm_start_flows: Vec<Vec<C>>,
    /// In a swap, the index of each participating node in the move's graph.
    local_indices: Vec<u32>,
}

impl<'a, C: Capacity, UnaryFn: Fn(usize, usize) -> C + Sync> MoveSolver<'a, C, UnaryFn> {
    pub(super) fn new(energy: &'a Expansion<C>, get_unary_cost: &'a UnaryFn) -> Result<Self> {
        let node_count = energy.network.nodes();
        if energy.uses_swap_moves {
            return Ok(Self {
                energy,
                get_unary_cost,
                residual: ResidualGraph::new(0, Vec::new())?,
                warm_start_flows: Vec::new(),
                local_indices: memory::allocate_zeroed(node_count)?,
            });
        }
        let edge_count = energy.network.edge_count();
        let max_warm_starts = MAX_WARM_START_BYTES / (edge_count * size_of::<C>()).max(1);
        let buffer_count = energy.label_count.min(max_warm_starts + 1);
        let residual = ResidualGraph::new(node_count, memory::allocate_zeroed(edge_count)?)?;
        let warm_start_flows = (0..buffer_count)
            .map(|_| memory::allocate_zeroed(edge_count))
            .collect::<Result<_>>()?;
        Ok(Self { energy, get_unary_cost, residual, warm_start_flows, local_indices: Vec::new() })
    }

    /// Applies the optimal α-expansion, in which any node may take the label `alpha`. Returns
    /// whether a label changed.
    pub(super) fn apply_expansion(
        &mut self,
        labels: &mut [u32],
        alpha: u32,
        control: Control,
    ) -> Result<bool> {
        let energy = self.energy;
        let get_unary_cost = self.get_unary_cost;
        let old_labels = &*labels;
        // Labels that have no warm start of their own use the last buffer, which stays zero.
        let buffer_count = self.warm_start_flows.len();
        let buffer_index = (alpha as usize).min(buffer_count - 1);
        let has_warm_start = buffer_count == energy.label_count || buffer_index + 1 < buffer_count;
        let flows = &mut self.warm_start_flows[buffer_index];

        let costs_to_alpha: Vec<_> = (0..energy.label_count as u32)
            .map(|label| energy.get_pairwise_cost(label, alpha))
            .collect();
        let costs_from_alpha =
            &energy.pairwise_costs[alpha as usize * energy.label_count..][..energy.label_count];
        let build_term = |weight: C, flow: C, tail_label: u32, head_label: u32| {
            let costs = [
                energy.get_pairwise_cost(tail_label, head_label),
                costs_from_alpha[head_label as usize],
                costs_to_alpha[tail_label as usize],
                costs_from_alpha[alpha as usize],
            ];
            EdgeTerm::new(costs.map(|cost| weight * cost), flow)
        };
        let ResidualGraph { excess, capacities, .. } = &mut self.residual;
        excess.par_chunks_mut(ITEMS_PER_TASK).enumerate().try_for_each(
            |(task_index, excess)| {
                for (node, excess) in (task_index * ITEMS_PER_TASK..).zip(excess) {
                    *excess =
                        compute_unary_gain(energy, get_unary_cost, node, old_labels[node], alpha);
                }
                control.check_cancellation()
            },
        )?;
        let set_edge = |edge: usize, [tail, head]: [usize; 2], arcs: &mut [C; 2], flow: &mut C| {
            let term =
                build_term(energy.edge_weights[edge], *flow, old_labels[tail], old_labels[head]);
            *arcs = term.capacities;
            if has_warm_start {
                // Subtracting the final residual capacity from this gives the edge's total flow.
                *flow = term.unary_costs[0] + term.capacities[0];
            }
            term.unary_costs
        };
        set_edge_terms(&energy.network, capacities, flows, excess, control, set_edge)?;

        self.residual.maximize_flow(&energy.network, FlowHint::ShortPaths, control)?;
        if has_warm_start {
            subtract_forward_residuals(flows, &self.residual.capacities, control)?;
        }
        let cut = &self.residual;
        let get_new_label =
            |node: usize| if cut.is_on_source_side(node) { alpha } else { old_labels[node] };
        let changes = self.collect_improving_changes(
            old_labels,
            0..old_labels.len(),
            get_new_label,
            control,
        )?;
        Ok(apply_changes(labels, &changes))
    }

    /// Applies the optimal α-β swap, in which each node labeled `alpha` or `beta` may take either
    /// label. Returns whether a label changed.
    pub(super) fn apply_swap(
        &mut self,
        labels: &mut [u32],
        [alpha, beta]: [u32; 2],
        control: Control,
    ) -> Result<bool> {
        let energy = self.energy;
        let old_labels = &*labels;
        let is_swappable = |node: usize| (old_labels[node] == alpha) | (old_labels[node] == beta);
        let iter_swappable = || (0..old_labels.len()).filter(|&node| is_swappable(node));
        let mut nodes = memory::with_capacity(iter_swappable().count())?;
        nodes.extend(iter_swappable());
        for (local_index, &node) in (0..).zip(&nodes) {
            self.local_indices[node] = local_index;
        }
        control.check_cancellation()?;

        // The sink side takes `alpha`, and the source side takes `beta`.
        let compute_gain =
            |&node: &usize| compute_unary_gain(energy, self.get_unary_cost, node, alpha, beta);
        let mut excess = memory::collect(nodes.iter().map(compute_gain))?;
        let mut endpoints = Vec::new();
        let mut capacities = Vec::new();
        let max_degree = energy.network.max_degree();
        for (tail, &node) in nodes.iter().enumerate() {
            if tail.is_multiple_of(ITEMS_PER_CANCELLATION_CHECK) {
                control.check_cancellation()?;
            }
            memory::reserve(&mut endpoints, max_degree)?;
            memory::reserve(&mut capacities, max_degree)?;
            energy.network.for_each_neighbor(node, |neighbor, arc| {
                let compute_cost = |node_label, neighbor_label| {
                    energy.compute_arc_cost(arc, node_label, neighbor_label)
                };
                if !is_swappable(neighbor) {
                    let fixed_label = old_labels[neighbor];
                    excess[tail] +=
                        compute_cost(alpha, fixed_label) - compute_cost(beta, fixed_label);
                } else if arc.is_multiple_of(2) {
                    let costs = [
                        compute_cost(alpha, alpha),
                        compute_cost(beta, alpha),
                        compute_cost(alpha, beta),
                        compute_cost(beta, beta),
                    ];
                    let term = EdgeTerm::new(costs, C::ZERO);
                    let head = self.local_indices[neighbor];
                    excess[tail] -= term.unary_costs[0];
                    excess[head as usize] -= term.unary_costs[1];
                    endpoints.push([tail as u32, head]);
                    capacities.push(term.capacities);
                }
            });
        }

        let mut cut = ResidualGraph::new(nodes.len(), capacities)?;
        cut.excess = excess;
        // The network is a temporary, so it is freed before the changes are collected.
        cut.maximize_flow(
            &Network::from_edges(nodes.len(), endpoints)?,
            FlowHint::ShortPaths,
            control,
        )?;
        let get_new_label = |node: usize| {
            if !is_swappable(node) {
                return old_labels[node];
            }
            let is_source_side = cut.is_on_source_side(self.local_indices[node] as usize);
            if is_source_side { beta } else { alpha }
        };
        let changes = self.collect_improving_changes(
            old_labels,
            nodes.iter().copied(),
            get_new_label,
            control,
        )?;
        Ok(apply_changes(labels, &changes))
    }

    /// Returns `[node, new_label]` for each of `nodes` whose label changes, or an empty list if the
    /// changes do not decrease the energy.
    fn collect_improving_changes(
        &self,
        old_labels: &[u32],
        nodes: impl Iterator<Item = usize>,
        get_new_label: impl Fn(usize) -> u32,
        control: Control,
    ) -> Result<Vec<[u32; 2]>> {
        let energy = self.energy;
        let mut changes = Vec::new();
        for node in nodes.filter(|&node| get_new_label(node) != old_labels[node]) {
            if changes.len().is_multiple_of(ITEMS_PER_CANCELLATION_CHECK) {
                control.check_cancellation()?;
            }
            memory::reserve(&mut changes, 1)?;
            changes.push([node as u32, get_new_label(node)]);
        }
        // The minimal source side of an exact cut is empty unless it decreases the energy.
        if C::EXACT && !energy.uses_swap_moves {
            return Ok(changes);
        }
        let mut total_gain = C::ZERO.to_total();
        let mut absolute_cost_sum = 0.0;
        for (index, &[node, new_label]) in changes.iter().enumerate() {
            if index.is_multiple_of(ITEMS_PER_CANCELLATION_CHECK) {
                control.check_cancellation()?;
            }
            let node = node as usize;
            let old_label = old_labels[node];
            let mut gain =
                compute_unary_gain(energy, self.get_unary_cost, node, old_label, new_label);
            energy.network.for_each_neighbor(node, |neighbor, arc| {
                // Evaluates the changes as if they were applied sequentially.
                let neighbor_label =
                    if neighbor < node { get_new_label(neighbor) } else { old_labels[neighbor] };
                let old_cost = energy.compute_arc_cost(arc, old_label, neighbor_label);
                let new_cost = energy.compute_arc_cost(arc, new_label, neighbor_label);
                gain += old_cost - new_cost;
                absolute_cost_sum += old_cost.to_f64().abs() + new_cost.to_f64().abs();
            });
            total_gain = total_gain + gain.to_total();
        }
        // A later move could undo a gain within the rounding error, which would loop forever.
        let epsilon = if size_of::<C>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
        let rounding_error =
            C::from_f64(if C::EXACT { 0.0 } else { 2.0 * epsilon * absolute_cost_sum });
        Ok(if total_gain > rounding_error.to_total() { changes } else { Vec::new() })
    }
}

/// Returns the clamped decrease in the unary cost of `node` from `old_label` to `new_label`.
#[inline(always)]
fn compute_unary_gain<C: Capacity>(
    energy: &Expansion<C>,
    get_unary_cost: &impl Fn(usize, usize) -> C,
    node: usize,
    old_label: u32,
    new_label: u32,
) -> C {
    let old_cost = get_unary_cost(node, old_label as usize);
    let new_cost = get_unary_cost(node, new_label as usize);
    clamp_magnitude(old_cost.saturating_subtract(new_cost), energy.max_unary_gain)
}

/// Applies each `[node, new_label]` in `changes`. Returns whether there were any.
fn apply_changes(labels: &mut [u32], changes: &[[u32; 2]]) -> bool {
    for &[node, new_label] in changes {
        labels[node as usize] = new_label;
    }
    !changes.is_empty()
}

fn subtract_forward_residuals<C: Capacity>(
    flows: &mut [C],
    capacities: &[[C; 2]],
    control: Control,
) -> Result<()> {
    let tasks = flows.par_chunks_mut(ITEMS_PER_TASK).zip(capacities.par_chunks(ITEMS_PER_TASK));
    tasks.try_for_each(|(flows, capacities)| {
        for (flow, &[forward, _]) in flows.iter_mut().zip(capacities) {
            *flow -= forward;
        }
        control.check_cancellation()
    })
}

/// Calls `set_edge` with the index, endpoints, capacities and flow of each edge, and subtracts the
/// two unary costs that it returns from the excess of the endpoints.
fn set_edge_terms<C: Capacity>(
    network: &Network,
    capacities: &mut [[C; 2]],
    flows: &mut [C],
    excess: &mut [C],
    control: Control,
    set_edge: impl Fn(usize, [usize; 2], &mut [C; 2], &mut C) -> [C; 2] + Sync,
) -> Result<()> {
    match &network.layout {
        NetworkLayout::Grid { index_deltas, .. } => {
            set_grid_edge_terms(index_deltas, capacities, flows, excess, control, set_edge)
        }
        NetworkLayout::Graph(graph) => {
            let edges = graph.endpoints.iter().enumerate().filter(|(_, [tail, head])| tail != head);
            for (edge, endpoints) in edges {
                if edge.is_multiple_of(ITEMS_PER_CANCELLATION_CHECK) {
                    control.check_cancellation()?;
                }
                let [tail, head] = endpoints.map(|endpoint| endpoint as usize);
                let [tail_cost, head_cost] =
                    set_edge(edge, [tail, head], &mut capacities[edge], &mut flows[edge]);
                excess[tail] -= tail_cost;
                excess[head] -= head_cost;
            }
            Ok(())
        }
    }
}

/// Implements [`set_edge_terms`] for a grid, in parallel.
fn set_grid_edge_terms<C: Capacity>(
    index_deltas: &[isize],
    capacities: &mut [[C; 2]],
    flows: &mut [C],
    excess: &mut [C],
    control: Control,
    set_edge: impl Fn(usize, [usize; 2], &mut [C; 2], &mut C) -> [C; 2] + Sync,
) -> Result<()> {
    let node_count = excess.len();
    let edges_per_node = index_deltas.len().max(1);
    let nodes_per_task =
        index_deltas.iter().fold(ITEMS_PER_TASK, |max, delta| max.max(8 * delta.unsigned_abs()));
    let edges_per_task = nodes_per_task * edges_per_node;
    let edge_chunks =
        capacities.par_chunks_mut(edges_per_task).zip(flows.par_chunks_mut(edges_per_task));
    let tasks = excess.par_chunks_mut(nodes_per_task).zip(edge_chunks).enumerate();
    let task_results = tasks.map(|(task_index, (excess, (capacities, flows)))| {
        let first_node = task_index * nodes_per_task;
        // Costs of heads that belong to another task. They are subtracted after all tasks finish.
        let mut pending_costs = Vec::new();
        for (offset_index, &delta) in index_deltas.iter().enumerate() {
            control.check_cancellation()?;
            memory::reserve(&mut pending_costs, delta.unsigned_abs())?;
            let node_edges = capacities
                .chunks_exact_mut(edges_per_node)
                .zip(flows.chunks_exact_mut(edges_per_node));
            for (tail, (capacities, flows)) in (first_node..).zip(node_edges) {
                let head = tail.wrapping_add_signed(delta);
                if head < node_count {
                    let edge = tail * edges_per_node + offset_index;
                    let [tail_cost, head_cost] = set_edge(
                        edge,
                        [tail, head],
                        &mut capacities[offset_index],
                        &mut flows[offset_index],
                    );
                    excess[tail - first_node] -= tail_cost;
                    match excess.get_mut(head.wrapping_sub(first_node)) {
                        Some(head_excess) => *head_excess -= head_cost,
                        None => pending_costs.push((head, head_cost)),
                    }
                }
            }
        }
        Ok(pending_costs)
    });
    let pending_costs: Vec<_> = task_results.collect::<Result<_>>()?;
    for (node, cost) in pending_costs.into_iter().flatten() {
        excess[node] -= cost;
    }
    Ok(())
}
