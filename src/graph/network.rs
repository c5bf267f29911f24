//! The nodes and edges of a flow network, without capacities.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use rayon::prelude::*;

use super::topology::{AdjacencyList, GridTopology, Topology};
use crate::error::{require, require_count_at_most, require_indices_below};
use crate::grid::Offset;
use crate::{Connectivity, Control, Grid, Result, memory};

/// The number of nodes or edges in one parallel task.
pub(super) const ITEMS_PER_TASK: usize = 1 << 13;

/// A grid is elongated if its longest axis exceeds its second longest by more than this factor.
const ELONGATED_ASPECT_RATIO: usize = 32;

/// An implicit grid graph or a general graph. Clones share their storage.
///
/// ```
/// # use partita::{Connectivity, Grid, graph::Network};
/// let pixels = Network::grid(&Grid::new(&[1, 3])?, Connectivity::Face);
/// let chain = Network::from_edges(3, vec![[0, 1], [1, 2]])?;
/// assert_eq!(pixels.nodes(), chain.nodes());
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Network {
    pub(super) layout: NetworkLayout,
}

#[derive(Debug, Clone)]
pub(super) enum NetworkLayout {
    Grid { grid: Grid, offsets: Vec<Offset>, index_deltas: Vec<isize> },
    Graph(Arc<AdjacencyList>),
}

/// A run of consecutive edges whose weights a callback must write.
///
/// ```
/// # use partita::{Connectivity, Control, Grid, graph::{MaxFlow, Network, Run}};
/// let network = Network::grid(&Grid::new(&[1, 3])?, Connectivity::Face);
/// let gray = [9u8, 9, 200];
/// let fill_capacities = |run: Run, capacities: &mut [i32]| {
///     for ((pixel, neighbor), capacity) in run.range.zip(run.neighbours).zip(capacities) {
///         *capacity = 255 - i32::from(gray[pixel].abs_diff(gray[neighbor]));
///     }
/// };
/// let mut cut = MaxFlow::new(&network, fill_capacities, Control::NONE)?;
/// cut.set_terminals(|nodes, weights| weights.copy_from_slice(&[999, 0, -999][nodes]))?;
/// cut.solve(Control::NONE)?;
/// assert_eq!(cut.source_side()?, [true, true, false]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    /// On a grid, the index into [`Network::steps`]. Otherwise 0.
    pub step: usize,
    /// On a grid, the tail pixels of the edges. Otherwise indices into the edge list.
    pub range: Range<usize>,
    /// On a grid, the head pixels of the edges. Otherwise equal to `range`.
    pub neighbours: Range<usize>,
}

impl Network {
    /// Connects each pixel to its neighbors. Pixels outside the grid's mask have no edges.
    ///
    /// ```
    /// # use partita::{Connectivity, Grid, graph::Network};
    /// assert_eq!(Network::grid(&Grid::new(&[9, 9])?, Connectivity::Full).steps().len(), 4);
    /// # Ok::<(), partita::Error>(())
    /// ```
    #[must_use]
    pub fn grid(grid: &Grid, connectivity: Connectivity) -> Self {
        Self::from_offsets(grid, grid.list_forward_offsets(connectivity))
    }

    /// Connects each pixel to the pixels at the offsets `steps`, each given as `[z, y, x]`.
    ///
    /// ```
    /// # use partita::{Grid, graph::Network};
    /// let network = Network::grid_with_steps(&Grid::new(&[8, 8])?, &[[0, 1, 2], [0, 2, 1]])?;
    /// assert_eq!(network.steps()[1], [0, 2, 1]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an offset is zero on every axis.
    pub fn grid_with_steps(grid: &Grid, steps: &[[isize; 3]]) -> Result<Self> {
        let expected = "nonzero on at least one axis";
        require(!steps.contains(&[0; 3]), "steps", "an offset of zero on every axis", expected)?;
        let to_offset = |&step: &[isize; 3]| {
            let mut axes = step.iter().zip(grid.dims());
            let fits_grid = axes.all(|(shift, axis_len)| shift.unsigned_abs() < axis_len);
            if fits_grid {
                grid.create_offset(step)
            } else {
                Offset { displacement: step, index_delta: 0 }
            }
        };
        Ok(Self::from_offsets(grid, steps.iter().map(to_offset).collect()))
    }

