//! The highest-label pseudoflow algorithm (Hochbaum, Operations Research 2008), for networks with
//! long augmenting paths.
//!
//! Nodes form trees, and only roots have excess. A strong root (one with positive excess) searches
//! its tree for a merger arc to a lower label. It attaches the tree through that arc and pushes its
//! excess toward the new root, splitting the tree at arcs that saturate. Labels are only lower
//! bounds on the distance to a deficit, so unlike IBFS, it repairs nothing behind a bottleneck.

use std::hint::select_unpredictable;

use super::capacity::{Capacity, partial_min};
use super::queues::{LabelQueue, NodeStack};
use super::subgraph::{NO_TREE, ResidualSubgraph, TreeNode};
use crate::graph::topology::Topology;
use crate::{Control, Result, memory};

/// The `parent` of a root. For other nodes, `parent` is the arc from the node to its parent.
const NO_ARC: u32 = u32::MAX;
/// Flags a stack entry whose children have been pushed above it.
const SCANNED_FLAG: u32 = 1 << 31;

/// Computes a maximum flow, or stops after `max_visits` node visits. `graph.forest` is invalid
/// afterward.
pub(super) fn run_pseudoflow<C: Capacity, T: Topology>(
    topology: &T,
    mut graph: ResidualSubgraph<C>,
    max_visits: usize,
    control: Control,
) -> Result<()> {
    // The side with excess is relabeled until it is disconnected, so it should be the smaller one.
    let is_reversed = is_sink_side_smaller(topology, &graph);
    if is_reversed {
        graph.reverse_arcs();
    }
    let mut solver = Pseudoflow {
        topology,
        graph,
        strong_roots: LabelQueue::default(),
        label_counts: vec![0; 2],
        stack: NodeStack::default(),
        visit_count: 0,
    };
    let result = solver.run(max_visits, control);
    if is_reversed {
        solver.graph.reverse_arcs();
    }
    result
}

/// Returns whether the deficit nodes can exchange less flow than the excess nodes with neighbors
/// whose excess has a different sign.
fn is_sink_side_smaller<C: Capacity>(
    topology: &impl Topology,
    graph: &ResidualSubgraph<C>,
) -> bool {
    // Indexed by `is_deficit`.
    let mut side_flows = [0.0; 2];
    for (node, &excess) in graph.excess.iter().enumerate().filter(|(_, excess)| **excess != C::ZERO)
    {
        let is_deficit = excess < C::ZERO;
        let mut boundary_capacity = C::ZERO;
        for (neighbor, arc) in topology.neighbors(node) {
            let Some(&neighbor_excess) = graph.excess.get(neighbor) else { continue };
            let sign_differs =
                (neighbor_excess == C::ZERO) | ((neighbor_excess < C::ZERO) != is_deficit);
            // A deficit receives flow through the reverse arc.
            let capacity = graph.residual[arc ^ usize::from(is_deficit)];
            boundary_capacity += select_unpredictable(sign_differs, capacity, C::ZERO);
        }
        side_flows[usize::from(is_deficit)] +=
            partial_min(excess.to_f64().abs(), boundary_capacity.to_f64());
    }
    let [source_flow, sink_flow] = side_flows;
    sink_flow < source_flow
}

struct Pseudoflow<'a, C, T> {
    topology: &'a T,
    graph: ResidualSubgraph<'a, C>,
    /// The roots with positive excess, by label.
    strong_roots: LabelQueue,
    /// The number of nodes with each label, for the gap heuristic: no flow crosses an empty label.
    label_counts: Vec<u32>,
    stack: NodeStack,
    visit_count: usize,
}

