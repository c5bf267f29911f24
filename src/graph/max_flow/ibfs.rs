//! Maximum flow by a one-sided variant of excesses incremental breadth-first search (IBFS).
//!
//! As in Boykov and Kolmogorov (PAMI 2004), a search forest grows from the source and is repaired,
//! not rebuilt, when arcs saturate. As in excesses IBFS (Goldberg et al., ESA 2015), the forest is
//! breadth-first, and a node may keep a deficit. Terminal capacities are folded into the excess of
//! each node: roots have positive excess, and nodes with capacity to the sink have a deficit. Three
//! phases alternate:
//!
//! 1. *Growth* extends the forest by one level.
//! 2. *Augmentation*: deficit nodes, deepest first, pull flow from shallower neighbors, which
//!    passes the deficit to those. One pass thus augments along all paths at once.
//! 3. *Adoption* removes the orphans that have no residual arc from a shallower neighbor, and
//!    reattaches them at a greater depth.
//!
//! Every augmentation pass reduces the excess of the roots. On termination the forest contains no
//! deficit and cannot grow, so it is the minimal source side of a minimum cut.

use std::hint::select_unpredictable;

use super::capacity::{Capacity, partial_max, partial_min};
use super::queues::{LabelQueue, NodeStack};
use super::subgraph::{NO_TREE, ResidualSubgraph, TreeNode};
use crate::graph::topology::Topology;
use crate::{Control, Result};

// The label of a node is its depth, which always exceeds that of its parent. The parent is stored
// as an offset from the node, so that it is valid in any subgraph that contains both.
const NO_PARENT: u32 = 0;
const ROOT_NODE: TreeNode = TreeNode { label: 0, parent: NO_PARENT };
const FREE_NODE: TreeNode = TreeNode { label: NO_TREE, parent: NO_PARENT };

/// The number of nodes that are processed between cancellation checks.
const NODES_PER_BATCH: usize = 1 << 10;

/// The parity of the arcs from tail to head, and from head to tail.
const FORWARD_ARCS: usize = 0;
const BACKWARD_ARCS: usize = 1;

#[inline(always)]
fn encode_parent(parent: usize, node: usize) -> u32 {
    parent.wrapping_sub(node) as u32
}

/// The state of the search on one subgraph. In all three queues, an entry is stale if the depth of
/// its node has changed.
pub(super) struct Ibfs<'a, C, T> {
    topology: &'a T,
    graph: ResidualSubgraph<'a, C>,
    /// Nodes that may have residual arcs out of the forest.
    active_nodes: LabelQueue,
    deficit_nodes: LabelQueue,
    orphans: LabelQueue,
    /// Scratch buffer for the orphans that found no parent.
    freed_nodes: NodeStack,
    /// Scratch buffer for the neighbors that a scan selects.
    selected_neighbors: NodeStack,
}

impl<'a, C: Capacity, T: Topology> Ibfs<'a, C, T> {
    pub(super) fn new(topology: &'a T, graph: ResidualSubgraph<'a, C>) -> Self {
        Self {
            topology,
            graph,
            active_nodes: LabelQueue::default(),
            deficit_nodes: LabelQueue::default(),
            orphans: LabelQueue::default(),
            freed_nodes: NodeStack::default(),
            selected_neighbors: NodeStack::default(),
        }
    }

    /// Pushes each excess or deficit greedily, in raster order and then in reverse. Most of them
    /// cancel, at a fraction of the cost of a search. Call this before [`Self::initialize_forest`].
    pub(super) fn sweep_excess(&mut self, control: Control) -> Result<()> {
        let node_count = self.graph.excess.len();
        (0..node_count).try_for_each(|node| self.push_excess(node, FORWARD_ARCS, control))?;
        (0..node_count).rev().try_for_each(|node| self.push_excess(node, BACKWARD_ARCS, control))
    }

    #[inline(always)]
    fn push_excess(&mut self, node: usize, arc_parity: usize, control: Control) -> Result<()> {
        let ResidualSubgraph { excess, residual, .. } = self.graph.reborrow();
        let mut node_excess = excess[node];
        let arcs = self.topology.neighbors(node).filter(|&(_, arc)| arc % 2 == arc_parity);
        for (neighbor, arc) in arcs {
            let Some(neighbor_excess) = excess.get_mut(neighbor) else { continue };
            let flow = partial_max(partial_min(node_excess, residual[arc]), -residual[arc ^ 1]);
            node_excess -= flow;
            *neighbor_excess += flow;
            residual[arc] -= flow;
            residual[arc ^ 1] += flow;
        }
        excess[node] = node_excess;
        control.check_cancellation()
    }

