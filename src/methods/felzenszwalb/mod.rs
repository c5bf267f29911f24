//! Felzenszwalb and Huttenlocher's graph-based segmentation (IJCV 2004).

mod contraction;
pub(super) mod hierarchy;
#[cfg(feature = "python")]
pub(crate) mod tiled;

use rayon::prelude::*;

use self::contraction::{ContractedBlock, ContractionWorkspace, EXTERNAL_FLAG};
use crate::error::require_non_negative;
use crate::features::pixel_graph::PixelGraph;
use crate::graph::local_variation::{Component, merge_components};
use crate::graph::{DisjointSets, Edge};
use crate::image::PreparedImage;
use crate::{Connectivity, Control, Grid, ImageView, Labels, Result, memory};

/// The options of [`felzenszwalb`].
///
/// ```
/// # use partita::{Control, ImageView, methods::{FelzenszwalbOptions, felzenszwalb}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let coarse = FelzenszwalbOptions::default().with_scale(1e6);
/// assert_eq!(felzenszwalb(&image, &coarse, Control::NONE)?.count(), 1);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct FelzenszwalbOptions {
    /// The parameter k of the paper, for values from 0 to 255. Larger values give larger regions.
    pub scale: f32,
    /// The standard deviation of the Gaussian filter, in pixels of the finest axis.
    pub sigma: f32,
    /// The minimum region size in pixels. Smaller regions are merged into a neighbor.
    pub min_size: usize,
    /// The pixel neighborhood that defines the edges of the graph.
    pub connectivity: Connectivity,
}

impl Default for FelzenszwalbOptions {
    fn default() -> Self {
        Self { scale: 300.0, sigma: 0.8, min_size: 20, connectivity: Connectivity::Edge }
    }
}

/// Segments an image with Felzenszwalb and Huttenlocher's graph-based method.
///
/// Applies [`graph::felzenszwalb`](crate::graph::felzenszwalb) to the Euclidean distances between
/// neighboring pixels of the smoothed image. Edges of equal weight are processed in raster order.
/// Time is linear in the number of pixels.
///
/// ```
/// # use partita::{Control, ImageView, methods::{FelzenszwalbOptions, felzenszwalb}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let options = FelzenszwalbOptions::default().with_sigma(0.0);
/// assert_eq!(felzenszwalb(&image, &options, Control::NONE)?.sizes()?, [0, 1200, 1200]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If an option is negative or not finite, the graph has more than 2³² edges, an allocation fails
/// or the call is canceled.
pub fn felzenszwalb(
    image: &ImageView,
    options: &FelzenszwalbOptions,
    control: Control,
) -> Result<Labels> {
    segment_image(&PreparedImage::new(image, control)?, options, control)
}

/// Runs [`felzenszwalb`] on a prepared image.
pub(super) fn segment_image(
    source: &PreparedImage,
    options: &FelzenszwalbOptions,
    control: Control,
) -> Result<Labels> {
    let ContractedGraph { nodes, block_edges, node_map } =
        ContractedGraph::new(source, options, None, control)?;
    let sets = merge_components(
        nodes,
        &block_edges,
        options.scale,
        options.min_size,
        control.for_stage(0.7, 0.95),
        |_| (),
    )?;
    drop(block_edges);
    node_map.label_pixels(source.grid(), sets)
}

/// The much smaller graph whose nodes are the components that remain after contracting each block.
struct ContractedGraph {
    nodes: Vec<Component<f32>>,
    /// The deferred edges of each block, sorted by weight.
    block_edges: Vec<Vec<Edge<f32>>>,
    node_map: NodeMap,
}