impl<C: Capacity, T: Topology> Pseudoflow<'_, C, T> {
    fn run(&mut self, max_visits: usize, control: Control) -> Result<()> {
        // Exact distances would be worse initial labels, because they delay the first gap.
        for (node, &excess) in self.graph.excess.iter().enumerate() {
            let label = u32::from(excess > C::ZERO);
            self.graph.forest[node] = TreeNode { label, parent: NO_ARC };
            self.label_counts[label as usize] += 1;
            if label == 1 {
                self.strong_roots.push(label, node)?;
            }
        }
        while let Some(label) = self.strong_roots.find_max_label()
            && self.visit_count <= max_visits
        {
            let bucket = self.strong_roots.take_bucket(label);
            for &root in &bucket {
                control.check_cancellation()?;
                self.process_root(root as usize, label)?;
            }
            self.strong_roots.recycle_bucket(bucket);
        }
        Ok(())
    }

    /// Searches the nodes with `label` in the tree of `root` for a merger arc, depth first, and
    /// relabels the subtrees that have none.
    #[inline(always)]
    fn process_root(&mut self, root: usize, label: u32) -> Result<()> {
        if label > 0 && self.label_counts[label as usize - 1] == 0 {
            return self.remove_tree(root);
        }
        if self.label_counts.len() <= label as usize + 1 {
            memory::reserve(&mut self.label_counts, 1)?;
            self.label_counts.push(0);
        }
        let forest = &mut *self.graph.forest;
        let residual = &*self.graph.residual;
        let stack = &mut self.stack;
        stack.reset_to(root)?;
        let mut relabeled_count = 0;
        let mut merger_arc = None;
        'search: while let Some(entry) = stack.pop() {
            let node = (entry & !SCANNED_FLAG) as usize;
            if entry & SCANNED_FLAG != 0 {
                forest[node].label = label + 1;
                relabeled_count += 1;
                continue;
            }
            self.visit_count += 1;
            stack.reserve(self.topology.degree(node) + 1)?;
            stack.push_if(true, (entry | SCANNED_FLAG) as usize);
            for (neighbor, arc) in self.topology.neighbors(node) {
                let Some(&tree_node) = forest.get(neighbor) else { continue };
                if (tree_node.label < label) & (residual[arc] > C::ZERO) {
                    merger_arc = Some((node, arc as u32));
                    break 'search;
                }
                let is_child = tree_node.parent == arc as u32 ^ 1;
                stack.push_if((tree_node.label == label) & is_child, neighbor);
            }
        }
        self.label_counts[label as usize] -= relabeled_count;
        self.label_counts[label as usize + 1] += relabeled_count;
        match merger_arc {
            Some((tail, arc)) => {
                self.merge_tree(root, tail, arc);
                self.push_excess(root)
            }
            None => self.strong_roots.push(label + 1, root),
        }
    }

    /// Removes a tree that cannot reach a deficit.
    fn remove_tree(&mut self, root: usize) -> Result<()> {
        let forest = &mut *self.graph.forest;
        self.stack.reset_to(root)?;
        while let Some(node) = self.stack.pop() {
            let node = node as usize;
            let label = std::mem::replace(&mut forest[node].label, NO_TREE);
            self.label_counts[label as usize] -= 1;
            self.stack.reserve(self.topology.degree(node))?;
            for (neighbor, arc) in self.topology.neighbors(node) {
                let Some(tree_node) = forest.get(neighbor) else { continue };
                let is_child = tree_node.parent == arc as u32 ^ 1;
                self.stack.push_if(is_child, neighbor);
            }
        }
        Ok(())
    }

    /// Reroots the tree of `root` at `tail`, and attaches it to the head of `merger_arc`.
    #[inline(always)]
    fn merge_tree(&mut self, root: usize, tail: usize, merger_arc: u32) {
        let forest = &mut *self.graph.forest;
        let mut node = tail;
        let mut parent_arc = merger_arc;
        while node != root {
            let old_parent_arc = std::mem::replace(&mut forest[node].parent, parent_arc);
            node = self.topology.arc_head(old_parent_arc as usize);
            parent_arc = old_parent_arc ^ 1;
        }
        forest[root].parent = parent_arc;
    }

    /// Pushes the excess of `node` toward its root, splitting the tree at arcs that saturate.
    #[inline(always)]
    fn push_excess(&mut self, mut node: usize) -> Result<()> {
        let ResidualSubgraph { forest, excess, residual } = &mut self.graph;
        let mut flow = std::mem::replace(&mut excess[node], C::ZERO);
        while forest[node].parent != NO_ARC {
            let arc = forest[node].parent as usize;
            let capacity = residual[arc];
            self.visit_count += 1;
            if capacity < flow {
                excess[node] = flow - capacity;
                forest[node].parent = NO_ARC;
                self.strong_roots.push(forest[node].label, node)?;
                if capacity == C::ZERO {
                    return Ok(());
                }
                flow = capacity;
            }
            residual[arc] = capacity - flow;
            residual[arc ^ 1] += flow;
            node = self.topology.arc_head(arc);
        }
        let old_excess = excess[node];
        let new_excess = old_excess + flow;
        excess[node] = new_excess;
        if old_excess <= C::ZERO && new_excess > C::ZERO {
            self.strong_roots.push(forest[node].label, node)?;
        }
        Ok(())
    }
}
