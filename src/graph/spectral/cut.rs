//! Normalized cuts of a graph (Shi and Malik, PAMI 2000; Yu and Shi, ICCV 2003).

use std::collections::BinaryHeap;

use rayon::prelude::*;

use super::bisection::{bisect_recursively, group_nodes_by_class};
use super::discretization::discretize_eigenvectors;
use super::{
    Affinity, DenseSolver, EigenvectorOptions, SymmetricQr, eigenvectors_with_solver,
    merge_by_normalized_cut,
};
use crate::error::{require, require_indices_below, require_length};
use crate::graph::Csr;
use crate::graph::coarsening::build_coarse_graph;
use crate::{Control, Result, memory};

/// The maximum number of classes from one eigen-solve, whose cost is quadratic in their number.
const MAX_CLASSES_PER_SOLVE: usize = 40;

/// For more classes than that, the graph is first partitioned into this many subgraphs.
const TOP_LEVEL_CLASS_COUNT: usize = 24;

/// The method that converts eigenvectors to segments.
///
/// ```
/// # use partita::graph::spectral::{Affinity, AffinityMatrix, CutMethod, normalized_cut};
/// # use partita::Control;
/// # let weights = [9.0, 9.0, 1.0, 1.0, 9.0, 9.0];
/// # let matrix = AffinityMatrix::new(&[0, 1, 3, 5, 6], &[1, 0, 2, 1, 3, 2], &weights)?;
/// # let graph = Affinity::new(matrix, Control::NONE)?;
/// // `graph` is a chain of four nodes, with weights 9, 1 and 9.
/// let method = CutMethod::Recursive;
/// let options = Default::default();
/// assert_eq!(normalized_cut(&graph, 2, method, &options, Control::NONE)?, [1, 1, 2, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum CutMethod {
    /// Simultaneous K-way discretization by orthogonal rotation (Yu and Shi, ICCV 2003).
    #[default]
    KWay,
    /// Recursive two-way cuts (Shi and Malik, PAMI 2000), in order of ascending cost.
    Recursive,
}

/// Partitions `graph` into `segment_count` connected segments by normalized cuts.
///
/// Returns the label of each node, from 1, in order of each segment's first node. There is at least
/// one segment per connected component, and at most one per node. Nodes of degree 0 get label 0.
///
/// ```
/// use partita::Control;
/// use partita::graph::spectral::{Affinity, AffinityMatrix, CutMethod, normalized_cut};
///
/// // A path of four nodes, with a weak edge in the middle.
/// let weights = [1.0, 1.0, 0.01, 0.01, 1.0, 1.0];
/// let matrix = AffinityMatrix::new(&[0, 1, 3, 5, 6], &[1, 0, 2, 1, 3, 2], &weights)?;
/// let graph = Affinity::new(matrix, Control::NONE)?;
/// let options = Default::default();
/// let labels = normalized_cut(&graph, 2, CutMethod::KWay, &options, Control::NONE)?;
/// assert_eq!(labels, [1, 1, 2, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `segment_count` is 0, an eigen-solve does not converge, an allocation fails, or the call is
/// canceled.
pub fn normalized_cut(
    graph: &Affinity,
    segment_count: usize,
    method: CutMethod,
    options: &EigenvectorOptions,
    control: Control,
) -> Result<Vec<u32>> {
    normalized_cut_with_solver(graph, segment_count, method, options, &SymmetricQr, control)
}

