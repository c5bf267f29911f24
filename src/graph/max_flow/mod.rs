//! Maximum flow and minimum s-t cut, with dynamic updates of the terminal capacities.

pub(crate) mod capacity;
mod ibfs;
mod pseudoflow;
#[cfg(feature = "python")]
mod quantized;
mod queues;
mod residual;
mod subgraph;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rayon::prelude::*;

pub use self::capacity::Capacity;
use self::capacity::{clamp_magnitude, compute_max_capacity, partial_max};
pub(super) use self::residual::{FlowHint, ResidualGraph};
use super::network::{ITEMS_PER_TASK, Network, Run};
use crate::error::require;
use crate::{Control, Error, Result, memory};

/// A minimum-cut problem that keeps its flow, so that it is solved again quickly after terminal
/// weights change.
///
/// Each node has one *terminal weight*: the capacity of its arc from the source minus that of its
/// arc to the sink. [`Capacity::HARD`] and its negation define seeds. Floating-point edge
/// capacities may also be infinite.
///
/// ```
/// use partita::graph::{MaxFlow, Network, Run};
/// use partita::{Connectivity, Control, Grid};
///
/// let network = Network::grid(&Grid::new(&[1, 4])?, Connectivity::Face);
/// let capacities = [5, 1, 5];
/// let fill = |run: Run, values: &mut [i32]| values.copy_from_slice(&capacities[run.range]);
/// let mut cut = MaxFlow::new(&network, fill, Control::NONE)?;
/// cut.set_terminal(0, 9)?;
/// cut.set_terminal(3, -9)?;
/// cut.solve(Control::NONE)?;
/// assert_eq!(cut.flow(), 1);
/// assert_eq!(cut.source_side()?, [true, true, false, false]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct MaxFlow<C> {
    network: Network,
    residual: ResidualGraph<C>,
    /// The terminal weights in effect. Large weights are clamped to a value with the same cut.
    applied_weights: Vec<C>,
    /// The terminal weights that the caller set. Stored only if some edge capacity is infinite.
    requested_weights: Option<Vec<C>>,
    /// The nodes whose weight has changed since the last search, or `None` to rebuild the forest.
    changed_nodes: Option<Vec<u32>>,
}

impl<C: Capacity> MaxFlow<C> {
    /// Creates a problem with undirected edges. `fill_capacities` writes the capacities one run at
    /// a time, in parallel. All terminal weights are initially zero.
    ///
    /// ```
    /// # use partita::{Control, graph::{MaxFlow, Network}};
    /// let chain = Network::from_edges(3, vec![[0, 1], [1, 2]])?;
    /// let mut cut = MaxFlow::new(&chain, |_, capacities| capacities.fill(1.5), Control::NONE)?;
    /// cut.set_terminals(|nodes, weights| weights.copy_from_slice(&[9.0, 0.0, -9.0][nodes]))?;
    /// cut.solve(Control::NONE)?;
    /// assert_eq!(cut.flow(), 1.5);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a capacity is negative or NaN, or is finite and greater than the maximum value of `C`
    /// divided by eight times the maximum node degree.
    pub fn new(
        network: &Network,
        fill_capacities: impl Fn(Run, &mut [C]) + Sync,
        control: Control,
    ) -> Result<Self> {
        let fill_both_directions = |run, forward: &mut [C], backward: &mut [C]| {
            fill_capacities(run, forward);
            backward.copy_from_slice(forward);
        };
        Self::directed(network, fill_both_directions, control)
    }

    /// Creates a problem with directed edges. This is like [`Self::new`], but `fill_capacities`
    /// writes the forward and the backward capacities of each run.
    ///
    /// ```
    /// # use partita::{Control, graph::{MaxFlow, Network}};
    /// let chain = Network::from_edges(3, vec![[0, 1], [1, 2]])?;
    /// let fill = |_, forward: &mut [i32], backward: &mut [i32]| {
    ///     forward.fill(4);
    ///     backward.fill(1);
    /// };
    /// let mut cut = MaxFlow::directed(&chain, fill, Control::NONE)?;
    /// cut.set_terminals(|nodes, weights| weights.copy_from_slice(&[-9, 0, 9][nodes]))?;
    /// cut.solve(Control::NONE)?;
    /// assert_eq!(cut.flow(), 1);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Self::new`].
    pub fn directed(
        network: &Network,
        fill_capacities: impl Fn(Run, &mut [C], &mut [C]) + Sync,
        control: Control,
    ) -> Result<Self> {
        let capacities = network.collect_edge_values(
            &|run, [forward, backward]| fill_capacities(run, forward, backward),
            control,
        )?;
        let has_infinite_edges =
            validate_capacities(capacities.as_flattened(), network.max_degree())?;
        let node_count = network.nodes();
        Ok(Self {
            network: network.clone(),
            requested_weights: has_infinite_edges
                .then(|| memory::allocate_zeroed(node_count))
                .transpose()?,
            residual: ResidualGraph::new(node_count, capacities)?,
            applied_weights: memory::allocate_zeroed(node_count)?,
            changed_nodes: None,
        })
    }

