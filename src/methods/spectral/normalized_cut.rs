//! Normalized cuts of an image (Shi and Malik, PAMI 2000), with intervening contours (Leung and
//! Malik, ECCV 1998).

use crate::boundaries::{
    BoundaryOptions, Detector, WORKING_PIXELS, compute_working_dims, detect_boundaries, resample_to,
};
use crate::error::{require, require_length};
use crate::features::affinity::AffinityKernel;
use crate::features::boundary_map::{apply_unsharp_mask, create_boundary_plane};
use crate::features::{AffinityOptions, Alignment};
use crate::graph::Csr;
use crate::graph::spectral::{
    Affinity, CutMethod, DenseSolver, EigenvectorOptions, SpectralPartitioner, SymmetricQr,
    merge_by_normalized_cut,
};
use crate::image::{ColorSpace, Planes, PreparedImage};
use crate::regions::{RegionGraph, label_connected_components, upsample_labels};
use crate::{Connectivity, Control, Grid, ImageView, Labels, Result, memory};

/// Added to the pixel affinities between superpixels, so that a small component enclosed by a
/// contour does not become a segment.
const SUPERPIXEL_AFFINITY_OFFSET: f32 = 0.003;

/// Added to the pixel affinities between the connected components of the classes, so that small
/// components are merged first.
const COMPONENT_AFFINITY_OFFSET: f32 = 0.2;

/// The scale, in working pixels, of the unsharp mask that is applied to the detected boundaries.
const UNSHARP_MASK_SIGMA: f32 = 3.0;

/// Boundary strength saturates smoothly at this value, just below where the default affinities
/// reach their minimum, so that the center of a ridge remains the cheapest location for a cut.
const MAX_BOUNDARY_STRENGTH: f32 = 0.19;

/// The working image has at least this many pixels per requested segment.
const MIN_WORKING_PIXELS_PER_SEGMENT: usize = 16;

/// The options of [`normalized_cut`].
///
/// ```
/// # use partita::{Control, ImageView, methods::{NormalizedCutOptions, normalized_cut}};
/// let image = ImageView::interleaved(&[10u8, 10, 10, 200, 200, 200], &[1, 6], 1)?;
/// let superpixels = Some(&[1, 1, 1, 1, 2, 2][..]);
/// let options = NormalizedCutOptions::default().with_segments(2).with_superpixels(superpixels);
/// assert_eq!(normalized_cut(&image, &options, Control::NONE)?.ids(), [1, 1, 1, 1, 2, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct NormalizedCutOptions<'a> {
    /// The number of regions to return.
    pub segments: usize,
    /// The method that converts eigenvectors to regions.
    pub method: CutMethod,
    /// The pixel affinity, with lengths in pixels of the working resolution. If it has no boundary
    /// map, that of the untrained detector is used.
    pub affinity: AffinityOptions<'a>,
    /// A superpixel label for each pixel. Connected pixels with the same label stay in one region.
    pub superpixels: Option<&'a [u32]>,
    /// An image with more pixels is downsampled to this many for the cut. The boundaries are then
    /// refined at full resolution.
    pub working_pixels: usize,
    /// The random seed of the eigen-solver, as in [`EigenvectorOptions`].
    pub seed: u64,
}

impl Default for NormalizedCutOptions<'_> {
    fn default() -> Self {
        Self {
            segments: 20,
            method: CutMethod::KWay,
            affinity: AffinityOptions {
                radius: 3.0,
                boundary_scale: 0.014,
                min_weight: 1e-6,
                ..Default::default()
            },
            superpixels: None,
            working_pixels: WORKING_PIXELS,
            seed: 0,
        }
    }
}

/// Segments an image into exactly `options.segments` connected regions by normalized cuts.
///
/// There is always at least one region per connected component of valid pixels, and at most one per
/// pixel or superpixel.
///
/// ```
/// use partita::methods::{NormalizedCutOptions, normalized_cut};
/// use partita::{Control, ImageView};
///
/// let pixels: Vec<u8> = (0..6 * 20).map(|i| if i % 20 < 10 { 20 } else { 220 }).collect();
/// let image = ImageView::interleaved(&pixels, &[6, 20], 1)?;
/// let options = NormalizedCutOptions::default().with_segments(2);
/// let labels = normalized_cut(&image, &options, Control::NONE)?;
/// assert_eq!([0, 7, 12, 19].map(|pixel| labels.ids()[pixel]), [1, 1, 2, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If an option is out of range, an eigen-solve does not converge, an allocation fails, or the call
/// is canceled.
pub fn normalized_cut(
    image: &ImageView,
    options: &NormalizedCutOptions,
    control: Control,
) -> Result<Labels> {
    normalized_cut_with_solver(image, options, &SymmetricQr, control)
}