impl ContractedGraph {
    /// Smooths `source` and contracts its pixel graph, reporting progress from 0 to 0.7.
    ///
    /// If `source` is a window of a larger image, `is_border` marks the pixels that can have a
    /// neighbor outside it.
    fn new(
        source: &PreparedImage,
        options: &FelzenszwalbOptions,
        is_border: Option<&[bool]>,
        control: Control,
    ) -> Result<Self> {
        let &FelzenszwalbOptions { scale, sigma, connectivity, .. } = options;
        require_non_negative("scale", scale)?;
        let pixel_graph = PixelGraph::new(source.grid(), connectivity)?;
        let planes = source
            .planes(control.for_stage(0.0, 0.05))?
            .smoothed(sigma, control.for_stage(0.05, 0.1))?;
        let blocks = pixel_graph.map_blocks(
            &planes,
            control.for_stage(0.1, 0.7),
            |block, workspace: &mut ContractionWorkspace| {
                workspace.contract_block(block, scale, is_border)
            },
        )?;
        drop(planes);

        let node_count = blocks.iter().map(|block| block.components.len()).sum();
        let mut nodes = memory::with_capacity(node_count)?;
        let mut block_nodes = Vec::new();
        let mut block_edges = Vec::new();
        for ContractedBlock { component_of_cell, components, edges } in blocks {
            block_nodes.push(BlockNodes { first_node: nodes.len() as u32, component_of_cell });
            nodes.extend(components);
            block_edges.push(edges);
        }
        let node_map = NodeMap { pixel_graph, block_nodes };
        node_map.resolve_endpoints(&mut block_edges);
        Ok(Self { nodes, block_edges, node_map })
    }
}

/// The mapping from pixels to the nodes of the contracted graph.
struct NodeMap {
    pixel_graph: PixelGraph,
    block_nodes: Vec<BlockNodes>,
}

/// The mapping from the cells of one block to the nodes of the contracted graph.
struct BlockNodes {
    /// The node of the block's component 0.
    first_node: u32,
    component_of_cell: Vec<u16>,
}

impl NodeMap {
    #[inline]
    fn find_node(&self, pixel: usize) -> u32 {
        let (block_index, cell) = self.pixel_graph.locate_pixel(pixel);
        let block = &self.block_nodes[block_index];
        block.first_node + u32::from(block.component_of_cell[cell])
    }

    /// Replaces the block-local and external endpoints of each block's edges with node indices.
    fn resolve_endpoints(&self, block_edges: &mut [Vec<Edge<f32>>]) {
        let blocks = block_edges.par_iter_mut().zip(&self.block_nodes);
        blocks.for_each(|(edges, &BlockNodes { first_node, .. })| {
            for endpoint in edges.iter_mut().flat_map(|edge| &mut edge.endpoints) {
                *endpoint = if *endpoint < EXTERNAL_FLAG {
                    first_node + *endpoint
                } else {
                    self.find_node((*endpoint - EXTERNAL_FLAG) as usize)
                };
            }
        });
    }

    /// Returns the labels in which each of `node_sets` is a region.
    fn label_pixels(&self, grid: &Grid, node_sets: DisjointSets) -> Result<Labels> {
        let (mut region_of_node, region_count) = node_sets.into_labels()?;
        // The cells of an all-nodata block refer to its component 0, which does not exist.
        memory::reserve(&mut region_of_node, 1)?;
        region_of_node.push(0);
        let keys =
            map_pixels_to_regions(grid, &self.pixel_graph, &self.block_nodes, &region_of_node)?;
        Labels::from_keys(grid, keys, region_count)
    }
}

/// Returns the region of each pixel of `grid`.
fn map_pixels_to_regions(
    grid: &Grid,
    graph: &PixelGraph,
    block_nodes: &[BlockNodes],
    region_of_node: &[u32],
) -> Result<Vec<u32>> {
    let mut regions = memory::allocate_zeroed(grid.pixels())?;
    grid.par_rows_mut(&mut regions).for_each(|(row, row_regions)| {
        let (first_block, first_cell) = graph.locate_pixel(grid.get_row_range(row).start);
        let chunks = row_regions.chunks_mut(graph.block_width());
        for (chunk, block) in chunks.zip(&block_nodes[first_block..]) {
            let region_of_component = &region_of_node[block.first_node as usize..];
            for (region, &component) in chunk.iter_mut().zip(&block.component_of_cell[first_cell..])
            {
                *region = region_of_component[usize::from(component)];
            }
        }
    });
    Ok(regions)
}
