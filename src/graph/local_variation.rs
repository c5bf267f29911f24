//! Graph-based segmentation by local variation (Felzenszwalb and Huttenlocher, IJCV 2004).

use std::hint::{black_box, select_unpredictable};

use bytemuck::Zeroable;

use super::edge_sort::merge_sorted_runs;
use super::{DisjointSets, Edge, EdgeList, Weight};
use crate::error::{require, require_non_negative};
use crate::{Control, Result, memory};

/// The number of edges whose components are prefetched together.
const EDGES_PER_PREFETCH: usize = 128;

/// Partitions a graph whose weights are dissimilarities. Returns the component label of each node,
/// from 1, in order of each component's first node.
///
/// Edges are processed by ascending weight. An edge merges two components if, for both, its weight
/// is at most the internal difference (the largest weight merged so far) plus `scale` divided by
/// the component's size. A second pass in the same order merges each component of fewer than
/// `min_size` nodes with a neighbor.
///
/// ```
/// use partita::Control;
/// use partita::graph::{EdgeList, felzenszwalb};
///
/// let path = EdgeList::new(4, &[[0, 1], [1, 2], [2, 3]], &[1.0, 9.0, 1.0])?;
/// assert_eq!(felzenszwalb(&path, 4.0, 1, Control::NONE)?, [1, 1, 2, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `scale` or a weight is negative, an allocation fails, or the call is canceled.
pub fn felzenszwalb(
    graph: &EdgeList,
    scale: f64,
    min_size: usize,
    control: Control,
) -> Result<Vec<u32>> {
    require_non_negative("scale", scale)?;
    let min_weight = graph.weights.iter().copied().fold(0.0, f64::min);
    require(min_weight >= 0.0, "weights", min_weight, "at least 0")?;
    let components = memory::allocate_filled(Component::new(1, 0.0, scale), graph.node_count)?;
    let sorted_runs = graph.sort_into_runs(control)?;
    let sets = merge_components(components, &sorted_runs, scale, min_size, control, |_| ())?;
    let (mut labels, _) = sets.into_labels()?;
    for label in &mut labels {
        *label += 1;
    }
    Ok(labels)
}

#[derive(Debug, Clone, Copy, Zeroable)]
pub(crate) struct Component<W> {
    pub size: u32,
    /// The maximum weight of an edge that can merge this component: Int(C) + τ(C) in the paper.
    pub merge_threshold: W,
}

impl<W: Weight> Component<W> {
    /// Creates a component whose last merge used an edge of weight `internal_difference`.
    #[inline(always)]
    pub(crate) fn new(size: u32, internal_difference: W, scale: W) -> Self {
        Self { size, merge_threshold: internal_difference + scale / W::from_count(size) }
    }
}

/// Runs both passes, starting from `components`, and calls `on_merge` with each edge that merges
/// two components.
pub(crate) fn merge_components<W: Weight>(
    components: Vec<Component<W>>,
    sorted_runs: &[Vec<Edge<W>>],
    scale: W,
    min_size: usize,
    control: Control,
    mut on_merge: impl FnMut(&Edge<W>) + Send,
) -> Result<DisjointSets> {
    let sets = DisjointSets::new(components.len())?;
    let mut forest = ComponentForest { sets, components, scale };
    let is_small = |component: Component<W>| (component.size as usize) < min_size;
    // Components only grow, so the second pass needs only the rejected edges of small components.
    let mut rejected_batches: Vec<Vec<Edge<W>>> = Vec::new();
    let mut rejected_edges = Vec::new();
    merge_sorted_runs(sorted_runs, control.for_stage(0.0, 0.9), |batch| {
        rejected_edges.clear();
        memory::reserve(&mut rejected_edges, batch.len())?;
        for edges in batch.chunks(EDGES_PER_PREFETCH) {
            forest.prefetch_components(edges);
            for edge in edges {
                let Some((roots, [first, second])) = forest.find_distinct_components(edge) else {
                    continue;
                };
                if (edge.weight <= first.merge_threshold) & (edge.weight <= second.merge_threshold)
                {
                    forest.merge_roots(roots, edge.weight);
                    on_merge(edge);
                } else if is_small(first) | is_small(second) {
                    rejected_edges.push(Edge { endpoints: roots, ..*edge });
                }
            }
        }
        rejected_batches.push(memory::copy_slice(&rejected_edges)?);
        Ok(())
    })?;
    for (batch_index, batch) in rejected_batches.iter().enumerate() {
        for edge in batch {
            if let Some((roots, [first, second])) = forest.find_distinct_components(edge)
                && (is_small(first) | is_small(second))
            {
                forest.merge_roots(roots, edge.weight);
                on_merge(edge);
            }
        }
        control.for_stage(0.9, 1.0).report_progress(batch_index + 1, rejected_batches.len())?;
    }
    Ok(forest.sets)
}

/// A disjoint-set forest with a [`Component`] at each root.
struct ComponentForest<W> {
    sets: DisjointSets,
    components: Vec<Component<W>>,
    scale: W,
}

impl<W: Weight> ComponentForest<W> {
    /// Loads the data that the merge tests of `edges` will read. The loops are short, so their
    /// cache misses overlap.
    #[inline(always)]
    fn prefetch_components(&self, edges: &[Edge<W>]) {
        let parents = self.sets.parents.as_slice();
        let mut endpoint_parents = [[0; 2]; EDGES_PER_PREFETCH];
        for (pair, edge) in endpoint_parents.iter_mut().zip(edges) {
            *pair = edge.endpoints.map(|endpoint| parents[endpoint as usize]);
        }
        let nodes = endpoint_parents.as_flattened().iter().map(|&node| node as usize);
        black_box(nodes.fold(0, |bits, node| bits | parents[node] | self.components[node].size));
    }

    /// Returns the roots and components of the endpoints of `edge`, or `None` if they are the same.
    #[inline(always)]
    fn find_distinct_components(
        &mut self,
        edge: &Edge<W>,
    ) -> Option<([u32; 2], [Component<W>; 2])> {
        let first = self.sets.find(edge.endpoints[0]);
        let second = self.sets.find(edge.endpoints[1]);
        (first != second).then(|| {
            ([first, second], [self.components[first as usize], self.components[second as usize]])
        })
    }

    /// Merges two components with union by size, along an edge of `weight`.
    #[inline(always)]
    fn merge_roots(&mut self, [first, second]: [u32; 2], weight: W) {
        let first_size = self.components[first as usize].size;
        let second_size = self.components[second as usize].size;
        let (child, root) =
            select_unpredictable(first_size < second_size, (first, second), (second, first));
        self.sets.set_parent(child, root);
        self.components[root as usize] =
            Component::new(first_size + second_size, weight, self.scale);
    }
}
