//! Adjacency queries on implicit grids and on edge lists.
//!
//! Edge `e` has the arcs `2e`, from its tail to its head, and `2e + 1`, from its head to its tail.
//! The reverse of `arc` is therefore `arc ^ 1`.

use std::ops::Range;

use crate::numeric::prefix_sum::compute_exclusive_prefix_sums;
use crate::{Result, memory};

/// The adjacency structure of a graph.
pub(crate) trait Topology: Sync {
    /// Returns the neighbors of `node`, each with the arc from `node` to it. On a grid, a neighbor
    /// index may be out of bounds, and its arc is then invalid.
    fn neighbors(&self, node: usize) -> impl Iterator<Item = (usize, usize)>;

    /// Returns the number of items that [`Self::neighbors`] yields for `node`.
    fn degree(&self, node: usize) -> usize;

    /// Returns the node that `arc` points to.
    fn arc_head(&self, arc: usize) -> usize;
}

/// An implicit grid graph. With `n` offsets, pixel `p` is the tail of the edges
/// `p * n..(p + 1) * n`. Edges that cross the grid's border wrap around to another row, and must
/// have zero weight.
///
/// Any range of consecutive pixels is a grid graph with the same offsets.
pub(crate) struct GridTopology<Deltas> {
    /// The raster index of the head minus that of the tail, for each offset.
    pub index_deltas: Deltas,
}

impl<Deltas: AsRef<[isize]> + Sync> Topology for GridTopology<Deltas> {
    #[inline(always)]
    fn neighbors(&self, node: usize) -> impl Iterator<Item = (usize, usize)> {
        let index_deltas = self.index_deltas.as_ref();
        (0..2 * index_deltas.len()).map(move |local_arc| {
            let delta = index_deltas[local_arc / 2];
            let is_backward = local_arc % 2 == 1;
            let neighbor = node.wrapping_add_signed(if is_backward { -delta } else { delta });
            let edge_tail = if is_backward { neighbor } else { node };
            let arc = edge_tail.wrapping_mul(2 * index_deltas.len()).wrapping_add(local_arc);
            (neighbor, arc)
        })
    }

    #[inline(always)]
    fn degree(&self, _node: usize) -> usize {
        2 * self.index_deltas.as_ref().len()
    }

    #[inline(always)]
    fn arc_head(&self, arc: usize) -> usize {
        let index_deltas = self.index_deltas.as_ref();
        let edge = arc / 2;
        let delta = index_deltas[edge % index_deltas.len()];
        let edge_tail = edge / index_deltas.len();
        edge_tail.wrapping_add_signed(if arc.is_multiple_of(2) { delta } else { 0 })
    }
}

/// A general graph in compressed sparse row form.
#[derive(Debug)]
pub(crate) struct AdjacencyList {
    pub endpoints: Vec<[u32; 2]>,
    row_starts: Vec<u32>,
    /// `[neighbor, arc]` pairs, grouped by node.
    entries: Vec<[u32; 2]>,
}

impl AdjacencyList {
    /// Builds the rows, omitting self-loops. Every endpoint must be less than `node_count`, and
    /// arc indices must fit in 32 bits.
    pub(crate) fn new(node_count: usize, endpoints: Vec<[u32; 2]>) -> Result<Self> {
        let iter_edges = || (0..).zip(&endpoints).filter(|(_, [tail, head])| tail != head);
        // The starts are shifted by one index, so filling a row advances its cursor to the start
        // of the next row.
        let mut row_starts = memory::allocate_zeroed::<u32>(node_count + 1)?;
        for (_, &[tail, head]) in iter_edges() {
            row_starts[tail as usize + 1] += 1;
            row_starts[head as usize + 1] += 1;
        }
        let entry_count = compute_exclusive_prefix_sums(&mut row_starts);
        let mut entries = memory::allocate_zeroed(entry_count as usize)?;
        for (edge, &[tail, head]) in iter_edges() {
            for (node, entry) in [(tail, [head, 2 * edge]), (head, [tail, 2 * edge + 1])] {
                let cursor = &mut row_starts[node as usize + 1];
                entries[*cursor as usize] = entry;
                *cursor += 1;
            }
        }
        Ok(Self { endpoints, row_starts, entries })
    }

    pub(crate) fn node_count(&self) -> usize {
        self.row_starts.len() - 1
    }

    pub(crate) fn max_degree(&self) -> usize {
        (0..self.node_count()).map(|node| self.degree(node)).max().unwrap_or(0)
    }

    #[inline(always)]
    fn row_range(&self, node: usize) -> Range<usize> {
        self.row_starts[node] as usize..self.row_starts[node + 1] as usize
    }
}

impl Topology for AdjacencyList {
    #[inline(always)]
    fn neighbors(&self, node: usize) -> impl Iterator<Item = (usize, usize)> {
        let row = &self.entries[self.row_range(node)];
        row.iter().map(|&[neighbor, arc]| (neighbor as usize, arc as usize))
    }

    #[inline(always)]
    fn degree(&self, node: usize) -> usize {
        self.row_range(node).len()
    }

    #[inline(always)]
    fn arc_head(&self, arc: usize) -> usize {
        self.endpoints.as_flattened()[arc ^ 1] as usize
    }
}