    fn from_offsets(grid: &Grid, offsets: Vec<Offset>) -> Self {
        let index_deltas = offsets.iter().map(|offset| offset.index_delta).collect();
        Self { layout: NetworkLayout::Grid { grid: grid.clone(), offsets, index_deltas } }
    }

    /// Builds a graph on the nodes `0..node_count` from the `[tail, head]` of each edge.
    /// Self-loops are ignored.
    ///
    /// ```
    /// # use partita::graph::Network;
    /// assert_eq!(Network::from_edges(3, vec![[0, 1], [1, 2], [2, 0]])?.nodes(), 3);
    /// assert!(Network::from_edges(3, vec![[0, 3]]).is_err());
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an endpoint is `node_count` or greater, or there are more than 2³¹ − 1 nodes or edges.
    pub fn from_edges(node_count: usize, endpoints: Vec<[u32; 2]>) -> Result<Self> {
        require_count_at_most("nodes", node_count as u128, Grid::MAX_PIXELS)?;
        require_count_at_most("edges", endpoints.len() as u128, Grid::MAX_PIXELS)?;
        require_indices_below("endpoints", endpoints.as_flattened(), node_count)?;
        let adjacency = AdjacencyList::new(node_count, endpoints)?;
        Ok(Self { layout: NetworkLayout::Graph(Arc::new(adjacency)) })
    }

