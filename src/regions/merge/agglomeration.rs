//! Greedy agglomerative clustering on a region adjacency graph, with a lazy priority queue.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::error::require_count_at_most;
use crate::numeric::sort_key::pack_cost_key;
use crate::regions::{Border, RegionGraph};
use crate::{Control, Error, Result, memory};

const MERGES_PER_PROGRESS_REPORT: usize = 1024;

/// A linkage criterion: the cost of merging two adjacent regions.
pub(crate) trait Linkage {
    /// Returns the non-negative cost of merging across `boundary`.
    ///
    /// It is evaluated again when the boundary grows, and before the merge. The merge order is
    /// therefore exact provided that other merges never decrease the cost.
    fn compute_cost(&self, boundary: &Border) -> f32;

    /// Records that region `absorbed` has been merged into region `kept`.
    fn merge_regions(&mut self, kept: u32, absorbed: u32);

    /// Returns whether to perform the minimum-cost merge. Otherwise the agglomeration stops.
    fn should_merge(&self, _cost: f32) -> bool {
        true
    }

    /// Returns whether to recompute the costs of all boundaries of a region that has just grown,
    /// of which it has at most `max_degree`. That keeps the order exact if costs can decrease.
    fn should_refresh_costs(&mut self, _region: u32, _max_degree: u32) -> bool {
        false
    }
}

/// Merges the minimum-cost pair of regions until no boundary is left or `linkage` stops.
///
/// Returns the two regions of each merge, and the running maximum of the merge costs. The ids in
/// `graph` must be less than `region_count`. Time is O(m log² m) for m boundaries.
pub(crate) fn agglomerate(
    graph: &RegionGraph,
    region_count: usize,
    linkage: &mut impl Linkage,
    control: Control,
) -> Result<(Vec<[u32; 2]>, Vec<f32>)> {
    let mut state = AgglomerationState::new(graph, region_count, linkage)?;
    let mut merges = memory::with_capacity(region_count)?;
    let mut max_costs = memory::with_capacity(region_count)?;
    let mut max_cost = 0.0f32;
    while let Some(Reverse(entry)) = state.queue.pop() {
        let (cost_bits, index) = unpack_entry(entry);
        let is_stale = state.queued_cost_bits[index as usize] != cost_bits;
        if is_stale {
            continue;
        }
        let boundary = state.boundaries[index as usize];
        let cost = linkage.compute_cost(&boundary);
        if cost.to_bits() > cost_bits {
            state.enqueue_boundary(index, cost)?;
            continue;
        }
        if !linkage.should_merge(cost) {
            break;
        }
        max_cost = max_cost.max(cost);
        merges.push(boundary.regions);
        max_costs.push(max_cost);
        state.contract_boundary(index, linkage)?;
        if merges.len().is_multiple_of(MERGES_PER_PROGRESS_REPORT) {
            control.report_progress(merges.len(), region_count)?;
        }
    }
    Ok((merges, max_costs))
}

/// Splits a queue entry into the bits of its cost and its boundary index.
#[inline(always)]
fn unpack_entry(entry: u64) -> (u32, u32) {
    ((entry >> 32) as u32, entry as u32)
}

/// The `queued_cost_bits` of a boundary that was contracted or added to a parallel boundary.
const REMOVED: u32 = u32::MAX;

struct AgglomerationState {
    boundaries: Vec<Border>,
    /// The bits of the cost with which each boundary was last enqueued. They order like the costs.
    queued_cost_bits: Vec<u32>,
    /// A min-heap with the cost bits in the high half and the boundary index in the low half.
    queue: BinaryHeap<Reverse<u64>>,
    boundary_of_pair: FxHashMap<[u32; 2], u32>,
    /// The boundaries of each region. Node `2 * index + side` is one side of boundary `index`.
    adjacency_lists: Vec<AdjacencyList>,
    /// The successor of each node in its adjacency list.
    next_nodes: Vec<u32>,
}

/// The header of a singly linked list.
#[derive(Clone, Copy)]
struct AdjacencyList {
    head: u32,
    len: u32,
}

impl AdjacencyList {
    /// Makes `node` the head, and returns the previous head, which is its successor.
    fn push_front(&mut self, node: u32) -> u32 {
        self.len += 1;
        std::mem::replace(&mut self.head, node)
    }
}

