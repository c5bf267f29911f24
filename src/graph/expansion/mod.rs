//! Multi-label energy minimization by α-expansion and α-β swap moves (Boykov, Veksler and Zabih,
//! PAMI 2001).

mod moves;

use rayon::prelude::*;

use self::moves::MoveSolver;
use super::max_flow::Capacity;
use super::max_flow::capacity::{compute_max_capacity, partial_max};
use super::network::{ITEMS_PER_TASK, Network, Run};
use crate::error::{require, require_indices_below, require_length};
use crate::{Control, Error, Result, memory};

/// The smoothness term of an energy: the edge `(p, q)` costs its weight times
/// `pairwise[label(p)][label(q)]`.
///
/// ```
/// use partita::graph::{Expansion, Network};
/// use partita::{Connectivity, Control, Grid};
///
/// let network = Network::grid(&Grid::new(&[1, 3])?, Connectivity::Face);
/// let potts = Expansion::potts(&network, 2, |_, weights| weights.fill(3), Control::NONE)?;
/// let unary = [[0, 9], [2, 0], [0, 9]];
/// let labels = potts.minimize(|node, label| unary[node][label], None, Control::NONE)?;
/// assert_eq!(labels, [0, 0, 0]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Expansion<C> {
    network: Network,
    edge_weights: Vec<C>,
    label_count: usize,
    pairwise_costs: Vec<C>,
    /// A unary cost difference of this size determines a node's move regardless of its neighbors.
    max_unary_gain: C,
    uses_swap_moves: bool,
    max_cycles: usize,
}

impl<C: Capacity> Expansion<C> {
    /// Creates a smoothness term. `pairwise` is a row-major `label_count` × `label_count` matrix,
    /// and `fill_edge_weights` writes the edge weights one run at a time. Minimization uses
    /// α-expansion moves if `pairwise` is a metric, and α-β swap moves otherwise.
    ///
    /// ```
    /// # use partita::{Control, graph::{Expansion, Network}};
    /// let chain = Network::from_edges(3, vec![[0, 1], [1, 2]])?;
    /// let linear = [0, 1, 2, 1, 0, 1, 2, 1, 0];
    /// let fill_edge_weights = |_, weights: &mut [i32]| weights.fill(2);
    /// let energy = Expansion::new(&chain, 3, &linear, fill_edge_weights, Control::NONE)?;
    /// let unary = [[0, 9, 9], [1, 0, 1], [9, 9, 0]];
    /// let labels = energy.minimize(|node, label| unary[node][label], None, Control::NONE)?;
    /// assert_eq!(labels, [0, 1, 2]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a weight is negative, a weight or cost is not finite or so large that sums would
    /// overflow, or `pairwise[a][a] + pairwise[b][b]` exceeds `pairwise[a][b] + pairwise[b][a]` for
    /// some labels `a` and `b`.
    pub fn new(
        network: &Network,
        label_count: usize,
        pairwise: &[C],
        fill_edge_weights: impl Fn(Run, &mut [C]) + Sync,
        control: Control,
    ) -> Result<Self> {
        require(label_count > 0, "label_count", label_count, "at least 1")?;
        require_length("pairwise", pairwise.len(), label_count.saturating_mul(label_count))?;
        let edge_weights = network
            .collect_edge_values(&|run, [weights]| fill_edge_weights(run, weights), control)?
            .into_flattened();
        let max_weight = find_max_magnitude("fill_edge_weights", &edge_weights, C::ZERO, control)?;
        let max_pairwise_cost = find_max_magnitude("pairwise", pairwise, -C::MAX, control)?;
        let max_degree = network.max_degree().max(1);
        let max_edge_cost = max_weight.max(1.0) * max_pairwise_cost;
        let cost_limit = compute_max_capacity::<C>(4 * max_degree);
        require(
            max_edge_cost <= cost_limit.to_f64(),
            "pairwise",
            max_edge_cost,
            format_args!("at most {cost_limit} when multiplied by the largest edge weight"),
        )?;
        Ok(Self {
            network: network.clone(),
            uses_swap_moves: requires_swap_moves(label_count, pairwise, control)?,
            edge_weights,
            label_count,
            pairwise_costs: memory::copy_slice(pairwise)?,
            max_unary_gain: C::from_f64(4.0 * max_degree as f64 * max_edge_cost + 1.0),
            max_cycles: usize::MAX,
        })
    }

