//! The residual graph, and the scheduling of the max-flow algorithms across blocks and threads.

use rayon::prelude::*;

use super::capacity::Capacity;
use super::ibfs::Ibfs;
use super::pseudoflow::run_pseudoflow;
use super::subgraph::{NO_TREE, ResidualSubgraph, TreeNode};
use crate::control::ProgressCounter;
use crate::graph::network::{ITEMS_PER_TASK, Network, NetworkLayout};
use crate::graph::topology::{GridTopology, Topology};
use crate::{Control, Result, memory};

/// Grids are bisected until a block has at most this many pixels, and so fits in the cache.
const MAX_BLOCK_PIXELS: usize = 1 << 15;
/// The minimum ratio of the size of a block to the size of its boundary layer.
const MIN_BLOCK_TO_BOUNDARY_RATIO: usize = 8;

/// IBFS hands over to pseudoflow after this many visits per node.
const IBFS_VISITS_PER_NODE: usize = 10;

/// The visit budget of pseudoflow, as a multiple of that of IBFS. It is finite because pseudoflow
/// takes quadratic time on chains, where IBFS does not.
const PSEUDOFLOW_BUDGET_FACTOR: usize = 24;

/// Prior knowledge about the flow that remains to be found.
#[derive(Clone, Copy)]
pub(crate) enum FlowHint<'a> {
    /// Most augmenting paths are probably short.
    ShortPaths,
    /// The augmenting paths connect distant seeds.
    LongPaths,
    /// The forest is that of a completed search, and only the excess of these nodes has changed.
    ChangedNodes(&'a [u32]),
}

/// The residual capacities, and the forest of the last search.
#[derive(Debug, Clone)]
pub(crate) struct ResidualGraph<C> {
    /// The residual terminal capacity: from the source if positive, and to the sink if negative.
    pub excess: Vec<C>,
    /// The forward and backward residual capacity of each edge.
    pub capacities: Vec<[C; 2]>,
    forest: Vec<TreeNode>,
}

impl<C: Capacity> ResidualGraph<C> {
    pub(crate) fn new(node_count: usize, capacities: Vec<[C; 2]>) -> Result<Self> {
        let excess = memory::allocate_zeroed(node_count)?;
        let forest = memory::allocate_zeroed(node_count)?;
        Ok(Self { excess, capacities, forest })
    }

    #[inline(always)]
    pub(crate) fn is_on_source_side(&self, node: usize) -> bool {
        self.forest[node].label != NO_TREE
    }

    pub(crate) fn collect_source_side(&self) -> Result<Vec<bool>> {
        const NODES_PER_TASK: usize = 16 * ITEMS_PER_TASK;
        let mut mask = memory::allocate_zeroed(self.forest.len())?;
        let tasks = mask.par_chunks_mut(NODES_PER_TASK).zip(self.forest.par_chunks(NODES_PER_TASK));
        tasks.for_each(|(mask, tree_nodes)| {
            for (is_source_side, tree_node) in mask.iter_mut().zip(tree_nodes) {
                *is_source_side = tree_node.label != NO_TREE;
            }
        });
        Ok(mask)
    }

    /// Augments the current flow to a maximum flow.
    pub(crate) fn maximize_flow(
        &mut self,
        network: &Network,
        hint: FlowHint,
        control: Control,
    ) -> Result<()> {
        let graph = ResidualSubgraph {
            forest: &mut self.forest,
            excess: &mut self.excess,
            residual: self.capacities.as_flattened_mut(),
        };
        let progress = control.create_counter(2 * network.nodes());
        let scheduler = FlowScheduler { hint, control, progress };
        match &network.layout {
            NetworkLayout::Graph(adjacency) => scheduler.solve_block(&**adjacency, graph),
            // With the offset count known at compile time, the loops over neighbors unroll.
            NetworkLayout::Grid { index_deltas, .. } => {
                if let Some(&deltas) = index_deltas.as_array::<2>() {
                    scheduler.solve_grid(&GridTopology { index_deltas: deltas }, graph)
                } else if let Some(&deltas) = index_deltas.as_array::<3>() {
                    scheduler.solve_grid(&GridTopology { index_deltas: deltas }, graph)
                } else if let Some(&deltas) = index_deltas.as_array::<4>() {
                    scheduler.solve_grid(&GridTopology { index_deltas: deltas }, graph)
                } else {
                    scheduler.solve_grid(&GridTopology { index_deltas }, graph)
                }
            }
        }
    }
}

