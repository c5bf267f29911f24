//! Minimum spanning forests by Kruskal's algorithm.

use super::edge_sort::merge_sorted_runs;
use super::{DisjointSets, Edge, EdgeList, Weight};
use crate::{Control, Result, memory};

/// Returns the indices in `graph` of the edges of a minimum spanning forest, by ascending weight.
///
/// ```
/// use partita::Control;
/// use partita::graph::{EdgeList, minimum_spanning_tree};
///
/// let triangle = EdgeList::new(3, &[[0, 1], [1, 2], [0, 2]], &[5.0, 1.0, 2.0])?;
/// assert_eq!(minimum_spanning_tree(&triangle, Control::NONE)?, [1, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If an allocation fails or the call is canceled.
pub fn minimum_spanning_tree(graph: &EdgeList, control: Control) -> Result<Vec<u32>> {
    let mut edge_ids = memory::with_capacity(graph.node_count)?;
    let sorted_runs = graph.sort_into_runs(control)?;
    run_kruskal(graph.node_count, &sorted_runs, control, |edge| edge_ids.push(edge.id))?;
    Ok(edge_ids)
}

/// Calls `on_tree_edge` with each edge of the minimum spanning forest, by ascending weight.
pub(crate) fn run_kruskal<W: Weight>(
    node_count: usize,
    sorted_runs: &[Vec<Edge<W>>],
    control: Control,
    mut on_tree_edge: impl FnMut(&Edge<W>) + Send,
) -> Result<()> {
    let mut sets = DisjointSets::new(node_count)?;
    merge_sorted_runs(sorted_runs, control, |batch| {
        for edge in batch {
            if sets.union(edge.endpoints[0], edge.endpoints[1]) {
                on_tree_edge(edge);
            }
        }
        Ok(())
    })
}