    /// Returns the number of nodes, which on a grid is the number of pixels.
    ///
    /// ```
    /// # use partita::{Connectivity, Grid, graph::Network};
    /// assert_eq!(Network::grid(&Grid::new(&[4, 5])?, Connectivity::Face).nodes(), 20);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn nodes(&self) -> usize {
        match &self.layout {
            NetworkLayout::Grid { grid, .. } => grid.pixels(),
            NetworkLayout::Graph(graph) => graph.node_count(),
        }
    }

    /// Returns the neighbor offsets of a grid as `[z, y, x]`. A general graph has none.
    ///
    /// ```
    /// # use partita::{Connectivity, Grid, graph::Network};
    /// let steps = Network::grid(&Grid::new(&[4, 5])?, Connectivity::Face).steps();
    /// assert!(steps.contains(&[0, 0, 1]) && steps.contains(&[0, 1, 0]));
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn steps(&self) -> Vec<[isize; 3]> {
        match &self.layout {
            NetworkLayout::Grid { offsets, .. } => {
                offsets.iter().map(|offset| offset.displacement).collect()
            }
            NetworkLayout::Graph(_) => Vec::new(),
        }
    }

    /// Returns the edge list of a general graph, or `None` for a grid.
    #[cfg(feature = "python")]
    pub(crate) fn edge_endpoints(&self) -> Option<&[[u32; 2]]> {
        match &self.layout {
            NetworkLayout::Grid { .. } => None,
            NetworkLayout::Graph(graph) => Some(&graph.endpoints),
        }
    }

    pub(super) fn edge_count(&self) -> usize {
        match &self.layout {
            NetworkLayout::Grid { grid, index_deltas, .. } => {
                grid.pixels().saturating_mul(index_deltas.len())
            }
            NetworkLayout::Graph(graph) => graph.endpoints.len(),
        }
    }

    pub(super) fn max_degree(&self) -> usize {
        match &self.layout {
            NetworkLayout::Grid { index_deltas, .. } => 2 * index_deltas.len(),
            NetworkLayout::Graph(graph) => graph.max_degree(),
        }
    }

    /// Returns whether this is a grid that is much longer along one axis than along the others.
    pub(super) fn is_elongated(&self) -> bool {
        let NetworkLayout::Grid { grid, .. } = &self.layout else { return false };
        let mut dims = grid.dims();
        dims.sort_unstable();
        dims[2] > ELONGATED_ASPECT_RATIO * dims[1]
    }

    pub(super) fn mask(&self) -> Option<&[bool]> {
        match &self.layout {
            NetworkLayout::Grid { grid, .. } => grid.mask(),
            NetworkLayout::Graph(_) => None,
        }
    }

    /// Calls `visit` with each neighbor of `node` and the arc from `node` to that neighbor.
    #[inline]
    pub(super) fn for_each_neighbor(&self, node: usize, mut visit: impl FnMut(usize, usize)) {
        match &self.layout {
            NetworkLayout::Grid { grid, index_deltas, .. } => GridTopology { index_deltas }
                .neighbors(node)
                .filter(|&(neighbor, _)| neighbor < grid.pixels())
                .for_each(|(neighbor, arc)| visit(neighbor, arc)),
            NetworkLayout::Graph(graph) => {
                graph.neighbors(node).for_each(|(neighbor, arc)| visit(neighbor, arc));
            }
        }
    }

    /// Returns `N` values per edge, which `fill_run` writes one run at a time, in parallel. Edges
    /// with an endpoint outside the grid or its mask get zeros.
    pub(super) fn collect_edge_values<T: Pod + Send, const N: usize>(
        &self,
        fill_run: &(dyn Fn(Run, [&mut [T]; N]) + Sync),
        control: Control,
    ) -> Result<Vec<[T; N]>> {
        let mut values = memory::allocate_zeroed::<[T; N]>(self.edge_count())?;
        // An item is a pixel of a grid or an edge of a general graph.
        let edges_per_item = self.steps().len().max(1);
        let progress = control.create_counter(values.len());
        let tasks = values.par_chunks_mut(ITEMS_PER_TASK * edges_per_item);
        tasks.enumerate().try_for_each(|(task_index, task_values)| {
            let first_item = task_index * ITEMS_PER_TASK;
            let item_count = task_values.len() / edges_per_item;
            let mut buffers = [(); N].map(|()| vec![T::zeroed(); item_count]);
            self.for_each_run(first_item..first_item + item_count, |run| {
                let run_len = run.range.len();
                fill_run(run.clone(), buffers.each_mut().map(|buffer| &mut buffer[..run_len]));
                if let Some(mask) = self.mask() {
                    zero_masked_edges(mask, &run, &mut buffers);
                }
                let run_values = buffers.each_ref().map(|buffer| &buffer[..run_len]);
                let first_edge = (run.range.start - first_item) * edges_per_item;
                let items = task_values[first_edge..].chunks_exact_mut(edges_per_item);
                (0..run_len).zip(items).for_each(|(i, item_edges)| {
                    item_edges[run.step] = run_values.map(|buffer| buffer[i]);
                });
            });
            progress.add(task_values.len())
        })?;
        Ok(values)
    }

    /// Calls `visit` with each run of edges whose tails are the pixels `items`. On a general
    /// graph, `items` are edge indices and form a single run.
    pub(crate) fn for_each_run(&self, items: Range<usize>, mut visit: impl FnMut(Run)) {
        let NetworkLayout::Grid { grid, offsets, .. } = &self.layout else {
            return visit(Run { step: 0, range: items.clone(), neighbours: items });
        };
        for row in items.start / grid.width()..items.end.div_ceil(grid.width()) {
            for (step, &offset) in offsets.iter().enumerate() {
                let Some(in_bounds) = grid.get_in_bounds_run(row, offset) else { continue };
                let range = in_bounds.start.max(items.start)..in_bounds.end.min(items.end);
                if !range.is_empty() {
                    visit(Run { step, neighbours: offset.get_neighbor_run(&range), range });
                }
            }
        }
    }
}

/// Zeroes the entries of `buffers` for the edges of `run` that have an endpoint outside `mask`.
#[inline]
fn zero_masked_edges<T: Pod>(mask: &[bool], run: &Run, buffers: &mut [Vec<T>]) {
    let tail_mask = &mask[run.range.clone()];
    let head_mask = &mask[run.neighbours.clone()];
    for (i, (&is_tail_valid, &is_head_valid)) in tail_mask.iter().zip(head_mask).enumerate() {
        if !(is_tail_valid && is_head_valid) {
            buffers.iter_mut().for_each(|buffer| buffer[i] = T::zeroed());
        }
    }
}
