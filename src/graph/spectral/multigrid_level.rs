//! One level of the multigrid hierarchy of the eigenproblem, and its coarsening.

use std::borrow::Cow;

use super::Affinity;
use super::affinity::sum_row;
use super::vector_block::{BlockRow, multiply_laplacian_row};
use crate::graph::Csr;
use crate::graph::coarsening::{
    IncidentWeights, Sparsity, build_coarse_graph, build_interpolation, choose_seeds,
};
use crate::numeric::simd::vectorized;
use crate::{Control, Grid, Result, memory};

/// The fraction of a node's total weight that must lead to seeds (β).
const SEED_WEIGHT_FRACTION: f32 = 0.2;

/// This fraction of a node's largest weight is also sufficient, which matters for nodes with many
/// equal weights.
const STRONGEST_WEIGHT_FRACTION: f32 = 0.5;

const INTERPOLATION_SPARSITY: Sparsity = Sparsity { max_parents: 4, min_weight_fraction: 0.2 };

/// The generalized eigenproblem Ly = μMy on one graph.
pub(super) struct MultigridLevel<'a> {
    /// The graph whose Laplacian is L. Coarse graphs have some negative weights.
    pub graph: Cow<'a, Csr>,
    /// The diagonal of the mass matrix M.
    pub masses: Cow<'a, [f32]>,
    /// The connected component of the finest graph that contains each node.
    pub component_labels: Vec<u32>,
    /// The diagonal of the Jacobi smoother. It is at least half of each absolute row sum of L,
    /// which guarantees convergence.
    pub jacobi_diagonal: Vec<f32>,
    /// The interpolation P from this level to the next finer one.
    pub interpolation: Csr,
    /// Pᵀ.
    pub restriction: Csr,
}

impl<'a> MultigridLevel<'a> {
    /// Creates the finest level.
    pub(super) fn from_affinity(
        affinity: &'a Affinity,
        component_labels: Vec<u32>,
    ) -> Result<Self> {
        let graph = &affinity.edges;
        Ok(Self {
            graph: Cow::Borrowed(graph),
            masses: Cow::Borrowed(&affinity.volumes),
            component_labels,
            jacobi_diagonal: graph.map_rows(|node| sum_row(graph, node))?,
            interpolation: Csr::empty(0)?,
            restriction: Csr::empty(0)?,
        })
    }

    pub(super) fn node_count(&self) -> usize {
        self.graph.rows()
    }

    /// Sets `output` to the rows of the product of L and `input`, starting at `first_node`.
    pub(super) fn apply_laplacian(
        &self,
        input: &[BlockRow],
        first_node: usize,
        output: &mut [BlockRow],
    ) {
        let graph = &*self.graph;
        vectorized!(simd => for (node, output_row) in (first_node..).zip(output) {
            *output_row = multiply_laplacian_row(simd, graph, node, input).into();
        });
    }

    /// Returns the Galerkin level PᵀLP, or `None` if more than 90% of the nodes would be seeds.
    pub(super) fn coarsen(&self, control: Control) -> Result<Option<Self>> {
        let graph = &*self.graph;
        let get_required_weight = |_, weights: IncidentWeights| {
            (SEED_WEIGHT_FRACTION * weights.total).min(STRONGEST_WEIGHT_FRACTION * weights.max)
        };
        let seeds = choose_seeds(graph, None, get_required_weight, control)?;
        if seeds.len() > self.node_count() / 10 * 9 {
            return Ok(None);
        }
        let prolongation = build_interpolation(graph, &seeds, INTERPOLATION_SPARSITY, control)?;
        let self_loops = graph.map_rows(|node| -sum_row(graph, node))?;
        self.build_coarse_level(&seeds, prolongation, graph, &self_loops, &self.masses, control)
            .map(Some)
    }

