//! Block-local graph contraction: performs every merge that is independent of the other blocks.
//!
//! The state of a component is exact until it meets an edge whose outcome depends on pixels outside
//! the block. Above that weight the component is *uncertain*: its edges are deferred, and they make
//! their other endpoints uncertain too. The deferred edges are about a tenth of the graph, and
//! processing them globally gives exactly the partition of the full graph.
//!
//! Two facts keep that remainder small. A component that accepts one edge accepts all other edges
//! of the same weight, so ties need not be deferred. And of the edges between two components, only
//! the first can merge them, in either the main pass or the minimum-size pass.
//!
//! In a window of a larger image, the pixels on the window's border are uncertain from the start,
//! like those in the block's halo. Every merge made here is therefore also made in the full image.

use std::hint::select_unpredictable;

use crate::features::pixel_graph::{Block, BlockEdge, CellKind};
use crate::graph::local_variation::Component;
use crate::graph::{DisjointSets, Edge};
use crate::numeric::simd::math::fast_min;
use crate::{Result, memory};

/// Added to a pixel index to encode an edge endpoint in another block.
pub(super) const EXTERNAL_FLAG: u32 = 1 << 31;

/// The base-2 logarithm of the number of entries in [`ContractionWorkspace::pair_cache`].
const PAIR_CACHE_BITS: u32 = 13;
/// A prime near 2³² divided by the golden ratio, for multiplicative hashing.
const HASH_MULTIPLIER: u32 = 0x9E37_79B1;
/// A value of `max_certain_weight` that is below every edge weight.
const ALWAYS_UNCERTAIN: f32 = -1.0;

/// The components of a block after its local merges, and its deferred edges.
pub(super) struct ContractedBlock {
    /// The index into `components` of each owned cell, and 0 for other cells.
    pub component_of_cell: Vec<u16>,
    pub components: Vec<Component<f32>>,
    /// Sorted by weight. An endpoint is an index into `components`, or has [`EXTERNAL_FLAG`] set.
    pub edges: Vec<Edge<f32>>,
}

#[derive(Clone, Copy)]
struct ComponentState {
    component: Component<f32>,
    /// The edge weight above which the component is uncertain.
    max_certain_weight: f32,
}

/// The buffers that one thread reuses for all of its blocks.
#[derive(Default)]
pub(super) struct ContractionWorkspace {
    sets: DisjointSets,
    states: Vec<ComponentState>,
    deferred_edges: Vec<BlockEdge>,
    /// A direct-mapped cache of the component pairs that already have an edge. An eviction only
    /// costs a redundant edge.
    pair_cache: Vec<u32>,
}

impl ContractionWorkspace {
    /// Contracts `block`. In a window of a larger image, `is_border` has a value for each pixel.
    pub(super) fn contract_block(
        &mut self,
        block: &Block,
        scale: f32,
        is_border: Option<&[bool]>,
    ) -> Result<ContractedBlock> {
        self.reset_buffers(block, scale)?;
        if let Some(is_border) = is_border {
            self.mark_border_uncertain(block, is_border);
        }
        self.merge_components(block, scale);
        let (component_of_cell, components) = self.number_components(block)?;
        self.remove_redundant_edges(block);
        let edges = memory::collect(self.deferred_edges.iter().map(|&local_edge| {
            let edge = block.to_pixel_edge(local_edge);
            let [first_cell, second_cell] = local_edge.cells.map(usize::from);
            let first_end = component_of_cell[first_cell].into();
            let second_end = select_unpredictable(
                block.cell_kinds[second_cell] == CellKind::Owned,
                component_of_cell[second_cell].into(),
                EXTERNAL_FLAG + edge.endpoints[1],
            );
            Edge { endpoints: [first_end, second_end], ..edge }
        }))?;
        Ok(ContractedBlock { component_of_cell, components, edges })
    }

    fn reset_buffers(&mut self, block: &Block, scale: f32) -> Result<()> {
        self.sets.reset(block.cell_kinds.len())?;
        self.states.clear();
        self.deferred_edges.clear();
        memory::reserve(&mut self.states, block.cell_kinds.len())?;
        memory::reserve(&mut self.deferred_edges, block.edges.len())?;
        self.states.extend(block.cell_kinds.iter().map(|&kind| ComponentState {
            component: Component::new(1, 0.0, scale),
            max_certain_weight: if kind == CellKind::Owned {
                f32::INFINITY
            } else {
                ALWAYS_UNCERTAIN
            },
        }));
        Ok(())
    }

