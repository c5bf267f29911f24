//! Single-linkage clustering of pixels (the alpha-tree) by Kruskal's algorithm: the hierarchy of
//! the connected components at every threshold.

use crate::features::pixel_graph::{BlockEdge, PixelGraph};
use crate::graph::DisjointSets;
use crate::graph::spanning_tree::run_kruskal;
use crate::image::{MAX_INTENSITY, PreparedImage};
use crate::{Connectivity, Control, Hierarchy, ImageView, Labels, Result, memory};

/// Builds the single-linkage hierarchy from the minimum spanning tree of the pixel graph.
///
/// The level of a merge is the distance between its two pixels, divided by the diagonal of the data
/// range, `255 √bands`. If values outside the data range make the maximum merge distance larger,
/// that distance is the divisor instead.
///
/// ```
/// # use partita::{Connectivity, Control, ImageView, methods::single_linkage};
/// let image = ImageView::interleaved(&[0u8, 10, 100, 250], &[1, 4], 1)?;
/// let hierarchy = single_linkage(&image, Connectivity::Face, Control::NONE)?;
/// assert_eq!(hierarchy.cut_into(2)?.ids(), [1, 1, 1, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If the graph has more than 2³² edges, an allocation fails or the call is canceled.
pub fn single_linkage(
    image: &ImageView,
    connectivity: Connectivity,
    control: Control,
) -> Result<Hierarchy> {
    let source = PreparedImage::new(image, control)?;
    let graph = PixelGraph::new(source.grid(), connectivity)?;
    let planes = source.planes(control.for_stage(0.0, 0.05))?;
    let leaves = Labels::singletons(source.grid())?;

    // An edge that closes a cycle within a block is not in the image's spanning tree either.
    type Scratch = (DisjointSets, Vec<BlockEdge>);
    let block_forests = graph.map_blocks(
        &planes,
        control.for_stage(0.05, 0.4),
        |block, (sets, forest_edges): &mut Scratch| {
            sets.reset(block.cell_kinds.len())?;
            forest_edges.clear();
            memory::reserve(forest_edges, block.edges.len())?;
            forest_edges.extend_from_slice(&block.edges);
            let mut edge_count = 0;
            // A branch-free compaction.
            for &local_edge in &block.edges {
                forest_edges[edge_count] = local_edge;
                let is_in_forest =
                    sets.union(local_edge.cells[0].into(), local_edge.cells[1].into());
                edge_count += usize::from(is_in_forest & block.owns_edge(local_edge));
            }
            memory::collect(forest_edges[..edge_count].iter().map(|&local_edge| {
                let mut edge = block.to_pixel_edge(local_edge);
                edge.endpoints = edge.endpoints.map(|pixel| leaves.ids()[pixel as usize]);
                edge
            }))
        },
    )?;
    drop(planes);

    let mut merges = memory::with_capacity(leaves.count())?;
    let mut levels = memory::with_capacity(leaves.count())?;
    run_kruskal(leaves.count() + 1, &block_forests, control.for_stage(0.4, 1.0), |edge| {
        merges.push(edge.endpoints);
        levels.push(edge.weight);
    })?;
    let max_distance = levels.last().copied().unwrap_or(0.0);
    let range_diagonal = MAX_INTENSITY * (source.bands() as f32).sqrt();
    let divisor = max_distance.max(range_diagonal);
    levels.iter_mut().for_each(|level| *level /= divisor);
    Ok(Hierarchy::from_parts(leaves, merges, levels))
}
