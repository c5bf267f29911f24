//! Minimum-cost maximum bipartite matching, maintained under vertex insertion and removal.
//!
//! An edge's weight is [`MATCH_REWARD`] minus its cost, and the Hungarian method maintains a
//! maximum-weight matching. Its optimality certificate is a potential (dual variable) on each
//! vertex: an edge's two potentials sum to at least its weight, with equality if it is matched, and
//! unmatched vertices have the potential 0. An update violates only the last condition, at a few
//! vertices, and one local shortest-path search restores it at each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::{Control, Result, memory};

/// Exceeds the cost of any path, so that a larger matching always has the greater weight.
const MATCH_REWARD: i64 = u32::MAX as i64;
const NO_VERTEX: u32 = u32::MAX;
const UNREACHED: u32 = u32::MAX;

/// An entry of a vertex's adjacency list.
#[derive(Debug, Clone, Copy)]
pub(super) struct CostEdge {
    pub target: u32,
    pub cost: u32,
}

#[derive(Debug, Clone, Copy)]
struct Vertex {
    potential: u32,
    mate: u32,
    /// The distance from the root in the current search.
    distance: u32,
    /// The predecessor in the current search.
    parent: u32,
}

impl Vertex {
    const UNMATCHED: Self =
        Self { potential: 0, mate: NO_VERTEX, distance: UNREACHED, parent: NO_VERTEX };
}

/// A bipartite graph with its matching. The vertices of one side are fixed, and those of the other
/// are inserted and removed.
pub(super) struct DynamicAssignment {
    vertices: Vec<Vertex>,
    adjacency: Vec<Vec<CostEdge>>,
    /// The vertices that may be unmatched with a positive potential.
    pending_roots: Vec<u32>,
    /// Each entry has a distance in its high 32 bits and a vertex in its low 32 bits.
    queue: BinaryHeap<Reverse<u64>>,
    /// The vertices that have a distance in the current search.
    reached_vertices: Vec<u32>,
}

impl DynamicAssignment {
    pub(super) fn new(vertex_count: usize) -> Result<Self> {
        Ok(Self {
            vertices: memory::allocate_filled(Vertex::UNMATCHED, vertex_count)?,
            adjacency: memory::allocate_filled(Vec::new(), vertex_count)?,
            pending_roots: memory::with_capacity(vertex_count)?,
            queue: BinaryHeap::new(),
            reached_vertices: memory::with_capacity(vertex_count)?,
        })
    }

    pub(super) fn is_matched(&self, vertex: u32) -> bool {
        self.vertices[vertex as usize].mate != NO_VERTEX
    }

    /// Removes all inserted vertices. The first `fixed_count` vertices are the fixed side.
    pub(super) fn clear(&mut self, fixed_count: usize) {
        self.vertices.fill(Vertex::UNMATCHED);
        self.adjacency[..fixed_count].iter_mut().for_each(Vec::clear);
    }

    /// Inserts `vertex`. Its edges are cached, so only its first insertion calls `list_edges`.
    pub(super) fn insert_vertex(
        &mut self,
        vertex: u32,
        list_edges: impl FnOnce() -> Result<Vec<CostEdge>>,
    ) -> Result<()> {
        let mut edges = std::mem::take(&mut self.adjacency[vertex as usize]);
        if edges.is_empty() {
            edges = list_edges()?;
        }
        let mut potential = 0;
        for &CostEdge { target, cost } in &edges {
            let reverse_edges = &mut self.adjacency[target as usize];
            memory::reserve(reverse_edges, if reverse_edges.is_empty() { 16 } else { 1 })?;
            reverse_edges.push(CostEdge { target: vertex, cost });
            let target_potential = i64::from(self.vertices[target as usize].potential);
            potential = potential.max(MATCH_REWARD - i64::from(cost) - target_potential);
        }
        self.adjacency[vertex as usize] = edges;
        self.vertices[vertex as usize].potential = potential as u32;
        self.pending_roots.push(vertex);
        Ok(())
    }

    pub(super) fn remove_vertex(&mut self, vertex: u32) {
        let edges = std::mem::take(&mut self.adjacency[vertex as usize]);
        for edge in &edges {
            let reverse_edges = &mut self.adjacency[edge.target as usize];
            if let Some(index) = reverse_edges.iter().position(|reverse| reverse.target == vertex) {
                reverse_edges.swap_remove(index);
            }
        }
        self.adjacency[vertex as usize] = edges;
        let mate = self.vertices[vertex as usize].mate;
        self.vertices[vertex as usize] = Vertex::UNMATCHED;
        if mate != NO_VERTEX {
            self.vertices[mate as usize].mate = NO_VERTEX;
            self.pending_roots.push(mate);
        }
    }

    /// Makes the matching optimal again after insertions and removals.
    pub(super) fn restore_optimality(&mut self, control: Control) -> Result<()> {
        const HASH_MULTIPLIER: u32 = 0x9E37_79B9;
        let mut roots = std::mem::take(&mut self.pending_roots);
        // Descending potentials, with ties in pseudorandom order, cause few later reassignments.
        roots.sort_unstable_by_key(|&root| {
            let potential = self.vertices[root as usize].potential;
            u64::from(!potential) << 32 | u64::from(root.wrapping_mul(HASH_MULTIPLIER))
        });
        for root in roots.drain(..) {
            let Vertex { potential, mate, .. } = self.vertices[root as usize];
            if mate == NO_VERTEX && potential > 0 {
                let (path_end, path_length) = self.find_shortest_path(root);
                self.update_potentials(root, path_length);
                self.augment_path(path_end);
                control.check_cancellation()?;
            }
        }
        self.pending_roots = roots;
        Ok(())
    }

