//! Naive reference implementations, which share no code with the crate.

use std::collections::BTreeMap;

use super::inputs::Graph;

#[track_caller]
pub(super) fn assert_close(actual: f64, expected: f64, tolerance: f64, seed: u64) {
    let max_error = tolerance * expected.abs().max(1.0);
    assert!(
        (actual - expected).abs() <= max_error,
        "seed {seed}: expected {expected}, got {actual}"
    );
}

pub(super) fn compute_mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Returns the sum of the squared deviations of `values` from their mean.
pub(super) fn sum_squared_deviations(values: &[f64]) -> f64 {
    let mean = compute_mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// Returns the ascending indices at which each label occurs.
pub(super) fn group_indices(labels: &[u32]) -> BTreeMap<u32, Vec<usize>> {
    let mut groups: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    for (index, &label) in labels.iter().enumerate() {
        groups.entry(label).or_default().push(index);
    }
    groups
}

/// Numbers the distinct `keys` from 1, in order of first occurrence.
pub(super) fn relabel_sequentially(keys: &[usize]) -> Vec<u32> {
    let mut label_by_key = BTreeMap::new();
    let mut labels = Vec::new();
    for key in keys {
        let next_label = label_by_key.len() as u32 + 1;
        labels.push(*label_by_key.entry(key).or_insert(next_label));
    }
    labels
}

/// Labels from 1 the components that edges of at most `max_weight` connect, by flood fill.
pub(super) fn flood_fill(graph: &Graph, max_weight: f64) -> Vec<u32> {
    let mut neighbors = vec![Vec::new(); graph.node_count];
    for (first, second, _) in graph.iter_edges().filter(|&(_, _, weight)| weight <= max_weight) {
        neighbors[first].push(second);
        neighbors[second].push(first);
    }
    let mut labels = vec![0; graph.node_count];
    let mut component_count = 0;
    for start in 0..graph.node_count {
        if labels[start] != 0 {
            continue;
        }
        component_count += 1;
        let mut stack = vec![start];
        while let Some(node) = stack.pop() {
            labels[node] = component_count;
            stack.extend(neighbors[node].iter().filter(|&&neighbor| labels[neighbor] == 0));
        }
    }
    labels
}

/// Returns the ascending edge weights of a minimum spanning forest, by Prim's algorithm.
pub(super) fn compute_prim_weights(graph: &Graph) -> Vec<f64> {
    let mut is_in_forest = vec![false; graph.node_count];
    let mut weights = Vec::new();
    while let Some(root) = is_in_forest.iter().position(|&is_included| !is_included) {
        is_in_forest[root] = true;
        while let Some((first, second, weight)) = graph
            .iter_edges()
            .filter(|&(first, second, _)| is_in_forest[first] != is_in_forest[second])
            .min_by(|left, right| left.2.total_cmp(&right.2))
        {
            is_in_forest[first] = true;
            is_in_forest[second] = true;
            weights.push(weight);
        }
    }
    weights.sort_by(f64::total_cmp);
    weights
}

/// Runs Felzenszwalb and Huttenlocher's algorithm, with a relabeling in place of union-find.
pub(super) fn segment_by_local_variation(graph: &Graph, scale: f64, min_size: usize) -> Vec<u32> {
    let mut edges: Vec<_> = graph.iter_edges().collect();
    edges.sort_by(|left, right| left.2.total_cmp(&right.2));
    let mut components: Vec<usize> = (0..graph.node_count).collect();
    let mut internal_differences = vec![0.0; graph.node_count];
    for is_min_size_pass in [false, true] {
        for &(first, second, weight) in &edges {
            let pair = [components[first], components[second]];
            let sizes = pair.map(|id| components.iter().filter(|&&other| other == id).count());
            let should_merge = if is_min_size_pass {
                sizes.iter().any(|&size| size < min_size)
            } else {
                (0..2).all(|i| weight <= internal_differences[pair[i]] + scale / sizes[i] as f64)
            };
            if pair[0] != pair[1] && should_merge {
                internal_differences[pair[0]] = weight;
                for id in components.iter_mut().filter(|id| **id == pair[1]) {
                    *id = pair[0];
                }
            }
        }
    }
    relabel_sequentially(&components)
}
