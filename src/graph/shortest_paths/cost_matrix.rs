//! Shortest paths in a user-supplied sparse graph.

use super::{Dijkstra, OutgoingArcs, estimate_bucket_width};
use crate::error::{require, require_indices_below};
use crate::graph::csr::{Csr, CsrView};
use crate::{Control, Error, Result, memory};

/// A directed graph, borrowed as a cost matrix in compressed sparse row format.
///
/// ```
/// # use partita::{Control, graph::{CostMatrix, shortest_paths}};
/// let single_arc = CostMatrix::new(&[0, 1, 1], &[1], &[2.5])?;
/// let paths = shortest_paths(&single_arc, &[1], f64::INFINITY, Control::NONE)?;
/// assert_eq!(paths.distances, [f64::INFINITY, 0.0]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CostMatrix<'a>(CsrView<'a, f64>);

impl<'a> CostMatrix<'a> {
    /// Creates a graph in which node `n` has the outgoing arcs `row_starts[n]..row_starts[n + 1]`.
    /// Self-loops, parallel arcs and zero costs are allowed. An infinite cost means no arc.
    ///
    /// ```
    /// # use partita::graph::CostMatrix;
    /// assert!(CostMatrix::new(&[0, 1, 2], &[1, 0], &[2.5, 4.0]).is_ok());
    /// assert!(CostMatrix::new(&[0, 1, 2], &[1, 0], &[2.5, -4.0]).is_err());
    /// ```
    ///
    /// # Errors
    /// If the arrays do not describe a square matrix, or a cost is negative or NaN.
    pub fn new(row_starts: &'a [u32], heads: &'a [u32], costs: &'a [f64]) -> Result<Self> {
        let matrix = CsrView::new(row_starts, heads, costs, "costs")?;
        require_indices_below("heads", matrix.indices, matrix.row_count())?;
        // A fold without early exit vectorizes.
        let is_valid = matrix.values.iter().fold(true, |all, &cost| all & (cost >= 0.0));
        if !is_valid && let Some(index) = costs.iter().position(|cost| cost.is_nan() || *cost < 0.0)
        {
            let actual = format_args!("{} at index {index}", costs[index]);
            return Err(Error::invalid_argument("costs", actual, "at least 0"));
        }
        Ok(Self(matrix))
    }
}

/// Borrows a matrix such as that of [`affinity`](crate::features::affinity()), with its values as
/// the costs.
///
/// ```
/// # use partita::{Control, ImageView, features::affinity, graph::{CostMatrix, shortest_paths}};
/// let image = ImageView::interleaved(&[10u8, 10, 200], &[1, 3], 1)?;
/// let options = partita::features::AffinityOptions::default().with_radius(1.0);
/// let matrix = affinity::<f64>(&image, &options, Control::NONE)?;
/// let graph = CostMatrix::try_from(&matrix)?;
/// let paths = shortest_paths(&graph, &[0], f64::INFINITY, Control::NONE)?;
/// assert_eq!(paths.predecessors, [-1, 0, 1]);
/// # Ok::<(), partita::Error>(())
/// ```
impl<'a> TryFrom<&'a Csr<f64>> for CostMatrix<'a> {
    type Error = Error;

    fn try_from(matrix: &'a Csr<f64>) -> Result<Self> {
        Self::new(matrix.row_starts(), matrix.indices(), matrix.values())
    }
}

impl OutgoingArcs for CostMatrix<'_> {
    #[inline(always)]
    fn for_each_arc(&mut self, node: u32, mut visit: impl FnMut(u32, f64)) -> Result<()> {
        let (heads, costs) = self.0.row(node as usize);
        heads.iter().zip(costs).for_each(|(&head, &cost)| visit(head, cost));
        Ok(())
    }
}

/// A shortest-path forest.
///
/// ```
/// # use partita::{Control, graph::{CostMatrix, shortest_paths}};
/// let chain = CostMatrix::new(&[0, 1, 2, 2], &[1, 2], &[1.0, 1.0])?;
/// let paths = shortest_paths(&chain, &[0], f64::INFINITY, Control::NONE)?;
/// assert_eq!(paths.predecessors, [-1, 0, 1]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct ShortestPaths {
    /// The distance from the nearest source to each node, or infinity if there is no path.
    pub distances: Vec<f64>,
    /// The previous node on the path to each node, or -1 for sources and nodes without a path.
    pub predecessors: Vec<i32>,
}

/// Computes the shortest paths from the nearest of `sources` to all nodes within the distance
/// `limit`, which may be infinite, by Dijkstra's algorithm.
///
/// The time is typically linear in the number of arcs reached, with an extra factor of log(nodes)
/// in the worst case.
///
/// ```
/// use partita::Control;
/// use partita::graph::{CostMatrix, shortest_paths};
///
/// let graph = CostMatrix::new(&[0, 2, 3, 3], &[1, 2, 2], &[1.0, 5.0, 2.0])?;
/// let paths = shortest_paths(&graph, &[0], f64::INFINITY, Control::NONE)?;
/// assert_eq!(paths.distances, [0.0, 1.0, 3.0]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If a source is out of bounds, `limit` is negative or NaN, an allocation fails, or the call is
/// canceled.
pub fn shortest_paths(
    graph: &CostMatrix,
    sources: &[u32],
    limit: f64,
    control: Control,
) -> Result<ShortestPaths> {
    let node_count = graph.0.row_count();
    require_indices_below("sources", sources, node_count)?;
    require(limit >= 0.0, "limit", limit, "at least 0")?;
    let sample_stride = (graph.0.values.len() / 512) | 1;
    let sampled_costs = graph.0.values.iter().step_by(sample_stride).copied();
    let mut search = Dijkstra::new(node_count, estimate_bucket_width(sampled_costs))?;
    search.restart(sources.iter().copied())?;
    let mut graph = *graph;
    search.run(&mut graph, control, |search| search.is_settled_up_to(limit))?;

    let apply_limit = |distance: f64| if distance <= limit { distance } else { f64::INFINITY };
    let distance_keys = search.forest.distance_keys.into_iter();
    let distances: Vec<_> = distance_keys.map(|key| apply_limit(key.to_distance())).collect();
    let nodes = search.forest.parents.iter().zip(&distances).enumerate();
    let predecessors = memory::collect(nodes.map(|(node, (&parent, distance))| {
        let has_predecessor = distance.is_finite() && parent as usize != node;
        if has_predecessor { parent as i32 } else { -1 }
    }))?;
    Ok(ShortestPaths { distances, predecessors })
}