    /// Runs Dijkstra's algorithm on reduced costs along alternating paths from `root`. A path ends
    /// at an unmatched vertex, or where the potential of a vertex on the root's side would reach 0.
    ///
    /// Returns the shortest path's last vertex on the other side, or [`NO_VERTEX`] for the empty
    /// path, and its length.
    fn find_shortest_path(&mut self, root: u32) -> (u32, u32) {
        let Self { vertices, adjacency, queue, reached_vertices, .. } = self;
        let mut min_length = i64::from(vertices[root as usize].potential);
        let mut path_end = NO_VERTEX;
        let mut source = root;
        let mut source_distance = 0;
        'search: loop {
            let source_potential = i64::from(vertices[source as usize].potential);
            let base_distance = source_distance + source_potential - MATCH_REWARD;
            for &CostEdge { target, cost } in &adjacency[source as usize] {
                let vertex = &mut vertices[target as usize];
                let distance = base_distance + i64::from(cost) + i64::from(vertex.potential);
                if distance < min_length.min(vertex.distance.into()) {
                    if vertex.distance == UNREACHED {
                        reached_vertices.push(target);
                    }
                    vertex.distance = distance as u32;
                    vertex.parent = source;
                    let mate = vertex.mate as usize;
                    let mate_potential = vertices.get(mate).map_or(0, |mate| mate.potential.into());
                    let path_length = distance + mate_potential;
                    if path_length < min_length {
                        min_length = path_length;
                        path_end = target;
                    }
                    if distance < min_length {
                        queue.push(Reverse((distance as u64) << 32 | u64::from(target)));
                    }
                }
            }
            // Skips stale entries, and continues from the mate of the nearest vertex.
            loop {
                let Some(Reverse(entry)) = queue.pop() else { break 'search };
                let distance = (entry >> 32) as i64;
                let vertex = vertices[entry as u32 as usize];
                if distance >= min_length {
                    break 'search;
                }
                if distance == i64::from(vertex.distance) {
                    source = vertex.mate;
                    source_distance = distance;
                    break;
                }
            }
        }
        queue.clear();
        (path_end, min_length as u32)
    }

    /// Applies the dual update that makes the shortest path tight, and resets the distances.
    fn update_potentials(&mut self, root: u32, path_length: u32) {
        let Self { vertices, reached_vertices, .. } = self;
        vertices[root as usize].potential -= path_length;
        for index in reached_vertices.drain(..) {
            let vertex = &mut vertices[index as usize];
            let increment = path_length.saturating_sub(vertex.distance);
            vertex.distance = UNREACHED;
            if increment > 0 {
                vertex.potential += increment;
                let mate = vertex.mate;
                vertices[mate as usize].potential -= increment;
            }
        }
    }

    /// Swaps the matched and unmatched edges on the path from the search's root to `path_end`. The
    /// previous mate of `path_end`, if any, becomes unmatched.
    fn augment_path(&mut self, path_end: u32) {
        let vertices = &mut self.vertices;
        if let Some(&Vertex { mate, .. }) = vertices.get(path_end as usize)
            && mate != NO_VERTEX
        {
            vertices[mate as usize].mate = NO_VERTEX;
        }
        let mut vertex = path_end;
        while vertex != NO_VERTEX {
            let parent = vertices[vertex as usize].parent;
            vertices[vertex as usize].mate = parent;
            vertex = std::mem::replace(&mut vertices[parent as usize].mate, vertex);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const FIXED_COUNT: u32 = 8;
    const DYNAMIC_COUNT: u32 = 12;

    /// Returns the indices of the dynamic vertices in the bit set `set`.
    fn iter_members(set: u32) -> impl Iterator<Item = u32> {
        (0..DYNAMIC_COUNT).filter(move |i| set >> i & 1 == 1)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn potentials_certify_optimality(
            costs in vec(btree_map(0..FIXED_COUNT, 0..9u32, 1..4), DYNAMIC_COUNT as usize),
            vertex_sets in vec(0..1u32 << DYNAMIC_COUNT, 1..8),
        ) {
            let vertex_count = (FIXED_COUNT + DYNAMIC_COUNT) as usize;
            let mut assignment = DynamicAssignment::new(vertex_count).unwrap();
            let mut previous_set = 0;
            for current_set in vertex_sets {
                for i in iter_members(previous_set & !current_set) {
                    assignment.remove_vertex(FIXED_COUNT + i);
                }
                for i in iter_members(current_set & !previous_set) {
                    let entries = costs[i as usize].iter();
                    let edges = entries.map(|(&target, &cost)| CostEdge { target, cost });
                    assignment.insert_vertex(FIXED_COUNT + i, || Ok(edges.collect())).unwrap();
                }
                assignment.restore_optimality(Control::NONE).unwrap();
                previous_set = current_set;

                let vertices = &assignment.vertices;
                let mut matching_weight = 0;
                for i in iter_members(current_set) {
                    let vertex = vertices[(FIXED_COUNT + i) as usize];
                    for (&target, &cost) in &costs[i as usize] {
                        let neighbor = vertices[target as usize];
                        let weight = MATCH_REWARD - i64::from(cost);
                        let dual_bound =
                            i64::from(vertex.potential) + i64::from(neighbor.potential);
                        prop_assert!(dual_bound >= weight);
                        prop_assert_eq!(vertex.mate == target, neighbor.mate == FIXED_COUNT + i);
                        if vertex.mate == target {
                            matching_weight += weight;
                        }
                    }
                }
                let potentials = vertices.iter().map(|vertex| i64::from(vertex.potential));
                prop_assert_eq!(matching_weight, potentials.sum::<i64>());
            }
        }
    }
}