    /// Sets the terminal weight of `node`. The next search starts from the changed nodes, and is
    /// fast if the cut changes little. Pixels outside a grid's mask keep a weight of zero.
    ///
    /// ```
    /// # use partita::{Control, graph::{MaxFlow, Network, Run}};
    /// # let chain = Network::from_edges(3, vec![[0, 1], [1, 2]])?;
    /// # let fill = |run: Run, values: &mut [i32]| values.copy_from_slice(&[5, 2][run.range]);
    /// # let mut cut = MaxFlow::new(&chain, fill, Control::NONE)?;
    /// # cut.set_terminals(|nodes, weights| weights.copy_from_slice(&[9, 0, -9][nodes]))?;
    /// # cut.solve(Control::NONE)?;
    /// // `cut` is a solved chain of three nodes from source to sink, with capacities 5 and 2.
    /// cut.set_terminal(1, -9)?;
    /// cut.solve(Control::NONE)?;
    /// assert_eq!(cut.flow(), 5);
    /// assert_eq!(cut.source_side()?, [true, false, false]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `node` is out of bounds or `weight` is NaN.
    pub fn set_terminal(&mut self, node: usize, weight: C) -> Result<()> {
        let node_count = self.network.nodes();
        require(node < node_count, "node", node, format_args!("less than {node_count}"))?;
        validate_terminal_weights("weight", &[weight], node)?;
        if self.network.mask().is_some_and(|mask| !mask[node]) {
            return Ok(());
        }
        if let Some(requested_weights) = &mut self.requested_weights {
            requested_weights[node] = weight;
            return Ok(());
        }
        let weight = clamp_terminal_weight(&self.network, &self.residual.capacities, node, weight);
        self.apply_weight(node, weight);
        Ok(())
    }

    /// Applies a clamped terminal weight, and records `node` as changed.
    fn apply_weight(&mut self, node: usize, weight: C) {
        if weight == self.applied_weights[node] {
            return;
        }
        replace_weight(&mut self.applied_weights[node], &mut self.residual.excess[node], weight);
        // With more changes than this, building a new forest in parallel is faster.
        let max_changed_nodes = self.applied_weights.len() / 8 + 16;
        if let Some(changed_nodes) = &mut self.changed_nodes
            && changed_nodes.len() < max_changed_nodes
            && memory::reserve(changed_nodes, 1).is_ok()
        {
            changed_nodes.push(node as u32);
        } else {
            self.changed_nodes = None;
        }
    }