/// Runs [`normalized_cut`] with a custom dense eigen-solver.
pub(crate) fn normalized_cut_with_solver(
    image: &ImageView,
    options: &NormalizedCutOptions,
    solver: &dyn DenseSolver,
    control: Control,
) -> Result<Labels> {
    let NormalizedCutOptions { segments, method, working_pixels, seed, .. } = *options;
    require(segments > 0, "segments", segments, "at least 1")?;
    require(working_pixels > 0, "working_pixels", working_pixels, "at least 1")?;
    let source = PreparedImage::new(image, control)?;
    let grid = source.grid();
    let silent_control = control.without_progress();
    let planes = source.perceptual(ColorSpace::Lab, silent_control)?;
    let boundary_strength =
        compute_boundary_strength(&source, options, control.for_stage(0.0, 0.2))?;
    let boundaries = Some(&boundary_strength.bands[0][..]);
    let face_options = AffinityOptions { radius: 1.0, boundaries, ..options.affinity };
    let face_affinity = AffinityKernel::new(&planes, &face_options, silent_control)?;
    let eigen_options = EigenvectorOptions { seed, ..Default::default() };
    let partitioner = SpectralPartitioner { method, options: &eigen_options, solver };

    let mut components = if let Some(superpixel_ids) = options.superpixels {
        require_length("superpixels", superpixel_ids.len(), grid.pixels())?;
        let superpixels = label_components(grid, superpixel_ids, silent_control)?;
        cut_superpixels(&superpixels, &face_affinity, segments, partitioner, control)?
    } else {
        cut_pixels(&planes, boundary_strength, options, partitioner, control)?
    };
    if components.count() < segments && options.superpixels.is_none() {
        components = split_off_pixels(&components, segments, silent_control)?;
    }
    merge_components(&components, &face_affinity, segments, control)
}

fn label_components(grid: &Grid, classes: &[u32], control: Control) -> Result<Labels> {
    label_connected_components(grid, classes, Connectivity::Face, control)
}

/// Returns the boundary strength at the full resolution of the image.
fn compute_boundary_strength(
    source: &PreparedImage,
    options: &NormalizedCutOptions,
    control: Control,
) -> Result<Planes> {
    let grid = source.grid();
    if let Some(boundaries) = options.affinity.boundaries {
        return create_boundary_plane(grid, boundaries, control);
    }
    let working_pixels = Some(options.working_pixels);
    let detector = BoundaryOptions { detector: Detector::Untrained, working_pixels };
    let detected = detect_boundaries(source, &detector, control)?;
    let mut ridges = apply_unsharp_mask(detected, UNSHARP_MASK_SIGMA, control)?;
    for strength in &mut ridges.bands[0] {
        let norm = (*strength * *strength + MAX_BOUNDARY_STRENGTH * MAX_BOUNDARY_STRENGTH).sqrt();
        *strength = *strength * MAX_BOUNDARY_STRENGTH / norm;
    }
    resample_to(ridges, grid, control)
}

/// Partitions the pixel graph at the working resolution. Returns the connected components of the
/// classes at full resolution.
fn cut_pixels(
    planes: &Planes,
    boundary_strength: Planes,
    options: &NormalizedCutOptions,
    partitioner: SpectralPartitioner,
    control: Control,
) -> Result<Labels> {
    let NormalizedCutOptions { segments, affinity, working_pixels, .. } = *options;
    let grid = planes.grid();
    let silent_control = control.without_progress();
    let min_working_pixels = segments.saturating_mul(MIN_WORKING_PIXELS_PER_SEGMENT);
    let dims = compute_working_dims(grid, working_pixels.max(min_working_pixels));
    if dims == grid.dims() {
        let graph = build_pixel_graph(planes, &boundary_strength, affinity, silent_control)?;
        let classes = partitioner.assign_classes(&graph, segments, control.for_stage(0.2, 0.9))?;
        return label_components(grid, &classes, silent_control);
    }
    let working_grid = planes.create_resized_grid(dims, Alignment::default())?;
    let working_planes = planes.resample(&working_grid, Alignment::default(), silent_control)?;
    let working_strength = resample_to(boundary_strength, &working_grid, silent_control)?;
    let graph = build_pixel_graph(&working_planes, &working_strength, affinity, silent_control)?;
    drop(working_strength);
    let classes = partitioner.assign_classes(&graph, segments, control.for_stage(0.2, 0.8))?;
    let components = label_components(&working_grid, &classes, silent_control)?;
    upsample_labels(&components, &working_planes, planes, control.for_stage(0.8, 0.9))
}