    fn mark_border_uncertain(&mut self, block: &Block, is_border: &[bool]) {
        let get_pixel = |cell: usize| {
            let self_loop = BlockEdge { weight: 0.0, cells: [cell as u16; 2] };
            block.to_pixel_edge(self_loop).endpoints[0] as usize
        };
        for (cell, state) in self.states.iter_mut().enumerate() {
            if block.cell_kinds[cell] == CellKind::Owned && is_border[get_pixel(cell)] {
                state.max_certain_weight = ALWAYS_UNCERTAIN;
            }
        }
    }

    /// Processes the edges in ascending order of weight, and either merges or defers each.
    fn merge_components(&mut self, block: &Block, scale: f32) {
        let mut sets = DisjointSets { parents: self.sets.parents.as_mut_slice() };
        let states = self.states.as_mut_slice();
        for &edge in &block.edges {
            let first_root = sets.find(edge.cells[0].into());
            let second_root = sets.find(edge.cells[1].into());
            if first_root == second_root {
                continue;
            }
            let weight = edge.weight;
            let first = states[first_root as usize];
            let second = states[second_root as usize];
            // `&` instead of `&&`, so that there is only one unpredictable branch.
            let accepts_edge = |state: ComponentState| {
                (weight <= state.component.merge_threshold) & (weight <= state.max_certain_weight)
            };
            if accepts_edge(first) & accepts_edge(second) {
                let (child, root) = select_unpredictable(
                    first.component.size < second.component.size,
                    (first_root, second_root),
                    (second_root, first_root),
                );
                sets.set_parent(child, root);
                let size = first.component.size + second.component.size;
                states[root as usize] = ComponentState {
                    component: Component::new(size, weight, scale),
                    max_certain_weight: fast_min(
                        first.max_certain_weight,
                        second.max_certain_weight,
                    ),
                };
            } else {
                // A component whose threshold was exceeded while it was still certain rejects the
                // edge for certain, and so does not make its neighbor uncertain.
                let propagate_uncertainty = |source: ComponentState| {
                    let rejects_edge = source.component.merge_threshold
                        < fast_min(weight, source.max_certain_weight);
                    select_unpredictable(rejects_edge, f32::INFINITY, weight)
                };
                states[first_root as usize].max_certain_weight =
                    fast_min(first.max_certain_weight, propagate_uncertainty(second));
                states[second_root as usize].max_certain_weight =
                    fast_min(second.max_certain_weight, propagate_uncertainty(first));
                self.deferred_edges.push(edge);
            }
        }
    }

    /// Returns the component index of each cell, and the components.
    ///
    /// Also compresses the paths, so that the parent of every owned cell is its root.
    fn number_components(&mut self, block: &Block) -> Result<(Vec<u16>, Vec<Component<f32>>)> {
        let iter_owned_cells = || {
            (0..block.cell_kinds.len()).filter(|&cell| block.cell_kinds[cell] == CellKind::Owned)
        };
        let mut component_of_cell = memory::allocate_zeroed::<u16>(block.cell_kinds.len())?;
        let mut roots = memory::allocate_zeroed::<u16>(block.cell_kinds.len() + 1)?;
        let mut root_count = 0;
        // Branch-free: the entries written for cells that are not roots are overwritten later.
        for cell in iter_owned_cells() {
            component_of_cell[cell] = root_count as u16;
            roots[root_count] = cell as u16;
            let is_root = self.sets.parents[cell] as usize == cell;
            root_count += usize::from(is_root);
        }
        for cell in iter_owned_cells() {
            component_of_cell[cell] = component_of_cell[self.sets.find(cell as u32) as usize];
        }
        let components =
            roots[..root_count].iter().map(|&root| self.states[usize::from(root)].component);
        Ok((component_of_cell, memory::collect(components)?))
    }

    /// Removes the deferred edges that are duplicates, self-loops or owned by another block.
    fn remove_redundant_edges(&mut self, block: &Block) {
        self.pair_cache.clear();
        self.pair_cache.resize(1 << PAIR_CACHE_BITS, 0);
        let mut kept_count = 0;
        // A branch-free compaction.
        for index in 0..self.deferred_edges.len() {
            let edge = self.deferred_edges[index];
            let [first, second] = edge.cells.map(|cell| self.sets.parents[usize::from(cell)]);
            let pair = first.min(second) << 16 | first.max(second);
            let hash = pair.wrapping_mul(HASH_MULTIPLIER) >> (32 - PAIR_CACHE_BITS);
            let cached_pair = std::mem::replace(&mut self.pair_cache[hash as usize], pair);
            self.deferred_edges[kept_count] = edge;
            kept_count +=
                usize::from((cached_pair != pair) & (first != second) & block.owns_edge(edge));
        }
        self.deferred_edges.truncate(kept_count);
    }
}