    /// Sets all terminal weights and keeps the current flow. `fill_terminal_weights` writes the
    /// weights of one range of nodes at a time, in parallel.
    ///
    /// ```
    /// # use partita::{Control, graph::{MaxFlow, Network, Run}};
    /// # let chain = Network::from_edges(3, vec![[0, 1], [1, 2]])?;
    /// # let fill = |run: Run, values: &mut [i32]| values.copy_from_slice(&[5, 2][run.range]);
    /// # let mut cut = MaxFlow::new(&chain, fill, Control::NONE)?;
    /// // `cut` is a chain of three nodes, with capacities 5 and 2.
    /// cut.set_terminals(|nodes, weights| weights.copy_from_slice(&[1, 0, -9][nodes]))?;
    /// cut.solve(Control::NONE)?;
    /// assert_eq!(cut.flow(), 1);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a weight is NaN. Some of the other weights may have been set in that case.
    pub fn set_terminals(
        &mut self,
        fill_terminal_weights: impl Fn(Range<usize>, &mut [C]) + Sync,
    ) -> Result<()> {
        self.changed_nodes = None;
        let network = &self.network;
        let capacities = &self.residual.capacities;
        let is_deferred = self.requested_weights.is_some();
        let stored_weights = self.requested_weights.as_mut().unwrap_or(&mut self.applied_weights);
        let excess_chunks = self.residual.excess.par_chunks_mut(ITEMS_PER_TASK);
        let tasks = stored_weights.par_chunks_mut(ITEMS_PER_TASK).zip(excess_chunks);
        tasks.enumerate().try_for_each(|(task_index, (stored_weights, excess))| {
            let first_node = task_index * ITEMS_PER_TASK;
            let nodes = first_node..first_node + stored_weights.len();
            let mut weights = vec![C::ZERO; stored_weights.len()];
            fill_terminal_weights(nodes.clone(), &mut weights);
            if let Some(mask) = network.mask() {
                for (weight, &is_valid) in weights.iter_mut().zip(&mask[nodes.clone()]) {
                    *weight = if is_valid { *weight } else { C::ZERO };
                }
            }
            validate_terminal_weights("fill_terminal_weights", &weights, first_node)?;
            if is_deferred {
                stored_weights.copy_from_slice(&weights);
                return Ok(());
            }
            let updates = nodes.zip(weights).zip(stored_weights).zip(excess);
            for (((node, weight), stored_weight), excess) in updates {
                let weight = clamp_terminal_weight(network, capacities, node, weight);
                replace_weight(stored_weight, excess, weight);
            }
            Ok(())
        })
    }

    /// Computes a maximum flow, starting from the current flow.
    ///
    /// ```
    /// # use partita::{Control, graph::{MaxFlow, Network, Run}};
    /// # let chain = Network::from_edges(3, vec![[0, 1], [1, 2]])?;
    /// # let fill = |run: Run, values: &mut [i32]| values.copy_from_slice(&[5, 2][run.range]);
    /// # let mut cut = MaxFlow::new(&chain, fill, Control::NONE)?;
    /// // `cut` is a chain of three nodes, with capacities 5 and 2.
    /// cut.set_terminal(0, 9)?;
    /// cut.set_terminal(1, -9)?;
    /// cut.solve(Control::NONE)?;
    /// assert_eq!(cut.flow(), 5);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a path of infinite capacity connects the source to the sink, or the call is canceled.
    /// It can be called again after either error.
    pub fn solve(&mut self, control: Control) -> Result<()> {
        self.apply_requested_weights()?;
        let changed_nodes = self.changed_nodes.take();
        let hint = match &changed_nodes {
            Some(nodes) => FlowHint::ChangedNodes(nodes),
            None if !self.network.is_elongated() && self.has_sparse_terminals() => {
                FlowHint::LongPaths
            }
            None => FlowHint::ShortPaths,
        };
        self.residual.maximize_flow(&self.network, hint, control)?;
        self.changed_nodes = Some(Vec::new());
        Ok(())
    }

    /// Returns whether, in a sample of the unmasked nodes, most have a terminal weight of zero and
    /// few have a weight of opposite sign to that of the next node.
    fn has_sparse_terminals(&self) -> bool {
        // A prime stride is unlikely to align with the columns.
        const SAMPLE_STRIDE: usize = 37;
        let mut sample_count = 0;
        let mut zero_count = 0;
        let mut sign_change_count = 0;
        let mask = self.network.mask();
        let weight_pairs = self.applied_weights.array_windows().enumerate();
        for (node, &[weight, next_weight]) in weight_pairs.step_by(SAMPLE_STRIDE) {
            if mask.is_none_or(|mask| mask[node]) {
                sample_count += 1;
                if weight == C::ZERO {
                    zero_count += 1;
                }
                if weight.to_f64() * next_weight.to_f64() < 0.0 {
                    sign_change_count += 1;
                }
            }
        }
        2 * zero_count > sample_count && 1000 * sign_change_count < sample_count
    }

    /// Applies the deferred terminal weights of a network with infinite edges. A seed constrains
    /// every node that it reaches through infinite arcs. The weight of each such node then only
    /// needs to exceed the capacity of its finite arcs.
    fn apply_requested_weights(&mut self) -> Result<()> {
        let Some(requested_weights) = &self.requested_weights else { return Ok(()) };
        let mut weights = memory::copy_slice(requested_weights)?;
        self.propagate_hard_constraints(&mut weights)?;
        for (node, weight) in weights.into_iter().enumerate() {
            let weight = if is_infinite(weight) {
                self.clamp_infinite_weight(node, weight)
            } else {
                clamp_terminal_weight(&self.network, &self.residual.capacities, node, weight)
            };
            self.apply_weight(node, weight);
        }
        Ok(())
    }