impl AgglomerationState {
    fn new(graph: &RegionGraph, region_count: usize, linkage: &impl Linkage) -> Result<Self> {
        let boundaries = memory::copy_slice(graph.borders())?;
        require_count_at_most("region boundaries", boundaries.len() as u128, i32::MAX as u64)?;
        let queued_cost_bits = memory::collect(
            boundaries.iter().map(|boundary| linkage.compute_cost(boundary).to_bits()),
        )?;
        let pack_entry =
            |(index, &cost_bits)| Reverse(pack_cost_key(f32::from_bits(cost_bits), index));
        let entries = memory::collect(queued_cost_bits.iter().enumerate().map(pack_entry))?;

        let mut boundary_of_pair = FxHashMap::default();
        let bytes = boundaries.len() * size_of::<([u32; 2], u32)>();
        boundary_of_pair.try_reserve(boundaries.len()).map_err(|_| Error::OutOfMemory { bytes })?;
        boundary_of_pair.extend(boundaries.iter().map(|boundary| boundary.regions).zip(0..));

        let mut adjacency_lists =
            memory::allocate_filled(AdjacencyList { head: 0, len: 0 }, region_count)?;
        let mut next_nodes = memory::allocate_zeroed(2 * boundaries.len())?;
        let node_regions = boundaries.iter().flat_map(|boundary| &boundary.regions);
        for (node, &region) in (0..).zip(node_regions) {
            next_nodes[node as usize] = adjacency_lists[region as usize].push_front(node);
        }
        let queue = entries.into();
        Ok(Self {
            boundaries,
            queued_cost_bits,
            queue,
            boundary_of_pair,
            adjacency_lists,
            next_nodes,
        })
    }

    fn enqueue_boundary(&mut self, index: u32, cost: f32) -> Result<()> {
        let bytes = 2 * size_of::<u64>() * self.queue.len();
        self.queue.try_reserve(1).map_err(|_| Error::OutOfMemory { bytes })?;
        self.queued_cost_bits[index as usize] = cost.to_bits();
        self.queue.push(Reverse(pack_cost_key(cost, index as usize)));
        Ok(())
    }

    /// Merges the two regions of a boundary. The shorter adjacency list moves into the longer one
    /// (small-to-large merging), so each boundary moves rarely.
    fn contract_boundary(&mut self, index: u32, linkage: &mut impl Linkage) -> Result<()> {
        let [first, second] = self.boundaries[index as usize].regions;
        self.queued_cost_bits[index as usize] = REMOVED;
        self.boundary_of_pair.remove(&[first, second]);
        let is_first_shorter =
            self.adjacency_lists[first as usize].len < self.adjacency_lists[second as usize].len;
        let (kept, absorbed) = if is_first_shorter { (second, first) } else { (first, second) };
        linkage.merge_regions(kept, absorbed);
        let AdjacencyList { head: mut next_node, len } = self.adjacency_lists[absorbed as usize];
        for _ in 0..len {
            let node = next_node;
            next_node = self.next_nodes[node as usize];
            let moved_index = node / 2;
            if self.queued_cost_bits[moved_index as usize] == REMOVED {
                continue;
            }
            let moved = self.boundaries[moved_index as usize];
            self.boundary_of_pair.remove(&moved.regions);
            let neighbor = moved.regions[0] ^ moved.regions[1] ^ absorbed;
            let regions = [kept.min(neighbor), kept.max(neighbor)];
            match self.boundary_of_pair.entry(regions) {
                Entry::Vacant(entry) => {
                    entry.insert(moved_index);
                    self.boundaries[moved_index as usize].regions = regions;
                    self.next_nodes[node as usize] =
                        self.adjacency_lists[kept as usize].push_front(node);
                }
                Entry::Occupied(entry) => {
                    let parallel_index = *entry.get();
                    self.queued_cost_bits[moved_index as usize] = REMOVED;
                    let parallel = &mut self.boundaries[parallel_index as usize];
                    parallel.length = parallel.length.saturating_add(moved.length);
                    parallel.strength += moved.strength;
                    let cost = linkage.compute_cost(parallel);
                    // An increased cost is detected when the outdated entry is popped.
                    if cost.to_bits() < self.queued_cost_bits[parallel_index as usize] {
                        self.enqueue_boundary(parallel_index, cost)?;
                    }
                }
            }
        }
        if linkage.should_refresh_costs(kept, self.adjacency_lists[kept as usize].len) {
            self.refresh_costs(kept, linkage)?;
        }
        Ok(())
    }

    /// Enqueues the boundaries of `region` whose cost has decreased, and unlinks removed ones.
    fn refresh_costs(&mut self, region: u32, linkage: &impl Linkage) -> Result<()> {
        let AdjacencyList { head: mut next_node, len } = self.adjacency_lists[region as usize];
        self.adjacency_lists[region as usize].len = 0;
        for _ in 0..len {
            let node = next_node;
            next_node = self.next_nodes[node as usize];
            let index = node / 2;
            if self.queued_cost_bits[index as usize] != REMOVED {
                self.next_nodes[node as usize] =
                    self.adjacency_lists[region as usize].push_front(node);
                let cost = linkage.compute_cost(&self.boundaries[index as usize]);
                if cost.to_bits() < self.queued_cost_bits[index as usize] {
                    self.enqueue_boundary(index, cost)?;
                }
            }
        }
        // Stale entries would otherwise accumulate without bound.
        if self.queue.len() > 2 * self.boundaries.len() {
            self.queue.retain(|&Reverse(entry)| {
                let (cost_bits, index) = unpack_entry(entry);
                self.queued_cost_bits[index as usize] == cost_bits
            });
        }
        Ok(())
    }
}
