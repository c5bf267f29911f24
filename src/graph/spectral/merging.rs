//! Greedy merging of the regions of an oversegmentation under the normalized cut criterion.

use std::collections::BinaryHeap;

use crate::graph::DisjointSets;
use crate::{Control, Result, memory};

/// Repeatedly merges the region with the largest ratio of cut to volume into the neighbor with
/// which it shares the most weight, until `target_count` regions remain or none are adjacent.
/// Regions of volume 0 are not counted.
pub(crate) fn merge_by_normalized_cut(
    volumes: &[f64],
    edges: impl Iterator<Item = ([u32; 2], f32)>,
    target_count: usize,
    control: Control,
) -> Result<DisjointSets> {
    let mut volumes = memory::copy_slice(volumes)?;
    let mut sets = DisjointSets::new(volumes.len())?;
    let mut adjacency = memory::allocate_filled(Vec::<(u32, f32)>::new(), volumes.len())?;
    let mut cuts = memory::allocate_zeroed::<f64>(volumes.len())?;
    for ([first, second], weight) in edges {
        for (region, neighbor) in [(first as usize, second), (second as usize, first)] {
            memory::reserve(&mut adjacency[region], 1)?;
            adjacency[region].push((neighbor, weight));
            cuts[region] += f64::from(weight);
        }
    }
    // Non-negative floats order like their bit patterns.
    let compute_priority = |cut: f64, volume: f64| (cut.max(0.0) / volume).to_bits();
    let mut queue_entries = memory::collect(
        (0..volumes.len()).map(|region| (compute_priority(cuts[region], volumes[region]), region)),
    )?;
    queue_entries.retain(|&(_, region)| volumes[region] > 0.0);
    let mut queue = BinaryHeap::from(queue_entries);
    let mut region_count = queue.len();
    while region_count > target_count {
        control.check_cancellation()?;
        let Some((priority, region)) = queue.pop() else { break };
        let is_stale = priority != compute_priority(cuts[region], volumes[region]);
        if is_stale {
            continue;
        }
        let mut region_edges = std::mem::take(&mut adjacency[region]);
        for (neighbor, _) in &mut region_edges {
            *neighbor = sets.find(*neighbor);
        }
        region_edges.retain(|&(neighbor, _)| neighbor != region as u32);
        let Some((neighbor, shared_weight)) = find_strongest_neighbor(&mut region_edges) else {
            continue;
        };
        sets.set_parent(region as u32, neighbor as u32);
        memory::reserve(&mut adjacency[neighbor], region_edges.len())?;
        adjacency[neighbor].append(&mut region_edges);
        cuts[neighbor] += cuts[region] - 2.0 * shared_weight;
        volumes[neighbor] += volumes[region];
        queue.push((compute_priority(cuts[neighbor], volumes[neighbor]), neighbor));
        region_count -= 1;
    }
    Ok(sets)
}

/// Sorts `edges` by neighbor. Returns the neighbor with the largest total weight, and that weight.
fn find_strongest_neighbor(edges: &mut [(u32, f32)]) -> Option<(usize, f64)> {
    edges.sort_by_key(|&(neighbor, _)| neighbor);
    let totals = edges.chunk_by(|left, right| left.0 == right.0).map(|parallel_edges| {
        let (neighbor, _) = parallel_edges[0];
        let total: f64 = parallel_edges.iter().map(|&(_, weight)| f64::from(weight)).sum();
        (neighbor as usize, total)
    });
    totals.max_by(|(_, left), (_, right)| left.total_cmp(right))
}