    /// Copies each infinite entry of `weights` to all nodes that it reaches through infinite arcs.
    fn propagate_hard_constraints(&self, weights: &mut [C]) -> Result<()> {
        let arc_capacities = self.residual.capacities.as_flattened();
        let mut stack = memory::with_capacity(weights.len())?;
        stack.extend((0..weights.len()).filter(|&node| is_infinite(weights[node])));
        let mut conflicting_node = None;
        while let Some(node) = stack.pop() {
            let weight = weights[node];
            self.network.for_each_neighbor(node, |neighbor, arc| {
                // A sink constraint propagates against the direction of the arcs.
                let constraining_arc = if weight < C::ZERO { arc ^ 1 } else { arc };
                if is_infinite(arc_capacities[constraining_arc]) {
                    let old_weight = std::mem::replace(&mut weights[neighbor], weight);
                    if old_weight == -weight {
                        conflicting_node = Some(neighbor);
                    } else if old_weight != weight {
                        stack.push(neighbor);
                    }
                }
            });
            if let Some(node) = conflicting_node {
                let actual = format_args!("one through node {node}: the hard constraints conflict");
                let expected = "free of source-to-sink paths of infinite capacity";
                return Err(Error::invalid_argument("network", actual, expected));
            }
        }
        Ok(())
    }

    /// Returns a finite terminal weight that constrains `node` as the infinite `weight` does.
    fn clamp_infinite_weight(&self, node: usize, weight: C) -> C {
        let arc_capacities = self.residual.capacities.as_flattened();
        let mut finite_capacity = C::ZERO;
        self.network.for_each_neighbor(node, |_, arc| {
            for capacity in [arc_capacities[arc], arc_capacities[arc ^ 1]] {
                if !is_infinite(capacity) {
                    finite_capacity += capacity;
                }
            }
        });
        let outflow = self.compute_net_outflow(node);
        let outflow_magnitude = partial_max(outflow, -outflow);
        let max_magnitude = compute_dominant_weight(finite_capacity + outflow_magnitude);
        outflow + clamp_magnitude(weight, max_magnitude)
    }

    /// Returns the net flow from `node` to its neighbors.
    #[inline(always)]
    fn compute_net_outflow(&self, node: usize) -> C {
        self.applied_weights[node] - self.residual.excess[node]
    }

    /// Returns the entry of [`Self::source_side`] for `node`.
    #[inline]
    pub(crate) fn is_on_source_side(&self, node: usize) -> bool {
        self.residual.is_on_source_side(node)
    }

    /// Returns whether each node is reachable from the source in the residual graph of the last
    /// [`Self::solve`]. These nodes are the minimal source side of a minimum cut, so ties are
    /// resolved in favor of the sink.
    ///
    /// ```
    /// # use partita::{Control, graph::{MaxFlow, Network, Run}};
    /// # let chain = Network::from_edges(3, vec![[0, 1], [1, 2]])?;
    /// # let fill = |run: Run, values: &mut [i32]| values.copy_from_slice(&[5, 2][run.range]);
    /// # let mut cut = MaxFlow::new(&chain, fill, Control::NONE)?;
    /// # cut.set_terminals(|nodes, weights| weights.copy_from_slice(&[9, 0, -9][nodes]))?;
    /// # cut.solve(Control::NONE)?;
    /// // `cut` is a solved chain of three nodes from source to sink, with capacities 5 and 2.
    /// assert_eq!(cut.source_side()?, [true, true, false]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an allocation fails.
    pub fn source_side(&self) -> Result<Vec<bool>> {
        self.residual.collect_source_side()
    }