    /// Starts a new forest whose roots are the nodes with positive excess.
    pub(super) fn initialize_forest(&mut self, control: Control) -> Result<()> {
        let node_count = self.graph.forest.len();
        for (tree_node, &excess) in self.graph.forest.iter_mut().zip(&*self.graph.excess) {
            *tree_node = if excess > C::ZERO { ROOT_NODE } else { FREE_NODE };
        }
        let mut active_roots = [0; NODES_PER_BATCH];
        for batch_start in (0..node_count).step_by(NODES_PER_BATCH) {
            control.check_cancellation()?;
            let mut root_count = 0;
            for node in batch_start..node_count.min(batch_start + NODES_PER_BATCH) {
                let forest = &*self.graph.forest;
                if forest[node].label == 0 {
                    // Most roots have no free neighbor to grow into. The append is branch-free.
                    let neighbors = self.topology.neighbors(node);
                    let tree_nodes = neighbors.filter_map(|(neighbor, _)| forest.get(neighbor));
                    let label_bits = tree_nodes.fold(0, |bits, tree_node| bits | tree_node.label);
                    active_roots[root_count] = node as u32;
                    root_count += usize::from(label_bits > 1);
                }
            }
            self.grow_forest(&active_roots[..root_count], 0)?;
        }
        Ok(())
    }

    /// Marks `node` as active, because it has new arcs.
    pub(super) fn activate_node(&mut self, node: usize) -> Result<()> {
        let depth = self.graph.forest[node].label;
        if depth != NO_TREE { self.active_nodes.push(depth, node) } else { Ok(()) }
    }

    /// Updates the forest and the queues after the excess of `node` has changed.
    pub(super) fn handle_excess_change(&mut self, node: usize) -> Result<()> {
        let tree_node = &mut self.graph.forest[node];
        let excess = self.graph.excess[node];
        match tree_node.label {
            0 if excess > C::ZERO => Ok(()),
            0 => self.orphans.push(0, node),
            _ if excess > C::ZERO => {
                *tree_node = ROOT_NODE;
                self.active_nodes.push(0, node)
            }
            depth if depth != NO_TREE && excess < C::ZERO => self.deficit_nodes.push(depth, node),
            _ => Ok(()),
        }
    }

    /// Runs the search. Returns whether it terminated within `max_visits` node visits.
    pub(super) fn run(&mut self, max_visits: usize, control: Control) -> Result<bool> {
        let mut visit_count = self.process_orphans(control)?;
        // The node scans required before the next augmentation, so that a long pass serves many
        // paths.
        let mut pending_growth = 0;
        while visit_count <= max_visits {
            match (self.active_nodes.find_min_label(), self.deficit_nodes.find_max_label()) {
                (None, None) => return Ok(true),
                (Some(depth), max_deficit_depth)
                    if pending_growth > 0 || max_deficit_depth.is_none_or(|max| depth < max) =>
                {
                    let bucket = self.active_nodes.take_bucket(depth);
                    for batch in bucket.chunks(NODES_PER_BATCH) {
                        control.check_cancellation()?;
                        self.grow_forest(batch, depth)?;
                    }
                    pending_growth -= bucket.len().min(pending_growth);
                    visit_count += bucket.len();
                    self.active_nodes.recycle_bucket(bucket);
                }
                _ => {
                    let augmentation_visits = self.augment_flow(control)?;
                    pending_growth = augmentation_visits / 8;
                    visit_count += augmentation_visits + self.process_orphans(control)?;
                }
            }
        }
        Ok(false)
    }

    /// Attaches the heads of the residual arcs of `nodes` as their children, except for heads whose
    /// depth is already at most `depth + 1`.
    fn grow_forest(&mut self, nodes: &[u32], depth: u32) -> Result<()> {
        let ResidualSubgraph { forest, excess, residual } = self.graph.reborrow();
        let mut children = std::mem::take(&mut self.selected_neighbors);
        for node in nodes.iter().map(|&node| node as usize) {
            if forest[node].label != depth {
                continue;
            }
            children.reserve(self.topology.degree(node))?;
            for (neighbor, arc) in self.topology.neighbors(node) {
                let Some(tree_node) = forest.get_mut(neighbor) else { continue };
                let is_child = (tree_node.label > depth + 1) & (residual[arc] > C::ZERO);
                let attached = TreeNode { label: depth + 1, parent: encode_parent(node, neighbor) };
                *tree_node = select_unpredictable(is_child, attached, *tree_node);
                children.push_if(is_child, neighbor);
            }
        }
        for child in children.drain() {
            if excess[child] < C::ZERO {
                self.deficit_nodes.push(depth + 1, child)?;
            }
            self.active_nodes.push(depth + 1, child)?;
        }
        self.selected_neighbors = children;
        Ok(())
    }

    #[inline(always)]
    fn attach_node(&mut self, node: usize, parent: usize, depth: u32) -> Result<()> {
        self.graph.forest[node] = TreeNode { label: depth, parent: encode_parent(parent, node) };
        if self.graph.excess[node] < C::ZERO {
            self.deficit_nodes.push(depth, node)?;
        }
        self.active_nodes.push(depth, node)
    }

    /// Runs one augmentation pass. Returns the number of nodes visited.
    fn augment_flow(&mut self, control: Control) -> Result<usize> {
        let mut visit_count = 0;
        while let Some(depth) = self.deficit_nodes.find_max_label() {
            let bucket = self.deficit_nodes.take_bucket(depth);
            for &node in &bucket {
                control.check_cancellation()?;
                let node = node as usize;
                if self.graph.forest[node].label == depth && self.graph.excess[node] < C::ZERO {
                    self.pull_flow(node, depth)?;
                }
            }
            visit_count += bucket.len();
            self.deficit_nodes.recycle_bucket(bucket);
        }
        Ok(visit_count)
    }

