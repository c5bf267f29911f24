//! Affinity graphs, whose edge weights are similarities.

use super::AffinityMatrix;
use crate::graph::csr::{ROWS_PER_TASK, map_rows};
use crate::graph::{Csr, DisjointSets};
use crate::{Control, Error, Result, memory};

/// Smaller weights are raised to this fraction of the maximum, so that `f32` can represent their
/// products.
const MIN_RELATIVE_WEIGHT: f64 = 1e-30;

/// The maximum difference between the two entries of an edge, as a fraction of the larger.
const SYMMETRY_TOLERANCE: f32 = 1e-4;

/// An undirected graph with positive weights, in the form that the spectral methods use.
///
/// ```
/// use partita::features::{AffinityOptions, affinity};
/// use partita::graph::spectral::Affinity;
/// use partita::{Control, ImageView};
///
/// let image = ImageView::interleaved(&[10u8, 10, 200, 200], &[2, 2], 1)?;
/// let matrix = affinity::<f64>(&image, &AffinityOptions::default(), Control::NONE)?;
/// assert_eq!(Affinity::new((&matrix).into(), Control::NONE)?.nodes(), 4);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Affinity {
    /// The edge weights, without self-loops.
    pub(crate) edges: Csr,
    /// The weighted degree of each node, including its self-loop.
    pub(crate) volumes: Vec<f32>,
    /// The input weight that corresponds to a stored weight of 1.
    pub(super) weight_scale: f64,
}

impl Affinity {
    /// Copies `affinity` into a graph. A zero entry is not an edge, and a diagonal entry adds to
    /// the degree of its node.
    ///
    /// ```
    /// # use partita::{Control, graph::spectral::{Affinity, AffinityMatrix}};
    /// let symmetric = AffinityMatrix::new(&[0, 1, 2], &[1, 0], &[3.0, 3.0])?;
    /// assert!(Affinity::new(symmetric, Control::NONE).is_ok());
    /// let asymmetric = AffinityMatrix::new(&[0, 1, 2], &[1, 0], &[3.0, 1.0])?;
    /// assert!(Affinity::new(asymmetric, Control::NONE).is_err());
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `affinity` is malformed or not symmetric, a value is negative or not finite, an
    /// allocation fails, or the call is canceled.
    pub fn new(affinity: AffinityMatrix, control: Control) -> Result<Self> {
        let max_weight = affinity.validate_entries()?;
        let matrix = affinity.0;
        let weight_scale = max_weight.max(f64::MIN_POSITIVE);
        let inverse_scale = weight_scale.recip();
        let normalize = |weight: f64| (weight * inverse_scale).max(MIN_RELATIVE_WEIGHT) as f32;
        let iter_edges = |row: usize| {
            matrix
                .entries(row)
                .filter(move |&(column, weight)| (column != row) & (weight > 0.0))
                .map(|(column, weight)| (column as u32, normalize(weight)))
        };
        let mut edges = build_square_matrix(matrix.row_count(), control, iter_edges)?;
        symmetrize_weights(&mut edges, control)?;
        let volumes = edges.map_rows(|row| {
            let diagonal = affinity.get_diagonal(row);
            let self_loop = if diagonal > 0.0 { normalize(diagonal) } else { 0.0 };
            sum_row(&edges, row) + self_loop
        })?;
        Ok(Self { edges, volumes, weight_scale })
    }

    /// Wraps a symmetric matrix that has no self-loops, and weights of at most about 1.
    pub(crate) fn from_edges(edges: Csr) -> Result<Self> {
        let volumes = edges.map_rows(|row| sum_row(&edges, row))?;
        Ok(Self { edges, volumes, weight_scale: 1.0 })
    }