fn build_pixel_graph(
    planes: &Planes,
    boundary_strength: &Planes,
    options: AffinityOptions,
    control: Control,
) -> Result<Affinity> {
    let grid = planes.grid();
    let options = AffinityOptions { boundaries: Some(&boundary_strength.bands[0]), ..options };
    let mask_components = grid
        .mask()
        .map(|mask| label_connected_components(grid, mask, Connectivity::Face, control))
        .transpose()?;
    let component_ids = mask_components.as_ref().map(Labels::ids);
    let edges =
        AffinityKernel::new(planes, &options, control)?.build_matrix(component_ids, control)?;
    let mut graph = Affinity::from_edges(edges)?;
    // An isolated valid pixel is still a node, so it needs a positive volume.
    for (pixel, volume) in graph.volumes.iter_mut().enumerate() {
        if *volume == 0.0 && grid.is_valid(pixel) {
            *volume = 1.0;
        }
    }
    Ok(graph)
}

/// Partitions the superpixel graph. Returns the connected components of the classes.
fn cut_superpixels(
    superpixels: &Labels,
    face_affinity: &AffinityKernel,
    segment_count: usize,
    partitioner: SpectralPartitioner,
    control: Control,
) -> Result<Labels> {
    let graph = build_superpixel_graph(superpixels, face_affinity, control.without_progress())?;
    let classes = partitioner.assign_classes(&graph, segment_count, control.for_stage(0.2, 0.9))?;
    let pixel_classes = memory::collect(superpixels.ids().iter().map(|&id| classes[id as usize]))?;
    label_components(superpixels.grid(), &pixel_classes, control.without_progress())
}

/// Returns the region adjacency graph of `superpixels`. Node 0 represents nodata and has volume 0.
fn build_superpixel_graph(
    superpixels: &Labels,
    face_affinity: &AffinityKernel,
    control: Control,
) -> Result<Affinity> {
    let compute_weight = |pixel, neighbor| {
        face_affinity.compute_neighbor_affinity(pixel, neighbor) + SUPERPIXEL_AFFINITY_OFFSET
    };
    let region_graph = RegionGraph::new(superpixels, Connectivity::Face, control, compute_weight)?;
    let boundaries = region_graph.borders();
    let node_count = superpixels.count() + 1;
    let row_lengths = memory::allocate_filled(2, boundaries.len())?;
    let incidence =
        Csr::from_row_lengths(row_lengths, node_count, control, |rows, columns, weights| {
            for (i, boundary) in boundaries[rows].iter().enumerate() {
                columns[2 * i..][..2].copy_from_slice(&boundary.regions);
                weights[2 * i..][..2].fill(boundary.strength);
            }
            Ok(())
        })?;
    // Each row of the transpose lists a region's boundaries. Replace each with its other region.
    let mut edges = incidence.transpose()?;
    for node in 0..node_count {
        for entry_index in edges.row_range(node) {
            let [first, second] = boundaries[edges.indices[entry_index] as usize].regions;
            edges.indices[entry_index] = if first == node as u32 { second } else { first };
        }
    }
    edges.column_count = node_count;
    let mut graph = Affinity::from_edges(edges)?;
    let faces_per_pixel = (2 * superpixels.grid().ndim()) as f32;
    for (volume, size) in graph.volumes.iter_mut().zip(superpixels.sizes()?).skip(1) {
        *volume = volume.max(faces_per_pixel * size as f32);
    }
    Ok(graph)
}

/// Splits off single pixels until there are `target_count` components. This replaces classes that
/// lost all their pixels in upsampling.
fn split_off_pixels(components: &Labels, target_count: usize, control: Control) -> Result<Labels> {
    let mut labels = memory::copy_slice(components.ids())?;
    let mut label_count = components.count();
    // Labels first occur in ascending order, so each component keeps its first pixel.
    let mut max_seen_label = 0;
    for label in &mut labels {
        if *label > max_seen_label {
            max_seen_label = *label;
        } else if *label != 0 && label_count < target_count {
            label_count += 1;
            *label = label_count as u32;
        }
    }
    label_components(components.grid(), &labels, control)
}

/// Merges adjacent `components` until `segment_count` regions remain.
fn merge_components(
    components: &Labels,
    face_affinity: &AffinityKernel,
    segment_count: usize,
    control: Control,
) -> Result<Labels> {
    let compute_weight = |pixel, neighbor| {
        face_affinity.compute_neighbor_affinity(pixel, neighbor) + COMPONENT_AFFINITY_OFFSET
    };
    let region_graph = RegionGraph::new(
        components,
        Connectivity::Face,
        control.for_stage(0.9, 1.0),
        compute_weight,
    )?;
    let edges = region_graph.borders().iter().map(|boundary| (boundary.regions, boundary.strength));
    let mut sizes = memory::collect(components.sizes()?.into_iter().map(f64::from))?;
    // Nodata is not a region.
    sizes[0] = 0.0;
    let sets = merge_by_normalized_cut(&sizes, edges, segment_count, control)?;
    let (regions, region_count) = sets.into_labels()?;
    let pixel_regions = memory::collect(components.ids().iter().map(|&id| regions[id as usize]))?;
    Labels::from_keys(components.grid(), pixel_regions, region_count)
}
