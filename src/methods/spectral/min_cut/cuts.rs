//! Minimum cuts that separate each seed, and each pair of adjacent seeds, from all other seeds.
//!
//! The cut function is submodular, so the minimal source side of a pair contains those of its two
//! seeds, and is disjoint from those of all other seeds. The cuts of pairs therefore involve only
//! the nodes that are on the source side of no single seed.

use std::collections::BTreeSet;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::seeds::ClusterAssignment;
use crate::graph::{Csr, MaxFlow, Network, Run};
use crate::{Control, Result, memory};

/// The integer capacity of an affinity of 1.
const CAPACITY_SCALE: f32 = 1e5;
/// The label of a node that is on the source side of no seed.
const UNASSIGNED: u32 = u32::MAX;

/// Returns a class for each node. Two nodes have the same class if no cut separates them.
pub(super) fn intersect_seed_cuts(
    graph: &Csr,
    assignments: &[ClusterAssignment],
    center_count: usize,
    control: Control,
) -> Result<Vec<u32>> {
    let labels = memory::collect(assignments.iter().map(|assignment| {
        if assignment.is_seed { assignment.nearest_centers[0] } else { UNASSIGNED }
    }))?;
    let mut cuts = SeedCuts { graph, assignments, center_count, labels };
    let single_sources: Vec<_> = (0..center_count as u32).map(|center| [center; 2]).collect();
    let single_sides = cuts.compute_source_sides(&single_sources, control.for_stage(0.0, 0.7))?;
    for (center, source_side) in (0..).zip(single_sides) {
        for node in source_side {
            cuts.labels[node as usize] = center;
        }
    }
    let pair_sources = cuts.find_adjacent_centers();
    let pair_sides = cuts.compute_source_sides(&pair_sources, control.for_stage(0.7, 1.0))?;

    // Partition refinement: the part of each class that is on a source side becomes a new class.
    let mut classes = cuts.labels;
    let mut class_count = center_count as u32;
    for source_side in pair_sides {
        let mut new_classes = FxHashMap::default();
        for node in source_side {
            let unused_class = class_count + new_classes.len() as u32;
            let class = &mut classes[node as usize];
            *class = *new_classes.entry(*class).or_insert(unused_class);
        }
        class_count += new_classes.len() as u32;
    }
    Ok(classes)
}

/// The cut problems of one graph. The source of each is a pair of centers, which may be equal.
struct SeedCuts<'a> {
    graph: &'a Csr,
    assignments: &'a [ClusterAssignment],
    center_count: usize,
    /// The center that each node is assigned to, or [`UNASSIGNED`].
    labels: Vec<u32>,
}