    /// Creates a Potts model: each edge costs its weight if the labels of its endpoints differ.
    ///
    /// ```
    /// # use partita::{Control, graph::{Expansion, Network}};
    /// let chain = Network::from_edges(3, vec![[0, 1], [1, 2]])?;
    /// let energy = Expansion::potts(&chain, 2, |_, weights| weights.fill(0.5), Control::NONE)?;
    /// let unary = [[0.0, 9.0], [0.8, 0.0], [0.0, 9.0]];
    /// let labels = energy.minimize(|node, label| unary[node][label], None, Control::NONE)?;
    /// assert_eq!(labels, [0, 0, 0]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Self::new`].
    pub fn potts(
        network: &Network,
        label_count: usize,
        fill_edge_weights: impl Fn(Run, &mut [C]) + Sync,
        control: Control,
    ) -> Result<Self> {
        let mut pairwise =
            memory::allocate_filled(C::from_f64(1.0), label_count.saturating_mul(label_count))?;
        for diagonal_cost in pairwise.iter_mut().step_by(label_count.saturating_add(1)) {
            *diagonal_cost = C::ZERO;
        }
        Self::new(network, label_count, &pairwise, fill_edge_weights, control)
    }

    /// Limits minimization to `max_cycles` passes over all moves, even if the energy is still
    /// decreasing.
    ///
    /// ```
    /// # use partita::{Control, graph::{Expansion, Network}};
    /// let chain = Network::from_edges(3, vec![[0, 1], [1, 2]])?;
    /// let energy = Expansion::potts(&chain, 2, |_, weights| weights.fill(3), Control::NONE)?;
    /// let initial = Some(vec![0, 1, 0]);
    /// let labels = energy.with_max_cycles(0).minimize(|_, _| 0, initial, Control::NONE)?;
    /// assert_eq!(labels, [0, 1, 0]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    #[must_use]
    pub fn with_max_cycles(self, max_cycles: usize) -> Self {
        Self { max_cycles, ..self }
    }

    /// Returns a labeling that no single move improves.
    ///
    /// `get_unary_cost(node, label)` is the data term, and [`Capacity::HARD`] forbids a label. The
    /// search starts from `initial`, or by default from the minimum-cost label of each node. Pixels
    /// outside a grid's mask are nodes without edges.
    ///
    /// ```
    /// # use partita::{Control, graph::{Capacity, Expansion, Network}};
    /// let chain = Network::from_edges(3, vec![[0, 1], [1, 2]])?;
    /// let energy = Expansion::potts(&chain, 2, |_, weights| weights.fill(3), Control::NONE)?;
    /// let unary = [[i32::HARD, 0], [0, 1], [0, 1]];
    /// let labels = energy.minimize(|node, label| unary[node][label], None, Control::NONE)?;
    /// assert_eq!(labels, [1, 1, 1]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a cost is NaN, `initial` does not have one valid label per node, or the call is canceled.
    pub fn minimize(
        &self,
        get_unary_cost: impl Fn(usize, usize) -> C + Sync,
        initial: Option<Vec<u32>>,
        control: Control,
    ) -> Result<Vec<u32>> {
        let mut labels = self.initialize_labels(&get_unary_cost, initial, control)?;
        let label_count = self.label_count;
        let moves_per_cycle =
            if self.uses_swap_moves { label_count * (label_count - 1) / 2 } else { label_count };
        let mut solver = MoveSolver::new(self, &get_unary_cost)?;
        let mut label_pairs = (0..label_count as u32)
            .flat_map(|beta| (0..beta).map(move |alpha| [alpha, beta]))
            .cycle();
        let mut untried_moves = moves_per_cycle;
        for iteration in 0..self.max_cycles.saturating_mul(moves_per_cycle) {
            let cycle = iteration / moves_per_cycle;
            let move_index = iteration % moves_per_cycle;
            // The cycle count is unknown, so each cycle reports half of the remaining progress.
            let remaining_progress = 0.5f32.powi(cycle.min(30) as i32);
            let control = control
                .for_stage(1.0 - remaining_progress, 1.0 - remaining_progress / 2.0)
                .for_step(move_index, moves_per_cycle);
            let has_improved = if self.uses_swap_moves
                && let Some(label_pair) = label_pairs.next()
            {
                solver.apply_swap(&mut labels, label_pair, control)?
            } else {
                solver.apply_expansion(&mut labels, move_index as u32, control)?
            };
            untried_moves = if has_improved { moves_per_cycle - 1 } else { untried_moves - 1 };
            if untried_moves == 0 {
                break;
            }
        }
        Ok(labels)
    }

    /// Validates the unary costs. Returns `initial`, or the minimum-cost label of each node.
    fn initialize_labels(
        &self,
        get_unary_cost: &(impl Fn(usize, usize) -> C + Sync),
        initial: Option<Vec<u32>>,
        control: Control,
    ) -> Result<Vec<u32>> {
        let node_count = self.network.nodes();
        let label_count = self.label_count;
        if let Some(labels) = &initial {
            require_length("initial", labels.len(), node_count)?;
            require_indices_below("initial", labels, label_count)?;
        }
        let uses_argmin = initial.is_none();
        let mut labels = initial.map_or_else(|| memory::allocate_zeroed(node_count), Ok)?;
        labels.par_chunks_mut(ITEMS_PER_TASK).enumerate().try_for_each(
            |(task_index, labels)| {
                for (node, label) in (task_index * ITEMS_PER_TASK..).zip(labels) {
                    let mut has_nan = false;
                    let candidates = (0..label_count).map(|candidate| {
                        let cost = get_unary_cost(node, candidate);
                        has_nan |= cost.to_f64().is_nan();
                        (cost, candidate as u32)
                    });
                    let best =
                        candidates.reduce(|best, next| if next.0 < best.0 { next } else { best });
                    if has_nan {
                        return Err(Error::NotANumber { name: "get_unary_cost", index: node });
                    }
                    if uses_argmin && let Some((_, best_label)) = best {
                        *label = best_label;
                    }
                }
                control.check_cancellation()
            },
        )?;
        Ok(labels)
    }

