//! Repeated minimization of a Potts energy with fixed edge weights and changing data costs.

use super::{NO_SEED, ResolutionLevel};
use crate::graph::{Capacity, Expansion, MaxFlow, Network, Run};
use crate::{Control, Result, memory};

/// The fixed-point scale of the integer costs.
pub(super) const COST_UNITS_PER_NAT: f32 = 256.0;

#[derive(Debug, Clone)]
pub(crate) enum PottsSolver {
    /// An exact minimum cut, warm-started from the previous flow. Ties go to label 0.
    Binary { max_flow: MaxFlow<i32>, node_count: usize },
    /// Alpha-expansion.
    MultiLabel(Expansion<i32>),
}

impl PottsSolver {
    pub(super) fn new(
        network: &Network,
        label_count: usize,
        fill_weights: &(dyn Fn(Run, &mut [i32]) + Sync),
        control: Control,
    ) -> Result<Self> {
        if label_count == 2 {
            let max_flow = MaxFlow::new(network, fill_weights, control)?;
            Ok(Self::Binary { max_flow, node_count: network.nodes() })
        } else {
            Expansion::potts(network, label_count, fill_weights, control).map(Self::MultiLabel)
        }
    }

    /// Builds a solver on the grid of `level`. A unit of boundary between equal pixels costs
    /// `smoothness` nats.
    pub(crate) fn from_level(
        level: &ResolutionLevel,
        label_count: usize,
        smoothness: f32,
        control: Control,
    ) -> Result<Self> {
        let weight_scale = compute_weight_scale(smoothness);
        let fill_weights =
            |run, weights: &mut [i32]| level.fill_edge_weights(run, weight_scale, weights);
        Self::new(&level.build_network(), label_count, &fill_weights, control)
    }

    /// Minimizes the energy with `seeds` as hard constraints, and returns each node's label.
    ///
    /// `data_costs` holds a plane in nats for each label. Either slice may be empty.
    pub(crate) fn solve(
        &mut self,
        data_costs: &[Vec<f32>],
        seeds: &[u32],
        control: Control,
    ) -> Result<Vec<u32>> {
        let compute_unary = |node: usize, label: usize| match *seeds.get(node).unwrap_or(&NO_SEED) {
            NO_SEED => {
                data_costs.get(label).map_or(0, |costs| (costs[node] * COST_UNITS_PER_NAT) as i32)
            }
            seed if seed as usize == label => 0,
            _ => i32::HARD,
        };
        match self {
            Self::MultiLabel(expansion) => expansion.minimize(compute_unary, None, control),
            Self::Binary { max_flow, node_count } => {
                for node in 0..*node_count {
                    max_flow.set_terminal(node, compute_unary(node, 0) - compute_unary(node, 1))?;
                }
                max_flow.solve(control)?;
                memory::collect(
                    (0..*node_count).map(|node| max_flow.is_on_source_side(node).into()),
                )
            }
        }
    }
}

/// Returns the factor that converts edge weights to integer costs. Its upper limit keeps sums of
/// weights within 32 bits.
pub(super) fn compute_weight_scale(smoothness: f32) -> f32 {
    (smoothness * COST_UNITS_PER_NAT).min(2e6)
}