struct FlowScheduler<'a> {
    hint: FlowHint<'a>,
    control: Control<'a>,
    progress: ProgressCounter<'a>,
}

impl FlowScheduler<'_> {
    /// Computes a maximum flow in `graph` on the current thread.
    fn solve_block<C: Capacity, T: Topology>(
        &self,
        topology: &T,
        graph: ResidualSubgraph<C>,
    ) -> Result<()> {
        let node_count = graph.forest.len();
        self.alternate_algorithms(topology, graph, |ibfs| match self.hint {
            FlowHint::ShortPaths => {
                ibfs.sweep_excess(self.control)?;
                ibfs.initialize_forest(self.control)?;
                Ok(true)
            }
            FlowHint::LongPaths => Ok(false),
            FlowHint::ChangedNodes(nodes) => {
                nodes.iter().try_for_each(|&node| ibfs.handle_excess_change(node as usize))?;
                Ok(true)
            }
        })?;
        self.progress.add(node_count)
    }

    /// Runs IBFS with a small visit budget if `prepare_ibfs` returns true. Then alternates between
    /// pseudoflow and a new IBFS, with growing budgets. IBFS always runs last, because its forest
    /// defines the source side.
    fn alternate_algorithms<C: Capacity, T: Topology>(
        &self,
        topology: &T,
        mut graph: ResidualSubgraph<C>,
        prepare_ibfs: impl FnOnce(&mut Ibfs<C, T>) -> Result<bool>,
    ) -> Result<()> {
        let mut max_visits = IBFS_VISITS_PER_NODE * graph.forest.len();
        let mut ibfs = Ibfs::new(topology, graph.reborrow());
        if prepare_ibfs(&mut ibfs)? && ibfs.run(max_visits, self.control)? {
            return Ok(());
        }
        drop(ibfs);
        loop {
            // Pseudoflow stores arc indices in 32 bits.
            if graph.residual.len() < u32::MAX as usize {
                let pseudoflow_visits = max_visits.saturating_mul(PSEUDOFLOW_BUDGET_FACTOR);
                run_pseudoflow(topology, graph.reborrow(), pseudoflow_visits, self.control)?;
            }
            max_visits = max_visits.saturating_mul(4);
            let mut ibfs = Ibfs::new(topology, graph.reborrow());
            ibfs.initialize_forest(self.control)?;
            if ibfs.run(max_visits, self.control)? {
                return Ok(());
            }
        }
    }

    /// Solves the two halves of a grid in parallel, and then merges their forests (Liu and Sun,
    /// CVPR 2010). The split, and hence the rounding, does not depend on the thread count.
    fn solve_grid<C: Capacity, Deltas: AsRef<[isize]> + Sync>(
        &self,
        topology: &GridTopology<Deltas>,
        mut graph: ResidualSubgraph<C>,
    ) -> Result<()> {
        let index_deltas = topology.index_deltas.as_ref();
        let boundary_len = index_deltas.iter().map(|delta| delta.unsigned_abs()).max().unwrap_or(0);
        let node_count = graph.forest.len();
        let split_node = node_count / 2;
        let is_too_small = node_count <= MAX_BLOCK_PIXELS
            || split_node < MIN_BLOCK_TO_BOUNDARY_RATIO * boundary_len;
        if is_too_small || !matches!(self.hint, FlowHint::ShortPaths) {
            return self.solve_block(topology, graph);
        }
        let (first_half, second_half) = graph.split_at(split_node);
        let (first_result, second_result) = rayon::join(
            || self.solve_grid(topology, first_half),
            || self.solve_grid(topology, second_half),
        );
        first_result?;
        second_result?;
        self.alternate_algorithms(topology, graph, |ibfs| {
            let mut boundary_nodes = split_node - boundary_len..split_node + boundary_len;
            boundary_nodes.try_for_each(|node| ibfs.activate_node(node))?;
            Ok(true)
        })
    }
}