    #[inline(always)]
    fn get_pairwise_cost(&self, tail_label: u32, head_label: u32) -> C {
        self.pairwise_costs[tail_label as usize * self.label_count + head_label as usize]
    }

    /// Returns the cost of the edge of `arc`, which points from a node with `node_label` to a node
    /// with `neighbor_label`.
    #[inline(always)]
    fn compute_arc_cost(&self, arc: usize, node_label: u32, neighbor_label: u32) -> C {
        let (tail_label, head_label) = if arc.is_multiple_of(2) {
            (node_label, neighbor_label)
        } else {
            (neighbor_label, node_label)
        };
        self.edge_weights[arc / 2] * self.get_pairwise_cost(tail_label, head_label)
    }
}

/// Returns the largest magnitude in `values`, after checking that each is finite and at least
/// `min_value`.
fn find_max_magnitude<C: Capacity>(
    name: &'static str,
    values: &[C],
    min_value: C,
    control: Control,
) -> Result<f64> {
    let expected =
        if min_value == C::ZERO { "a finite number of at least 0" } else { "a finite number" };
    let mut max_magnitude = 0.0;
    for chunk in values.chunks(ITEMS_PER_TASK) {
        control.check_cancellation()?;
        for &value in chunk {
            let is_valid = value >= min_value && value <= C::MAX;
            if !is_valid {
                return Err(Error::invalid_argument(name, value, expected));
            }
            max_magnitude = partial_max(max_magnitude, value.to_f64().abs());
        }
    }
    Ok(max_magnitude)
}

/// Returns whether some expansion move is not submodular. Fails if some swap move is not.
fn requires_swap_moves<C: Capacity>(
    label_count: usize,
    pairwise: &[C],
    control: Control,
) -> Result<bool> {
    // Floating-point metrics can violate the triangle inequality by a rounding error.
    let tolerance = C::from_f64(if C::EXACT { 0.0 } else { 1e-6 });
    let is_greater = |left: C, right: C| left - right > tolerance * partial_max(left, -left);
    let get_row = |label: usize| &pairwise[label * label_count..][..label_count];
    let mut is_metric = true;
    for label in 0..label_count {
        for alpha in 0..label_count {
            control.check_cancellation()?;
            let label_row = get_row(label);
            let alpha_row = get_row(alpha);
            let cost_to_alpha = label_row[alpha];
            let alpha_self_cost = alpha_row[alpha];
            if is_greater(label_row[label] + alpha_self_cost, cost_to_alpha + alpha_row[label]) {
                let actual = format_args!(
                    "a lower cost between labels {label} and {alpha} than within them"
                );
                return Err(Error::invalid_argument(
                    "pairwise",
                    actual,
                    "a cost that favors equal labels",
                ));
            }
            if is_metric {
                // The triangle inequality through `alpha`. A fold without early exit vectorizes.
                let cost_pairs = label_row.iter().zip(alpha_row);
                let is_violated = cost_pairs.fold(false, |any, (&direct, &from_alpha)| {
                    any | is_greater(direct + alpha_self_cost, cost_to_alpha + from_alpha)
                });
                is_metric = !is_violated;
            }
        }
    }
    Ok(!is_metric)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::{Connectivity, Grid, Monitor};

    #[test]
    fn cancels_during_move_setup() -> Result<()> {
        let network = Network::grid(&Grid::new(&[16, ITEMS_PER_TASK])?, Connectivity::Face);
        let energy = Expansion::potts(&network, 2, |_, weights| weights.fill(1), Control::NONE)?;
        let monitor = Monitor::default();
        let call_count = AtomicUsize::new(0);
        // Initialization reads both costs of every node, and so does each move.
        let calls_per_pass = 2 * network.nodes();
        let get_unary_cost = |_, _| {
            if call_count.fetch_add(1, Relaxed) == calls_per_pass {
                monitor.cancel();
            }
            0
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        let result = pool.install(|| energy.minimize(get_unary_cost, None, monitor.control()));
        assert_eq!(result, Err(Error::Cancelled));
        assert_eq!(call_count.into_inner(), calls_per_pass + 2 * ITEMS_PER_TASK);
        Ok(())
    }
}
