//! A mutable view of the part of a residual graph that one search works on.

use bytemuck::Zeroable;

use super::capacity::Capacity;

/// The distance label of a node that belongs to no tree.
pub(super) const NO_TREE: u32 = u32::MAX;

/// The state of a node in a search forest.
#[derive(Debug, Clone, Copy, Zeroable)]
pub(super) struct TreeNode {
    /// The distance label: the depth in IBFS, and the label in pseudoflow.
    pub label: u32,
    /// The parent, in an encoding that each algorithm defines.
    pub parent: u32,
}

/// A range of consecutive nodes and their arcs. Arcs to nodes outside the range are ignored.
pub(super) struct ResidualSubgraph<'a, C> {
    pub forest: &'a mut [TreeNode],
    pub excess: &'a mut [C],
    /// The residual capacity of each arc.
    pub residual: &'a mut [C],
}

impl<C: Capacity> ResidualSubgraph<'_, C> {
    pub(super) fn reborrow(&mut self) -> ResidualSubgraph<'_, C> {
        ResidualSubgraph { forest: self.forest, excess: self.excess, residual: self.residual }
    }

    /// Splits a grid into the nodes before `split_node` and the remaining nodes.
    pub(super) fn split_at(
        &mut self,
        split_node: usize,
    ) -> (ResidualSubgraph<'_, C>, ResidualSubgraph<'_, C>) {
        let arcs_per_node = self.residual.len() / self.forest.len();
        let forest = self.forest.split_at_mut(split_node);
        let excess = self.excess.split_at_mut(split_node);
        let residual = self.residual.split_at_mut(arcs_per_node * split_node);
        (
            ResidualSubgraph { forest: forest.0, excess: excess.0, residual: residual.0 },
            ResidualSubgraph { forest: forest.1, excess: excess.1, residual: residual.1 },
        )
    }

    /// Reverses every arc, and swaps the source with the sink.
    pub(super) fn reverse_arcs(&mut self) {
        for excess in self.excess.iter_mut() {
            *excess = -*excess;
        }
        for arc_pair in self.residual.as_chunks_mut::<2>().0 {
            arc_pair.reverse();
        }
    }
}