    /// Returns the number of nodes.
    ///
    /// ```
    /// # use partita::{Control, graph::spectral::{Affinity, AffinityMatrix}};
    /// # let weights = [9.0, 9.0, 1.0, 1.0, 9.0, 9.0];
    /// # let matrix = AffinityMatrix::new(&[0, 1, 3, 5, 6], &[1, 0, 2, 1, 3, 2], &weights)?;
    /// # let graph = Affinity::new(matrix, Control::NONE)?;
    /// // `graph` is a chain of four nodes, with weights 9, 1 and 9.
    /// assert_eq!(graph.nodes(), 4);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn nodes(&self) -> usize {
        self.volumes.len()
    }

    /// Returns the nodes of positive degree, in ascending order.
    pub(super) fn find_nodes_with_volume(&self) -> Result<Vec<u32>> {
        let mut nodes = memory::collect(0..self.nodes() as u32)?;
        nodes.retain(|&node| self.volumes[node as usize] > 0.0);
        Ok(nodes)
    }

    /// Returns the subgraph induced by `nodes`, which must be ascending. Volumes are unchanged.
    pub(crate) fn extract_subgraph(&self, nodes: &[u32], control: Control) -> Result<Self> {
        let first_node = nodes.first().map_or(0, |&node| node as usize);
        let last_node = nodes.last().map_or(0, |&node| node as usize);
        // One more than the index in the subgraph, or 0 for a node outside it.
        let mut local_ids = memory::allocate_zeroed::<u32>(last_node - first_node + 1)?;
        for (local_id, &node) in (1..).zip(nodes) {
            local_ids[node as usize - first_node] = local_id;
        }
        let iter_edges = |row: usize| {
            self.edges.entries(nodes[row] as usize).filter_map(|(neighbor, weight)| {
                let local_id = local_ids.get(neighbor.wrapping_sub(first_node))?;
                Some((local_id.checked_sub(1)?, weight))
            })
        };
        let edges = build_square_matrix(nodes.len(), control, iter_edges)?;
        let volumes = memory::collect(nodes.iter().map(|&node| self.volumes[node as usize]))?;
        Ok(Self { edges, volumes, weight_scale: self.weight_scale })
    }

    /// Labels the connected components of the edges that satisfy `should_connect`, from 0 in order
    /// of their first node. Returns the label of each node and the component count.
    pub(crate) fn label_components(
        &self,
        should_connect: impl Fn(usize, usize) -> bool,
        control: Control,
    ) -> Result<(Vec<u32>, usize)> {
        let mut sets = DisjointSets::new(self.nodes())?;
        for node in 0..self.nodes() {
            if node.is_multiple_of(ROWS_PER_TASK) {
                control.check_cancellation()?;
            }
            let mut root = sets.find(node as u32);
            let (neighbors, _) = self.edges.row(node);
            for &neighbor in neighbors {
                // The parent of nearly every earlier neighbor is already this node's root.
                if (neighbor < node as u32) & (sets.parents[neighbor as usize] != root)
                    && should_connect(node, neighbor as usize)
                {
                    sets.union(root, neighbor);
                    root = sets.find(root);
                }
            }
            sets.set_parent(node as u32, root);
        }
        sets.into_labels()
    }

    /// Labels the connected components from 0 by descending volume. Returns the label of each node
    /// and the component count.
    pub(super) fn label_components_by_volume(&self, control: Control) -> Result<(Vec<u32>, usize)> {
        let (mut labels, component_count) = self.label_components(|_, _| true, control)?;
        let volumes = self.sum_volumes_by_label(&labels, component_count)?;
        let mut sorted_labels = memory::collect(0..component_count as u32)?;
        sorted_labels.sort_unstable_by(|&left, &right| {
            volumes[right as usize].total_cmp(&volumes[left as usize]).then(left.cmp(&right))
        });
        let mut ranks = memory::allocate_zeroed(component_count)?;
        for (rank, label) in (0..).zip(sorted_labels) {
            ranks[label as usize] = rank;
        }
        for label in &mut labels {
            *label = ranks[*label as usize];
        }
        Ok((labels, component_count))
    }

    /// Returns the total volume of the nodes with each label in `0..label_count`.
    pub(crate) fn sum_volumes_by_label(
        &self,
        labels: &[u32],
        label_count: usize,
    ) -> Result<Vec<f64>> {
        let mut totals = memory::allocate_zeroed::<f64>(label_count)?;
        for (&label, &volume) in labels.iter().zip(&self.volumes) {
            totals[label as usize] += f64::from(volume);
        }
        Ok(totals)
    }
}

/// Builds a square matrix. `iter_row` is called twice per row: to count entries and to store them.
fn build_square_matrix<Row: Iterator<Item = (u32, f32)>>(
    row_count: usize,
    control: Control,
    iter_row: impl Fn(usize) -> Row + Sync,
) -> Result<Csr> {
    let row_lengths = map_rows(row_count, |row| iter_row(row).count() as u32)?;
    Csr::from_row_lengths(row_lengths, row_count, control, |rows, indices, values| {
        rows.flat_map(&iter_row).enumerate().for_each(|(entry_index, (column, value))| {
            indices[entry_index] = column;
            values[entry_index] = value;
        });
        Ok(())
    })
}

/// Returns the sum of the values in `row`.
#[inline(always)]
pub(super) fn sum_row(matrix: &Csr, row: usize) -> f32 {
    let (_, values) = matrix.row(row);
    sum_values(values)
}

/// Sums `values` in a fixed order that vectorizes.
#[inline(always)]
pub(super) fn sum_values(values: &[f32]) -> f32 {
    let (chunks, remainder) = values.as_chunks::<8>();
    let lane_sums =
        chunks.iter().fold([0.0; 8], |sums, chunk| std::array::from_fn(|i| sums[i] + chunk[i]));
    lane_sums.iter().chain(remainder).sum()
}

/// Replaces both entries of each edge with their mean, and fails if they differ by more than the
/// tolerance. Rows must be sorted.
fn symmetrize_weights(edges: &mut Csr, control: Control) -> Result<()> {
    let reject_entry = |row: usize, column: usize| {
        let actual = format_args!("different values at ({row}, {column}) and ({column}, {row})");
        Err(Error::invalid_argument("affinity", actual, "symmetric, for example (A + A.T) / 2"))
    };
    // For each row, the first entry that has not been matched with an entry of an earlier row.
    let mut cursors = memory::copy_slice(&edges.row_starts[..edges.rows()])?;
    let row_starts = &edges.row_starts;
    let indices = &edges.indices;
    let values = &mut edges.values;
    for row in 0..cursors.len() {
        if row.is_multiple_of(ROWS_PER_TASK) {
            control.check_cancellation()?;
        }
        for entry_index in cursors[row] as usize..row_starts[row + 1] as usize {
            let column = indices[entry_index] as usize;
            let transposed_index = cursors[column] as usize;
            if column < row
                || transposed_index == row_starts[column + 1] as usize
                || indices[transposed_index] > row as u32
            {
                return reject_entry(row, column);
            }
            if indices[transposed_index] < row as u32 {
                return reject_entry(column, indices[transposed_index] as usize);
            }
            let upper = values[entry_index];
            let lower = values[transposed_index];
            if upper != lower {
                if (upper - lower).abs() > SYMMETRY_TOLERANCE * upper.max(lower) {
                    return reject_entry(row, column);
                }
                let mean = upper.midpoint(lower);
                values[entry_index] = mean;
                values[transposed_index] = mean;
            }
            cursors[column] += 1;
        }
    }
    Ok(())
}