    /// Returns the flow value after [`Self::solve`]. It excludes the flow from the source through a
    /// single node to the sink, which terminal weights do not represent.
    ///
    /// ```
    /// # use partita::{Control, graph::{MaxFlow, Network, Run}};
    /// # let chain = Network::from_edges(3, vec![[0, 1], [1, 2]])?;
    /// # let fill = |run: Run, values: &mut [i32]| values.copy_from_slice(&[5, 2][run.range]);
    /// # let mut cut = MaxFlow::new(&chain, fill, Control::NONE)?;
    /// # cut.set_terminals(|nodes, weights| weights.copy_from_slice(&[9, 0, -9][nodes]))?;
    /// # cut.solve(Control::NONE)?;
    /// // `cut` is a solved chain of three nodes from source to sink, with capacities 5 and 2.
    /// assert_eq!(cut.flow(), 2);
    /// # Ok::<(), partita::Error>(())
    /// ```
    #[must_use]
    pub fn flow(&self) -> C::Total {
        let weights = self.requested_weights.as_ref().unwrap_or(&self.applied_weights);
        let compute_cut_contribution = |node: usize| {
            if self.is_on_source_side(node) {
                let sink_capacity = partial_max(-weights[node], C::ZERO);
                (self.compute_net_outflow(node) + sink_capacity).to_total()
            } else {
                let source_capacity = partial_max(weights[node], C::ZERO);
                source_capacity.to_total()
            }
        };
        (0..weights.len()).map(compute_cut_contribution).sum()
    }
}

fn is_infinite<C: Capacity>(value: C) -> bool {
    value > C::MAX || value < -C::MAX
}

/// Checks that each capacity is in range or is positive infinity. Returns whether any is infinite.
fn validate_capacities<C: Capacity>(capacities: &[C], max_degree: usize) -> Result<bool> {
    let max_capacity = compute_max_capacity::<C>(max_degree);
    let is_in_range = |capacity: C| (capacity >= C::ZERO) & (capacity <= max_capacity);
    // A fold without early exit vectorizes.
    let is_chunk_in_range =
        |chunk: &[C]| chunk.iter().fold(true, |all, &capacity| all & is_in_range(capacity));
    if capacities.par_chunks(16 * ITEMS_PER_TASK).all(is_chunk_in_range) {
        return Ok(false);
    }
    let is_valid = |capacity: C| is_in_range(capacity) || capacity > C::MAX;
    if let Some(invalid) = capacities.iter().find(|&&capacity| !is_valid(capacity)) {
        let expected = format_args!("between 0 and {:.3e}", max_capacity.to_f64());
        return Err(Error::invalid_argument("fill_capacities", invalid, expected));
    }
    Ok(true)
}

/// Fails if any of `weights`, which are those of the nodes from `first_node`, is NaN.
fn validate_terminal_weights<C: Capacity>(
    name: &'static str,
    weights: &[C],
    first_node: usize,
) -> Result<()> {
    // Only NaN fails the comparison. A fold without early exit vectorizes.
    let is_number = |&weight: &C| weight <= C::HARD;
    let has_no_nan = weights.iter().fold(true, |all, weight| all & is_number(weight));
    if !has_no_nan && let Some(offset) = weights.iter().position(|weight| !is_number(weight)) {
        return Err(Error::NotANumber { name, index: first_node + offset });
    }
    Ok(())
}

/// Replaces `stored_weight` with `new_weight`, and adds the difference to `excess`.
#[inline(always)]
fn replace_weight<C: Capacity>(stored_weight: &mut C, excess: &mut C, new_weight: C) {
    if new_weight != *stored_weight {
        *excess = (*excess - *stored_weight) + new_weight;
        *stored_weight = new_weight;
    }
}

/// Clamps the terminal weight of `node`. All weights above the total capacity of its edges give the
/// same cut and flow. A small one prevents integer overflow, and preserves the floating-point
/// precision that is needed to change the weight again.
#[inline(always)]
fn clamp_terminal_weight<C: Capacity>(
    network: &Network,
    capacities: &[[C; 2]],
    node: usize,
    weight: C,
) -> C {
    if C::EXACT || weight == C::ZERO {
        return clamp_magnitude(weight, C::MAX / C::from_f64(2.0));
    }
    let mut incident_capacity = C::ZERO;
    network.for_each_neighbor(node, |_, arc| {
        let [forward, backward] = capacities[arc / 2];
        incident_capacity += forward + backward;
    });
    clamp_magnitude(weight, compute_dominant_weight(incident_capacity))
}

/// Returns a terminal weight that is strictly greater than `incident_capacity`.
fn compute_dominant_weight<C: Capacity>(incident_capacity: C) -> C {
    if incident_capacity > C::ZERO {
        incident_capacity + incident_capacity
    } else {
        C::from_f64(1.0)
    }
}
