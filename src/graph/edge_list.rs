//! A user-supplied graph in edge-list form.

use rayon::prelude::*;

use super::Edge;
use super::edge_sort::sort_edges;
use crate::error::{require_count_at_most, require_indices_below, require_length};
use crate::{Control, Error, Grid, Result, memory};

/// An undirected graph, borrowed as an edge list. Edges of equal weight are processed in list
/// order.
///
/// ```
/// # use partita::{Control, graph::{EdgeList, minimum_spanning_tree}};
/// let parallel_edges = EdgeList::new(2, &[[0, 1], [1, 0]], &[2.0, 2.0])?;
/// assert_eq!(minimum_spanning_tree(&parallel_edges, Control::NONE)?, [0]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct EdgeList<'a> {
    pub(super) node_count: usize,
    endpoints: &'a [[u32; 2]],
    pub(super) weights: &'a [f64],
}

impl<'a> EdgeList<'a> {
    /// Creates a graph on the nodes `0..node_count`. Self-loops and parallel edges are allowed.
    ///
    /// ```
    /// # use partita::graph::EdgeList;
    /// assert!(EdgeList::new(3, &[[0, 1], [1, 2]], &[0.5, 2.0]).is_ok());
    /// assert!(EdgeList::new(2, &[[0, 1], [1, 2]], &[0.5, 2.0]).is_err());
    /// ```
    ///
    /// # Errors
    /// If `endpoints` and `weights` differ in length, an endpoint is `node_count` or greater, or a
    /// weight is NaN.
    pub fn new(node_count: usize, endpoints: &'a [[u32; 2]], weights: &'a [f64]) -> Result<Self> {
        require_count_at_most("nodes", node_count as u128, Grid::MAX_PIXELS)?;
        require_count_at_most("edges", endpoints.len() as u128, u32::MAX.into())?;
        require_length("weights", weights.len(), endpoints.len())?;
        require_indices_below("endpoints", endpoints.as_flattened(), node_count)?;
        if let Some(index) = weights.iter().position(|weight| weight.is_nan()) {
            return Err(Error::NotANumber { name: "weights", index });
        }
        Ok(Self { node_count, endpoints, weights })
    }

    /// Returns the edges as sorted runs. The id of an edge is its index in the list.
    pub(super) fn sort_into_runs(&self, control: Control) -> Result<Vec<Vec<Edge<f64>>>> {
        const EDGES_PER_RUN: usize = 1 << 15;
        let edge_count = self.endpoints.len();
        let get_edge = |id: usize| Edge {
            weight: self.weights[id],
            id: id as u32,
            endpoints: self.endpoints[id],
        };
        let build_run = |scratch: &mut Vec<Edge<f64>>, start: usize| {
            let end = edge_count.min(start + EDGES_PER_RUN);
            let mut run = memory::collect((start..end).map(get_edge))?;
            sort_edges(&mut run, scratch)?;
            control.check_cancellation()?;
            Ok(run)
        };
        let run_starts = (0..edge_count).into_par_iter().step_by(EDGES_PER_RUN);
        run_starts.map_init(Vec::new, build_run).collect()
    }
}
