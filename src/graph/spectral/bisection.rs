//! Recursive two-way normalized cuts (Shi and Malik, PAMI 2000).

use std::hint::select_unpredictable;

use rayon::prelude::*;

use super::affinity::sum_row;
use super::{Affinity, DenseSolver, EigenvectorOptions, eigenvectors_with_solver};
use crate::{Control, Result, memory};

/// The number of eigenvectors after the constant one whose sweep cuts are evaluated.
const CANDIDATE_VECTOR_COUNT: usize = 3;

struct Bisection {
    /// The increase in the normalized cut value of the full partition.
    cost: f64,
    /// The nodes on each of the two sides.
    sides: Vec<Vec<u32>>,
}

/// Repeatedly bisects the class with the lowest bisection cost, until `target_count` classes are
/// non-empty. Returns the class of each node and the class count.
pub(super) fn bisect_recursively(
    graph: &Affinity,
    mut classes: Vec<u32>,
    target_count: usize,
    options: &EigenvectorOptions,
    solver: &dyn DenseSolver,
    control: Control,
) -> Result<(Vec<u32>, usize)> {
    // The node lists of the classes whose bisection has not been computed yet.
    let mut pending_classes = group_nodes_by_class(&classes)?;
    let mut class_count = pending_classes.len();
    let mut candidates = Vec::new();
    for (class, nodes) in (0..).zip(&pending_classes) {
        for &node in nodes {
            classes[node as usize] = class;
        }
    }
    while class_count < target_count {
        let divisible_classes = pending_classes.par_iter().filter(|nodes| nodes.len() > 1);
        let bisections = divisible_classes.map(|nodes| {
            compute_bisection(graph, nodes, options, solver, control.without_progress())
        });
        candidates.extend(bisections.collect::<Result<Vec<_>>>()?);
        let compare_costs = |&left: &usize, &right: &usize| {
            candidates[left].cost.total_cmp(&candidates[right].cost)
        };
        let Some(best_index) = (0..candidates.len()).min_by(compare_costs) else { break };
        pending_classes = candidates.swap_remove(best_index).sides;
        for &node in &pending_classes[1] {
            classes[node as usize] = class_count as u32;
        }
        class_count += 1;
        control.report_progress(class_count, target_count)?;
    }
    Ok((classes, class_count))
}

/// Returns the nodes of each non-empty class, in ascending order.
pub(super) fn group_nodes_by_class(classes: &[u32]) -> Result<Vec<Vec<u32>>> {
    let class_count = classes.iter().max().map_or(0, |&max_class| max_class as usize + 1);
    let mut groups = memory::allocate_filled(Vec::new(), class_count)?;
    for (node, &class) in (0..).zip(classes) {
        memory::reserve(&mut groups[class as usize], 1)?;
        groups[class as usize].push(node);
    }
    groups.retain(|nodes| !nodes.is_empty());
    Ok(groups)
}