impl SeedCuts<'_> {
    /// Returns the pairs of centers that are the two nearest to some unassigned node.
    fn find_adjacent_centers(&self) -> Vec<[u32; 2]> {
        let mut pairs = BTreeSet::new();
        for (assignment, &label) in self.assignments.iter().zip(&self.labels) {
            if label == UNASSIGNED {
                let [first, second, _] = assignment.nearest_centers;
                pairs.insert([first.min(second), first.max(second)]);
            }
        }
        pairs.into_iter().collect()
    }

    /// Returns the unassigned nodes on the source side of the minimum cut for each of `sources`.
    fn compute_source_sides(
        &self,
        sources: &[[u32; 2]],
        control: Control,
    ) -> Result<Vec<Vec<u32>>> {
        let candidates_by_center = self.group_candidates_by_center()?;
        let progress = control.create_counter(sources.len());
        // `local_ids` is a per-thread scratch buffer, which is all zeros between cuts.
        let cut_source = |local_ids: &mut Vec<u32>, &source: &[u32; 2]| {
            if local_ids.is_empty() {
                *local_ids = memory::allocate_zeroed(self.assignments.len())?;
            }
            let free_nodes = self.collect_free_nodes(source, &candidates_by_center, local_ids)?;
            let source_side =
                self.solve_cut(source, &free_nodes, local_ids, control.without_progress());
            for &node in &free_nodes {
                local_ids[node as usize] = 0;
            }
            progress.add(1)?;
            source_side
        };
        sources.par_iter().map_init(Vec::new, cut_source).collect()
    }

    /// Returns, for each center, the unassigned nodes that have it among their nearest centers.
    fn group_candidates_by_center(&self) -> Result<Vec<Vec<u32>>> {
        let mut candidates = memory::allocate_filled(Vec::new(), self.center_count)?;
        for ((node, assignment), &label) in (0..).zip(self.assignments).zip(&self.labels) {
            if label == UNASSIGNED {
                for center in assignment.nearest_centers {
                    memory::reserve(&mut candidates[center as usize], 1)?;
                    candidates[center as usize].push(node);
                }
            }
        }
        Ok(candidates)
    }

    /// Returns the candidates of `source` that are connected to it through other candidates, in
    /// ascending order. Sets their `local_ids` to their 1-based position in that list.
    fn collect_free_nodes(
        &self,
        source: [u32; 2],
        candidates_by_center: &[Vec<u32>],
        local_ids: &mut [u32],
    ) -> Result<Vec<u32>> {
        let distinct_centers = if source[0] == source[1] { &source[..1] } else { &source[..] };
        let candidate_lists =
            distinct_centers.iter().map(|&center| &candidates_by_center[center as usize]);
        let mut free_nodes = memory::with_capacity(candidate_lists.clone().map(Vec::len).sum())?;
        let iter_neighbors = |node: u32| self.graph.row(node as usize).0.iter().copied();
        // A breadth-first search, with `free_nodes` as the queue and `local_ids` as visited flags.
        let mut enqueue_node = |node: u32, queue: &mut Vec<u32>| {
            if local_ids[node as usize] == 0 {
                local_ids[node as usize] = 1;
                queue.push(node);
            }
        };
        let is_source_node = |node: u32| source.contains(&self.labels[node as usize]);
        for &node in candidate_lists.flatten() {
            if iter_neighbors(node).any(is_source_node) {
                enqueue_node(node, &mut free_nodes);
            }
        }
        let is_candidate = |&node: &u32| {
            let nearest_centers = &self.assignments[node as usize].nearest_centers;
            self.labels[node as usize] == UNASSIGNED
                && nearest_centers.iter().any(|center| source.contains(center))
        };
        let mut queue_head = 0;
        while let Some(&node) = free_nodes.get(queue_head) {
            queue_head += 1;
            for neighbor in iter_neighbors(node).filter(is_candidate) {
                enqueue_node(neighbor, &mut free_nodes);
            }
        }
        free_nodes.sort_unstable();
        for (local_id, &node) in (1..).zip(&free_nodes) {
            local_ids[node as usize] = local_id;
        }
        Ok(free_nodes)
    }

    /// Returns the `free_nodes` on the source side of the minimum cut. All other nodes are
    /// contracted into the two terminals.
    fn solve_cut(
        &self,
        source: [u32; 2],
        free_nodes: &[u32],
        local_ids: &[u32],
        control: Control,
    ) -> Result<Vec<u32>> {
        if free_nodes.is_empty() {
            return Ok(Vec::new());
        }
        let degree_sum: usize =
            free_nodes.iter().map(|&node| self.graph.row_range(node as usize).len()).sum();
        let mut endpoints = memory::with_capacity(degree_sum / 2)?;
        let mut capacities = memory::with_capacity(degree_sum / 2)?;
        let mut terminal_weights = memory::allocate_zeroed::<i32>(free_nodes.len())?;
        for ((tail, &node), terminal_weight) in (0..).zip(free_nodes).zip(&mut terminal_weights) {
            for (neighbor, weight) in self.graph.entries(node as usize) {
                let capacity = (weight * CAPACITY_SCALE) as i32;
                match local_ids[neighbor] {
                    0 if source.contains(&self.labels[neighbor]) => *terminal_weight += capacity,
                    0 => *terminal_weight -= capacity,
                    local_id if local_id > tail => {
                        endpoints.push([tail, local_id - 1]);
                        capacities.push(capacity);
                    }
                    _ => {}
                }
            }
        }
        let network = Network::from_edges(free_nodes.len(), endpoints)?;
        let fill_capacities =
            |run: Run, output: &mut [i32]| output.copy_from_slice(&capacities[run.range]);
        let mut flow = MaxFlow::new(&network, fill_capacities, control)?;
        flow.set_terminals(|nodes, output| output.copy_from_slice(&terminal_weights[nodes]))?;
        flow.solve(control)?;
        let mut source_side = memory::copy_slice(free_nodes)?;
        source_side.retain(|&node| flow.is_on_source_side(local_ids[node as usize] as usize - 1));
        Ok(source_side)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::ImageView;
    use crate::features::{AffinityOptions, FeatureMetric, affinity};

    fn contains_node(bitset: u32, node: usize) -> bool {
        bitset >> node & 1 == 1
    }

    /// Returns, as a bitset, the minimal source side of the minimum cut between the seeds of
    /// `source` and all other seeds.
    fn cut_by_brute_force(graph: &Csr, assignments: &[ClusterAssignment], source: [u32; 2]) -> u32 {
        let is_feasible = |&side: &u32| {
            let mut seeds =
                assignments.iter().enumerate().filter(|(_, assignment)| assignment.is_seed);
            seeds.all(|(node, assignment)| {
                contains_node(side, node) == source.contains(&assignment.nearest_centers[0])
            })
        };
        let compute_cost_and_size = |&side: &u32| {
            let source_nodes = (0..assignments.len()).filter(|&node| contains_node(side, node));
            let edges = source_nodes.flat_map(|node| graph.entries(node));
            let cut_edges = edges.filter(|&(neighbor, _)| !contains_node(side, neighbor));
            let cost: i32 = cut_edges.map(|(_, weight)| (weight * CAPACITY_SCALE) as i32).sum();
            (cost, side.count_ones())
        };
        (0..1 << assignments.len()).filter(is_feasible).min_by_key(compute_cost_and_size).unwrap()
    }

    proptest! {
        #![proptest_config(crate::testing::create_proptest_config())]

        #[test]
        fn intersection_matches_brute_force(pixels in prop::collection::vec(any::<u8>(), 12)) {
            let metric = FeatureMetric::Scale(30.0);
            let options = AffinityOptions { radius: 1.5, metric, ..Default::default() };
            let image = ImageView::interleaved(&pixels, &[3, 4], 1)?;
            let graph: Csr = affinity(&image, &options, Control::NONE)?;
            let assignments: Vec<_> = (0..12)
                .map(|node| ClusterAssignment {
                    nearest_centers: [0, 1, 2].map(|rank| (node + rank) % 3),
                    is_seed: [0, 7, 8].contains(&node),
                })
                .collect();

            let cut_source = |source| cut_by_brute_force(&graph, &assignments, source);
            let single_sides = [0, 1, 2].map(|center| cut_source([center; 2]));
            let is_unassigned =
                |&node: &u32| !single_sides.iter().any(|&side| contains_node(side, node as usize));
            let pair_sides =
                (0..12).filter(is_unassigned).map(|node| cut_source([node % 3, (node + 1) % 3]));
            let sides: Vec<u32> = pair_sides.chain(single_sides).collect();

            let classes = intersect_seed_cuts(&graph, &assignments, 3, Control::NONE)?;
            for first in 0..12 {
                for second in 0..first {
                    let is_separated = sides
                        .iter()
                        .any(|&side| contains_node(side, first) != contains_node(side, second));
                    prop_assert_eq!(classes[first] != classes[second], is_separated);
                }
            }
        }
    }
}