    /// Cancels the deficit of `node` with flow from shallower neighbors. The node becomes an orphan
    /// if this saturates all arcs from them.
    #[inline(always)]
    fn pull_flow(&mut self, node: usize, depth: u32) -> Result<()> {
        let ResidualSubgraph { forest, excess, residual } = &mut self.graph;
        let mut deficit = -excess[node];
        for (neighbor, arc) in self.topology.neighbors(node) {
            let Some(&TreeNode { label: neighbor_depth, .. }) = forest.get(neighbor) else {
                continue;
            };
            if neighbor_depth >= depth || residual[arc ^ 1] <= C::ZERO {
                continue;
            }
            let capacity = residual[arc ^ 1];
            let neighbor_excess = excess[neighbor];
            let flow = partial_min(deficit, capacity);
            residual[arc ^ 1] = capacity - flow;
            residual[arc] += flow;
            excess[neighbor] = neighbor_excess - flow;
            deficit -= flow;
            if neighbor_depth == 0 {
                if neighbor_excess > C::ZERO && neighbor_excess <= flow {
                    self.orphans.push(0, neighbor)?;
                }
            } else if neighbor_excess == C::ZERO {
                self.deficit_nodes.push(neighbor_depth, neighbor)?;
            }
            if flow < capacity {
                excess[node] = C::ZERO;
                forest[node].parent = encode_parent(neighbor, node);
                return Ok(());
            }
        }
        excess[node] = -deficit;
        forest[node].parent = NO_PARENT;
        self.orphans.push(depth, node)
    }

    /// Runs the adoption phase. Returns the number of nodes that were removed from their tree.
    fn process_orphans(&mut self, control: Control) -> Result<usize> {
        let mut freed_nodes = std::mem::take(&mut self.freed_nodes);
        while let Some(depth) = self.orphans.find_min_label() {
            let bucket = self.orphans.take_bucket(depth);
            for batch in bucket.chunks(NODES_PER_BATCH) {
                control.check_cancellation()?;
                freed_nodes.reserve(batch.len())?;
                self.adopt_or_free_orphans(batch, depth, &mut freed_nodes)?;
            }
            self.orphans.recycle_bucket(bucket);
        }
        let freed_count = freed_nodes.len();
        for node in freed_nodes.drain() {
            control.check_cancellation()?;
            let (parent_depth, parent) = find_parent(self.topology, &self.graph, node);
            if parent_depth != NO_TREE {
                self.attach_node(node, parent, parent_depth + 1)?;
            }
        }
        self.freed_nodes = freed_nodes;
        Ok(freed_count)
    }

    /// Gives each of `orphans` a parent shallower than `depth`. An orphan that has none is added to
    /// `freed_nodes`, and its children become orphans.
    fn adopt_or_free_orphans(
        &mut self,
        orphans: &[u32],
        depth: u32,
        freed_nodes: &mut NodeStack,
    ) -> Result<()> {
        let graph = self.graph.reborrow();
        let mut children = std::mem::take(&mut self.selected_neighbors);
        for node in orphans.iter().map(|&node| node as usize) {
            if graph.forest[node].label != depth {
                continue;
            }
            let (parent_depth, parent) = find_parent(self.topology, &graph, node);
            if parent_depth < depth {
                graph.forest[node].parent = encode_parent(parent, node);
                continue;
            }
            graph.forest[node] = FREE_NODE;
            freed_nodes.push_if(true, node);
            children.reserve(self.topology.degree(node))?;
            for (neighbor, _) in self.topology.neighbors(node) {
                let Some(tree_node) = graph.forest.get(neighbor) else { continue };
                let is_child =
                    (tree_node.parent == encode_parent(node, neighbor)) & (neighbor != node);
                children.push_if(is_child, neighbor);
            }
        }
        for child in children.drain() {
            graph.forest[child].parent = NO_PARENT;
            self.orphans.push(graph.forest[child].label, child)?;
        }
        self.selected_neighbors = children;
        Ok(())
    }
}

/// Returns the depth and the index of the shallowest neighbor with a residual arc to `node`. The
/// depth is [`NO_TREE`] if the forest has no such neighbor.
#[inline(always)]
fn find_parent<C: Capacity>(
    topology: &impl Topology,
    graph: &ResidualSubgraph<C>,
    node: usize,
) -> (u32, usize) {
    let mut min_key = u64::MAX;
    for (neighbor, arc) in topology.neighbors(node) {
        let Some(tree_node) = graph.forest.get(neighbor) else { continue };
        let key = u64::from(tree_node.label) << 32 | neighbor as u64;
        let has_residual_arc = graph.residual[arc ^ 1] > C::ZERO;
        min_key = min_key.min(select_unpredictable(has_residual_arc, key, u64::MAX));
    }
    ((min_key >> 32) as u32, min_key as u32 as usize)
}