    /// Returns the next level of DNCuts. It keeps the nodes whose coordinates in `grid` are all
    /// multiples of `stride`, and the nodes that have no strong edge to one of those.
    ///
    /// `node_pixels` is the pixel of each node, and is reduced to the kept nodes.
    pub(super) fn decimate(
        &self,
        grid: &Grid,
        node_pixels: &mut Vec<u32>,
        stride: usize,
        control: Control,
    ) -> Result<Self> {
        let graph = &*self.graph;
        let is_on_lattice = graph.map_rows(|node| {
            let position = grid.unravel_index(node_pixels[node] as usize);
            position.iter().all(|coordinate| coordinate.is_multiple_of(stride))
        })?;
        // The affinity of a node to itself is that to its most similar neighbor.
        let self_affinities = graph.map_rows(|node| {
            let (_, weights) = graph.row(node);
            let max_weight = weights.iter().copied().reduce(f32::max).unwrap_or(0.0);
            max_weight.max(self.masses[node] * 1e-6)
        })?;
        let is_kept = graph.map_rows(|node| {
            let is_strong_lattice_edge = |(neighbor, weight): (usize, f32)| {
                is_on_lattice[neighbor] && weight >= 0.1 * self_affinities[node]
            };
            is_on_lattice[node] || !graph.entries(node).any(is_strong_lattice_edge)
        })?;
        let mut seeds = memory::with_capacity(is_kept.len())?;
        let mut seed_columns = memory::allocate_zeroed(is_kept.len())?;
        for node in (0..self.node_count()).filter(|&node| is_kept[node]) {
            seed_columns[node] = seeds.len() as u32;
            seeds.push(node as u32);
        }
        *node_pixels = memory::collect(seeds.iter().map(|&seed| node_pixels[seed as usize]))?;

        let iter_seed_weights = |node: usize| {
            let edges =
                graph.entries(node).filter(|&(neighbor, weight)| is_kept[neighbor] && weight > 0.0);
            edges.chain(is_kept[node].then(|| (node, self_affinities[node])))
        };
        let row_sums = graph
            .map_rows(|node| iter_seed_weights(node).map(|(_, weight)| weight).sum::<f32>())?;
        let fill_row = |node: usize, (): &mut (), entries: &mut Vec<(u32, f32)>| {
            memory::reserve(entries, graph.row_range(node).len() + 1)?;
            let normalize_entry =
                |(seed, weight): (usize, f32)| (seed_columns[seed], weight / row_sums[node]);
            entries.extend(iter_seed_weights(node).map(normalize_entry));
            Ok(())
        };
        let shape = [self.node_count(), seeds.len()];
        let prolongation = Csr::from_rows(shape, control, || Ok(()), fill_row)?;
        // With S the kept columns and P = S / row_sums, SᵀP equals Pᵀ diag(row_sums) P.
        let empty_graph = Csr::empty(self.node_count())?;
        self.build_coarse_level(&seeds, prolongation, &empty_graph, &row_sums, &row_sums, control)
    }

    /// Returns the level with the graph Pᵀ(`fine_graph` + diag(`self_loops`))P and the masses
    /// Pᵀ`fine_masses`, where P is `interpolation`.
    fn build_coarse_level(
        &self,
        seeds: &[u32],
        interpolation: Csr,
        fine_graph: &Csr,
        self_loops: &[f32],
        fine_masses: &[f32],
        control: Control,
    ) -> Result<Self> {
        let restriction = interpolation.transpose()?;
        let mut graph = build_coarse_graph(
            fine_graph,
            Some(self_loops),
            &interpolation,
            &restriction,
            control,
        )?;
        // The rows of a Laplacian sum to 0, so its diagonal is implicit.
        zero_diagonal(&mut graph)?;
        let masses = restriction.map_rows(|seed| {
            let entries = restriction.entries(seed);
            entries.map(|(node, coefficient)| coefficient * fine_masses[node]).sum()
        })?;
        let component_labels =
            memory::collect(seeds.iter().map(|&seed| self.component_labels[seed as usize]))?;
        let jacobi_diagonal = graph.map_rows(|node| {
            let (_, weights) = graph.row(node);
            weights.iter().map(|weight| weight.max(0.0)).sum()
        })?;
        Ok(Self {
            graph: Cow::Owned(graph),
            masses: Cow::Owned(masses),
            component_labels,
            jacobi_diagonal,
            interpolation,
            restriction,
        })
    }

    /// Returns the nonzero value of the M-normalized indicator vector of each of the first
    /// `component_count` components.
    pub(super) fn compute_indicator_values(&self, component_count: usize) -> Vec<f64> {
        let mut volumes = vec![0.0; component_count];
        for (&component, &mass) in self.component_labels.iter().zip(self.masses.iter()) {
            if let Some(volume) = volumes.get_mut(component as usize) {
                *volume += f64::from(mass);
            }
        }
        volumes.into_iter().map(|volume| volume.sqrt().recip()).collect()
    }
}

fn zero_diagonal(matrix: &mut Csr) -> Result<()> {
    const NOT_STORED: u32 = u32::MAX;
    let diagonal_indices = matrix.map_rows(|row| {
        let index = matrix.row_range(row).find(|&index| matrix.indices[index] == row as u32);
        index.map_or(NOT_STORED, |index| index as u32)
    })?;
    for &index in diagonal_indices.iter().filter(|&&index| index != NOT_STORED) {
        matrix.values[index as usize] = 0.0;
    }
    Ok(())
}