/// Returns the best sweep cut of the subgraph that `nodes` induce in `full_graph`.
fn compute_bisection(
    full_graph: &Affinity,
    nodes: &[u32],
    options: &EigenvectorOptions,
    solver: &dyn DenseSolver,
    control: Control,
) -> Result<Bisection> {
    let subgraph = full_graph.extract_subgraph(nodes, control)?;
    let external_weights = subgraph.edges.map_rows(|node| {
        let full_weight = sum_row(&full_graph.edges, nodes[node] as usize);
        (full_weight - sum_row(&subgraph.edges, node)).max(0.0)
    })?;

    // Each additional component would add a zero eigenvalue. So only the component with the largest
    // volume is embedded, and the other nodes come last in each sweep.
    let (components, component_count) = subgraph.label_components_by_volume(control)?;
    let mut main_nodes = memory::collect(0..nodes.len() as u32)?;
    main_nodes.retain(|&node| components[node as usize] == 0);
    let mut other_nodes = memory::with_capacity(nodes.len() - main_nodes.len())?;
    other_nodes.extend((0..nodes.len() as u32).filter(|&node| components[node as usize] != 0));
    let main_component = if component_count > 1 {
        &subgraph.extract_subgraph(&main_nodes, control)?
    } else {
        &subgraph
    };
    let vector_count = main_nodes.len().min(1 + CANDIDATE_VECTOR_COUNT);
    let eigenpairs =
        eigenvectors_with_solver(main_component, vector_count, options, solver, control)?;

    // The constant vector is used only if there is no other.
    let first_vector = if vector_count > 1 { 1 } else { 0 };
    let sweep_cuts = (first_vector..vector_count).into_par_iter().map(|vector| {
        let attach_entry = |(row, &node): (usize, &u32)| (eigenpairs.get_entry(row, vector), node);
        let mut entries = memory::collect(main_nodes.iter().enumerate().map(attach_entry))?;
        entries.sort_unstable_by(|(left_value, left_node), (right_value, right_node)| {
            left_value.total_cmp(right_value).then(left_node.cmp(right_node))
        });
        let mut sweep_order = memory::with_capacity(nodes.len())?;
        sweep_order.extend(entries.iter().map(|&(_, node)| node));
        sweep_order.extend_from_slice(&other_nodes);
        control.check_cancellation()?;
        find_best_sweep_cut(&subgraph, &external_weights, &sweep_order)
    });
    let sweep_cuts = sweep_cuts.collect::<Result<Vec<_>>>()?;
    let best_cut = sweep_cuts.into_iter().min_by(|(left, _), (right, _)| left.total_cmp(right));
    let (cost, side_labels) = best_cut.unwrap_or_default();
    let mut sides = group_nodes_by_class(&side_labels)?;
    for node in sides.iter_mut().flatten() {
        *node = nodes[*node as usize];
    }
    Ok(Bisection { cost, sides })
}

/// Evaluates every split of `sweep_order` into a prefix and a suffix. Returns the minimum increase
/// in the normalized cut value, and the side of each node. `external_weights` is the total weight
/// from each node to nodes outside `graph`.
fn find_best_sweep_cut(
    graph: &Affinity,
    external_weights: &[f32],
    sweep_order: &[u32],
) -> Result<(f64, Vec<u32>)> {
    let mut positions = memory::allocate_zeroed::<u32>(sweep_order.len())?;
    for (position, &node) in (0..).zip(sweep_order) {
        positions[node as usize] = position;
    }
    // The change in the cut when each node moves to the prefix.
    let cut_deltas = graph.edges.map_rows(|node| {
        let get_signed_weight = |(neighbor, weight): (usize, f32)| {
            let is_in_suffix = positions[neighbor] > positions[node];
            f64::from(select_unpredictable(is_in_suffix, weight, -weight))
        };
        graph.edges.entries(node).map(get_signed_weight).sum::<f64>()
    })?;
    let sum_as_f64 = |values: &[f32]| values.iter().map(|&value| f64::from(value)).sum::<f64>();
    let total_volume = sum_as_f64(&graph.volumes);
    let total_external = sum_as_f64(external_weights);
    // The added term prevents rounding from giving a side of almost no volume a cost of zero.
    let normalize_cut =
        |cut: f64, volume: f64| (cut.max(0.0) + 1e-14 * total_volume) / volume.max(0.0);

    let mut cut = 0.0;
    let mut prefix_volume = 0.0;
    let mut prefix_external = 0.0;
    let mut best_cost = f64::INFINITY;
    let mut best_position = 0;
    for (position, &node) in (0..).zip(&sweep_order[..sweep_order.len() - 1]) {
        cut += cut_deltas[node as usize];
        prefix_volume += f64::from(graph.volumes[node as usize]);
        prefix_external += f64::from(external_weights[node as usize]);
        let prefix_cost = normalize_cut(cut + prefix_external, prefix_volume);
        let suffix_cost =
            normalize_cut(cut + total_external - prefix_external, total_volume - prefix_volume);
        let cost = prefix_cost + suffix_cost;
        if cost < best_cost {
            best_cost = cost;
            best_position = position;
        }
    }
    let side_labels =
        positions.into_iter().map(|position| u32::from(position > best_position)).collect();
    Ok((best_cost - total_external / total_volume, side_labels))
}