/// Runs [`normalized_cut`] with a custom dense eigen-solver.
pub(crate) fn normalized_cut_with_solver(
    graph: &Affinity,
    segment_count: usize,
    method: CutMethod,
    options: &EigenvectorOptions,
    solver: &dyn DenseSolver,
    control: Control,
) -> Result<Vec<u32>> {
    require(segment_count > 0, "segment_count", segment_count, "at least 1")?;
    let partitioner = SpectralPartitioner { method, options, solver };
    let classes = partitioner.assign_classes(graph, segment_count, control)?;
    let is_same_class = |node: usize, neighbor: usize| classes[node] == classes[neighbor];
    let (components, component_count) = graph.label_components(is_same_class, control)?;

    let component_graph = contract_components(graph, &components, component_count, control)?;
    let volumes = graph.sum_volumes_by_label(&components, component_count)?;
    let component_edges = (0..component_count).flat_map(|row| {
        let upper_entries = component_graph.entries(row).filter(move |&(column, _)| row < column);
        upper_entries.map(move |(column, weight)| ([row as u32, column as u32], weight))
    });
    let mut sets = merge_by_normalized_cut(&volumes, component_edges, segment_count, control)?;

    let mut root_labels = memory::allocate_zeroed::<u32>(component_count)?;
    let mut label_count = 0;
    memory::collect(components.iter().map(|&component| {
        let label = &mut root_labels[sets.find(component) as usize];
        if *label == 0 && volumes[component as usize] > 0.0 {
            label_count += 1;
            *label = label_count;
        }
        *label
    }))
}

/// Returns the matrix of the total edge weight between each pair of components.
fn contract_components(
    graph: &Affinity,
    components: &[u32],
    component_count: usize,
    control: Control,
) -> Result<Csr> {
    let row_lengths = memory::allocate_filled(1, components.len())?;
    let membership =
        Csr::from_row_lengths(row_lengths, component_count, control, |nodes, columns, values| {
            columns.copy_from_slice(&components[nodes]);
            values.fill(1.0);
            Ok(())
        })?;
    build_coarse_graph(&graph.edges, None, &membership, &membership.transpose()?, control)
}

/// Returns the normalized cut value: the sum over all classes of the weight of the edges that leave
/// the class, divided by its volume.
///
/// ```
/// use partita::Control;
/// use partita::graph::spectral::{Affinity, AffinityMatrix, normalized_cut_value};
///
/// // A path of four nodes, with a weak edge in the middle.
/// let weights = [1.0, 1.0, 0.01, 0.01, 1.0, 1.0];
/// let matrix = AffinityMatrix::new(&[0, 1, 3, 5, 6], &[1, 0, 2, 1, 3, 2], &weights)?;
/// let graph = Affinity::new(matrix, Control::NONE)?;
/// assert!((normalized_cut_value(&graph, &[0, 0, 1, 1])? - 2.0 * 0.01 / 2.01).abs() < 1e-6);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `labels` does not have one entry per node, an entry is not less than the node count, or an
/// allocation fails.
pub fn normalized_cut_value(graph: &Affinity, labels: &[u32]) -> Result<f64> {
    require_length("labels", labels.len(), graph.nodes())?;
    require_indices_below("labels", labels, graph.nodes())?;
    let volumes = graph.sum_volumes_by_label(labels, graph.nodes())?;
    let node_terms = graph.edges.map_rows(|node| {
        let class = labels[node];
        let cut_edges =
            graph.edges.entries(node).filter(|&(neighbor, _)| labels[neighbor] != class);
        cut_edges.map(|(_, weight)| f64::from(weight) / volumes[class as usize]).sum::<f64>()
    })?;
    // Adding zero converts the -0 of an empty sum to +0.
    Ok(node_terms.iter().sum::<f64>() + 0.0)
}

/// The spectral stage of a normalized cut. Its classes are not necessarily connected.
#[derive(Clone, Copy)]
pub(crate) struct SpectralPartitioner<'a> {
    pub method: CutMethod,
    pub options: &'a EigenvectorOptions,
    pub solver: &'a dyn DenseSolver,
}

