//! The capacity of an s-t cut, summed from the input capacities.

use std::ops::Range;

use rayon::prelude::*;

use super::{Capacity, Network, Run};

/// The number of nodes in a partial sum. It is fixed, so that rounding is independent of threads.
const NODES_PER_CHUNK: usize = 1 << 12;
const MIN_CHUNKS_PER_TASK: usize = 8;
/// The number of grid edges that one slice comparison skips if none of them is cut.
const EDGES_PER_COMPARISON: usize = 64;

/// The capacities of the arcs of a [`Network`]. In an edge list, `offset_index` is 0.
pub(crate) trait ArcCapacities<C>: Sync {
    /// Calls `visit_node` with each index into `nodes`, and its source and sink capacities.
    fn for_each_terminal(&self, nodes: Range<usize>, visit_node: impl FnMut(usize, C, C));
    /// Returns the capacity of `edge` from its tail to its head.
    fn get_forward(&self, offset_index: usize, edge: usize) -> C;
    /// Returns the capacity of `edge` from its head to its tail.
    fn get_reverse(&self, offset_index: usize, edge: usize) -> C;
}

/// Returns the capacity of a cut. For a minimum cut this is the maximum flow, without the
/// rounding errors of the solver.
pub(crate) fn compute_cut_capacity<C: Capacity>(
    network: &Network,
    arcs: &impl ArcCapacities<C>,
    source_side: &[bool],
) -> C::Total {
    let chunks = source_side.par_chunks(NODES_PER_CHUNK).enumerate();
    let chunk_sums: Vec<_> = chunks
        .with_min_len(MIN_CHUNKS_PER_TASK)
        .map(|(chunk_index, chunk)| {
            let start = chunk_index * NODES_PER_CHUNK;
            sum_chunk_capacities(network, arcs, start..start + chunk.len(), source_side)
        })
        .collect();
    let listed_edges = network.edge_endpoints().unwrap_or_default().iter().enumerate();
    let listed_capacities = listed_edges.map(|(edge, endpoints)| {
        let sides = endpoints.map(|node| source_side[node as usize]);
        get_crossing_capacity(arcs, 0, edge, sides)
    });
    chunk_sums.into_iter().chain(listed_capacities).sum()
}

/// Sums the cut terminal arcs of `nodes` and, in a grid, the cut edges that start at them.
fn sum_chunk_capacities<C: Capacity>(
    network: &Network,
    arcs: &impl ArcCapacities<C>,
    nodes: Range<usize>,
    source_side: &[bool],
) -> C::Total {
    let mut sum = C::ZERO.to_total();
    let chunk_sides = &source_side[nodes.clone()];
    arcs.for_each_terminal(nodes.clone(), |i, source: C, sink| {
        // Branch-free: a node on the source side cuts its arc to the sink.
        sum = sum + [source, sink][usize::from(chunk_sides[i])].to_total();
    });
    if network.edge_endpoints().is_some() {
        return sum;
    }
    network.for_each_run(nodes, |run| {
        let Run { step: offset_index, range: tails, neighbours: heads } = run;
        let tail_batches = source_side[tails.clone()].chunks(EDGES_PER_COMPARISON);
        let head_batches = source_side[heads].chunks(EDGES_PER_COMPARISON);
        let first_edges = tails.step_by(EDGES_PER_COMPARISON);
        for (first_edge, (tail_sides, head_sides)) in
            first_edges.zip(tail_batches.zip(head_batches))
        {
            if tail_sides == head_sides {
                continue;
            }
            let edges = (first_edge..).zip(tail_sides.iter().zip(head_sides));
            let capacities = edges.map(|(edge, (&tail_side, &head_side))| {
                get_crossing_capacity(arcs, offset_index, edge, [tail_side, head_side])
            });
            sum = sum + capacities.sum();
        }
    });
    sum
}

/// Returns the capacity of `edge` from the source side to the sink side, or 0 if it is not
/// cut. `sides` is whether its tail and its head are on the source side.
#[inline(always)]
fn get_crossing_capacity<C: Capacity>(
    arcs: &impl ArcCapacities<C>,
    offset_index: usize,
    edge: usize,
    sides: [bool; 2],
) -> C::Total {
    match sides {
        [true, false] => arcs.get_forward(offset_index, edge).to_total(),
        [false, true] => arcs.get_reverse(offset_index, edge).to_total(),
        _ => C::ZERO.to_total(),
    }
}