impl SpectralPartitioner<'_> {
    /// Returns the class of each node. There are at least `target_count` classes if that many nodes
    /// have positive volume. Nodes of volume 0 get class 0.
    pub(crate) fn assign_classes(
        self,
        graph: &Affinity,
        target_count: usize,
        control: Control,
    ) -> Result<Vec<u32>> {
        let active_nodes = graph.find_nodes_with_volume()?;
        if active_nodes.len() == graph.nodes() {
            let (classes, _) = self.partition_graph(graph, target_count, control)?;
            return Ok(classes);
        }
        let subgraph = graph.extract_subgraph(&active_nodes, control.without_progress())?;
        let (subgraph_classes, _) = self.partition_graph(&subgraph, target_count, control)?;
        let mut classes = memory::allocate_zeroed(graph.nodes())?;
        for (&node, class) in active_nodes.iter().zip(subgraph_classes) {
            classes[node as usize] = class;
        }
        Ok(classes)
    }

    /// Returns the class of each node and the class count. Every node must have positive volume.
    fn partition_graph(
        self,
        graph: &Affinity,
        target_count: usize,
        control: Control,
    ) -> Result<(Vec<u32>, usize)> {
        let Self { method, options, solver } = self;
        if target_count >= graph.nodes() {
            return Ok((memory::collect(0..graph.nodes() as u32)?, graph.nodes()));
        }
        let (components, component_count) = graph.label_components_by_volume(control)?;
        if component_count >= target_count {
            return Ok((components, component_count));
        }
        if method == CutMethod::Recursive {
            return bisect_recursively(graph, components, target_count, options, solver, control);
        }
        if target_count > MAX_CLASSES_PER_SOLVE {
            return self.partition_hierarchically(graph, target_count, control);
        }
        let eigenpairs = eigenvectors_with_solver(
            graph,
            target_count,
            options,
            solver,
            control.for_stage(0.0, 0.8),
        )?;
        let classes = discretize_eigenvectors(eigenpairs, solver, control.for_stage(0.8, 0.95))?;
        // Bisection replaces any classes that the discretization left empty.
        bisect_recursively(
            graph,
            classes,
            target_count,
            options,
            solver,
            control.for_stage(0.95, 1.0),
        )
    }

    /// Partitions `graph` into [`TOP_LEVEL_CLASS_COUNT`] subgraphs, and then each of those.
    fn partition_hierarchically(
        self,
        graph: &Affinity,
        target_count: usize,
        control: Control,
    ) -> Result<(Vec<u32>, usize)> {
        let (mut classes, group_count) =
            self.partition_graph(graph, TOP_LEVEL_CLASS_COUNT, control.for_stage(0.0, 0.5))?;
        let groups = group_nodes_by_class(&classes)?;
        let volumes = graph.sum_volumes_by_label(&classes, group_count)?;
        let quotas = apportion_classes(&groups, &volumes, target_count)?;
        let progress = control.for_stage(0.5, 1.0).create_counter(group_count);
        let silent_control = control.without_progress();
        let partitions = groups.par_iter().zip(quotas).map(|(nodes, quota)| {
            let subgraph = graph.extract_subgraph(nodes, silent_control)?;
            let partition = self.partition_graph(&subgraph, quota, silent_control)?;
            progress.add(1)?;
            Ok(partition)
        });
        let partitions = partitions.collect::<Result<Vec<_>>>()?;
        let mut class_count = 0;
        for (nodes, (local_classes, local_count)) in groups.iter().zip(partitions) {
            for (&node, local_class) in nodes.iter().zip(local_classes) {
                classes[node as usize] = class_count as u32 + local_class;
            }
            class_count += local_count;
        }
        Ok((classes, class_count))
    }
}

/// Distributes `class_count` classes among `groups` in proportion to their `volumes`, by the
/// Sainte-Laguë method. Each group gets at least one class, and at most one per node.
fn apportion_classes(
    groups: &[Vec<u32>],
    volumes: &[f64],
    class_count: usize,
) -> Result<Vec<usize>> {
    let mut quotas = memory::allocate_filled(1, groups.len())?;
    let build_entry = |group: usize, quota: usize| {
        let can_grow = quota < groups[group].len();
        let priority = volumes[group] / (quota as f64 + 0.5);
        (can_grow, priority.to_bits(), group)
    };
    let mut queue: BinaryHeap<_> = (0..groups.len()).map(|group| build_entry(group, 1)).collect();
    for _ in groups.len()..class_count {
        let Some((true, _, group)) = queue.pop() else { break };
        quotas[group] += 1;
        queue.push(build_entry(group, quotas[group]));
    }
    Ok(quotas)
}
