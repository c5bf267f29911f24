//! Spectral embedding and min-cut, after Estrada, Jepson and Chennubhotla (BMVC 2004).

mod boundary_refinement;
mod cuts;
mod merging;
mod seeds;

use self::boundary_refinement::refine_boundaries;
use self::cuts::intersect_seed_cuts;
use self::merging::merge_regions;
use self::seeds::cluster_embedding;
use crate::boundaries::compute_working_dims;
use crate::error::{require, require_non_negative};
use crate::features::affinity::AffinityKernel;
use crate::features::affinity_metric::estimate_feature_scale;
use crate::features::{AffinityOptions, Alignment, FeatureMetric};
use crate::graph::spectral::{
    Affinity, DenseSolver, EigenvectorOptions, SymmetricQr, eigenvectors_with_solver,
};
use crate::image::{ColorSpace, Planes, PreparedImage};
use crate::numeric::radix_sort::radix_sort_by_key;
use crate::regions::{enforce_min_region_size, label_connected_components, upsample_labels};
use crate::{Connectivity, Control, ImageView, Labels, Result, memory};

/// The standard deviation, in working pixels, of the Gaussian filter that prevents fine texture
/// from trapping the random walk.
const SMOOTHING_SIGMA: f32 = 1.0;
/// The feature scale of the affinity, as a fraction of the default feature scale.
const FEATURE_SCALE_FRACTION: f32 = 0.35;
/// The minimum affinity, which prevents eigenvectors from localizing on small components.
const MIN_AFFINITY: f32 = 3e-3;
/// The relative tolerance of the eigenvalues. Seeds need only approximate eigenvectors.
const EIGENVALUE_TOLERANCE: f64 = 0.05;
/// The maximum value of `n_eigenvectors`.
const MAX_EIGENVECTORS: usize = 256;
/// A connected component of valid pixels gets eigenvectors in proportion to its size, but at least
/// this many.
const MIN_EIGENVECTORS_PER_COMPONENT: usize = 8;
/// Label upsampling disconnects fragments of up to about this many working pixels.
const MAX_FRAGMENT_WORKING_PIXELS: usize = 8;

/// The options of [`spectral_min_cut`].
///
/// ```
/// # use partita::{Control, ImageView, methods::{SpectralMinCutOptions, spectral_min_cut}};
/// let pixels: Vec<u8> = (0..6 * 20).map(|i| if i % 20 < 10 { 20 } else { 220 }).collect();
/// let image = ImageView::interleaved(&pixels, &[6, 20], 1)?;
/// let options = SpectralMinCutOptions::default().with_n_eigenvectors(4).with_min_size(100);
/// assert_eq!(spectral_min_cut(&image, &options, Control::NONE)?.count(), 1);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct SpectralMinCutOptions {
    /// The dimension of the embedding. A larger value gives more seeds, and so a finer
    /// oversegmentation before merging.
    pub n_eigenvectors: usize,
    /// Adjacent regions are merged while the support for their boundary is below this value.
    pub threshold: f32,
    /// Regions with fewer pixels are merged with their most similar neighbor.
    pub min_size: usize,
    /// An image with more pixels is first downsampled to this many.
    pub working_pixels: usize,
}

impl Default for SpectralMinCutOptions {
    fn default() -> Self {
        Self { n_eigenvectors: 24, threshold: 0.08, min_size: 20, working_pixels: 160_000 }
    }
}

/// Segments an image by minimum cuts between seed regions from a random-walk embedding.
///
/// Pixels with similar random-walk distributions form seeds. Each seed, and each pair of adjacent
/// seeds, is cut from all other seeds. The resulting regions are merged where the image does not
/// support their boundary. Regions are face-connected.
///
/// ```
/// use partita::methods::{SpectralMinCutOptions, spectral_min_cut};
/// use partita::{Control, ImageView};
///
/// let pixels: Vec<u8> = (0..6 * 20).map(|i| if i % 20 < 10 { 20 } else { 220 }).collect();
/// let image = ImageView::interleaved(&pixels, &[6, 20], 1)?;
/// let labels = spectral_min_cut(&image, &SpectralMinCutOptions::default(), Control::NONE)?;
/// assert_eq!([0, 9, 10, 19].map(|pixel| labels.ids()[pixel]), [1, 1, 2, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If an option is out of range, the eigenvectors do not converge, an allocation fails, or the call
/// is canceled.
pub fn spectral_min_cut(
    image: &ImageView,
    options: &SpectralMinCutOptions,
    control: Control,
) -> Result<Labels> {
    spectral_min_cut_with_solver(image, options, &SymmetricQr, control)
}

/// Runs [`spectral_min_cut`] with a custom dense eigen-solver.
pub(crate) fn spectral_min_cut_with_solver(
    image: &ImageView,
    options: &SpectralMinCutOptions,
    solver: &dyn DenseSolver,
    control: Control,
) -> Result<Labels> {
    let SpectralMinCutOptions { n_eigenvectors, threshold, mut min_size, working_pixels } =
        *options;
    require(
        (2..=MAX_EIGENVECTORS).contains(&n_eigenvectors),
        "n_eigenvectors",
        n_eigenvectors,
        format_args!("from 2 to {MAX_EIGENVECTORS}"),
    )?;
    require_non_negative("threshold", threshold)?;
    require(working_pixels > 0, "working_pixels", working_pixels, "at least 1")?;
    let planes = PreparedImage::new(image, control)?
        .perceptual(ColorSpace::Lab, control.for_stage(0.0, 0.05))?;
    let dims = compute_working_dims(&planes.grid, working_pixels);
    let labels = if dims == planes.grid.dims() {
        segment_planes(&planes, options, solver, control.for_stage(0.05, 0.95))?
    } else {
        let working_grid = planes.create_resized_grid(dims, Alignment::default())?;
        let working_planes =
            planes.resample(&working_grid, Alignment::default(), control.for_stage(0.05, 0.1))?;
        let working_labels =
            segment_planes(&working_planes, options, solver, control.for_stage(0.1, 0.8))?;
        let max_fragment_size =
            MAX_FRAGMENT_WORKING_PIXELS * planes.grid.pixels() / working_grid.pixels();
        min_size = min_size.max(max_fragment_size);
        upsample_labels(&working_labels, &working_planes, &planes, control.for_stage(0.8, 0.95))?
    };
    enforce_min_region_size(labels, &planes, min_size, control.for_stage(0.95, 1.0))
}

/// Oversegments `planes` at their own resolution, and merges the regions.
fn segment_planes(
    planes: &Planes,
    options: &SpectralMinCutOptions,
    solver: &dyn DenseSolver,
    control: Control,
) -> Result<Labels> {
    let SpectralMinCutOptions { n_eigenvectors, threshold, .. } = *options;
    let smoothed = planes
        .copy_bands(0..planes.bands.len())?
        .smoothed(SMOOTHING_SIGMA, control.for_stage(0.0, 0.01))?;
    let regions =
        oversegment_planes(&smoothed, n_eigenvectors, solver, control.for_stage(0.01, 0.93))?;
    let regions = refine_boundaries(regions, planes, control.for_stage(0.93, 0.95))?;
    let merged =
        merge_regions(&regions, planes, &smoothed, threshold, control.for_stage(0.95, 0.98))?;
    refine_boundaries(merged, planes, control.for_stage(0.98, 1.0))
}

/// Returns the connected components of the intersection of all cuts. Each connected component of
/// valid pixels is embedded and cut independently.
fn oversegment_planes(
    planes: &Planes,
    eigenvector_count: usize,
    solver: &dyn DenseSolver,
    control: Control,
) -> Result<Labels> {
    let grid = &planes.grid;
    let silent_control = control.without_progress();
    let mut classes = memory::allocate_zeroed::<u32>(grid.pixels())?;
    let mask_components =
        label_connected_components(grid, &classes, Connectivity::Face, silent_control)?;
    let graph = build_affinity_graph(planes, &mask_components, silent_control)?;

    let get_component = |&pixel: &u32| mask_components.ids()[pixel as usize];
    let mut valid_pixels = memory::collect(0..grid.pixels() as u32)?;
    valid_pixels.retain(|pixel| get_component(pixel) != 0);
    radix_sort_by_key(&mut valid_pixels, &mut Vec::new(), |pixel| get_component(pixel).into())?;
    let mut progress = 0.0;
    for pixels in valid_pixels.chunk_by(|left, right| get_component(left) == get_component(right)) {
        let size_fraction = pixels.len() as f32 / valid_pixels.len() as f32;
        let control = control.for_stage(progress, progress + size_fraction);
        progress += size_fraction;
        let proportional_count = (size_fraction * eigenvector_count as f32).ceil() as usize;
        let dimension =
            proportional_count.max(MIN_EIGENVECTORS_PER_COMPONENT).min(eigenvector_count);
        if pixels.len() <= dimension {
            for &pixel in pixels {
                classes[pixel as usize] = pixel;
            }
            continue;
        }
        let subgraph = if pixels.len() < graph.nodes() {
            &graph.extract_subgraph(pixels, silent_control)?
        } else {
            &graph
        };
        let node_classes = cut_connected_graph(subgraph, dimension, solver, control)?;
        for (&pixel, class) in pixels.iter().zip(node_classes) {
            classes[pixel as usize] = class;
        }
    }
    label_connected_components(grid, &classes, Connectivity::Face, control.for_stage(1.0, 1.0))
}

/// Returns the pixel affinity graph, with no edges between different `mask_components`.
fn build_affinity_graph(
    planes: &Planes,
    mask_components: &Labels,
    control: Control,
) -> Result<Affinity> {
    let feature_scale = FEATURE_SCALE_FRACTION * estimate_feature_scale(planes, control)?;
    let options = AffinityOptions {
        radius: 1.5,
        metric: FeatureMetric::Scale(feature_scale),
        min_weight: MIN_AFFINITY,
        ..AffinityOptions::default()
    };
    let edges = AffinityKernel::new(planes, &options, control)?
        .build_matrix(Some(mask_components.ids()), control)?;
    Affinity::from_edges(edges)
}

/// Embeds `graph` in `dimension` eigenvectors, and returns the class of each node in the
/// intersection of the cuts between the embedding's seeds.
fn cut_connected_graph(
    graph: &Affinity,
    dimension: usize,
    solver: &dyn DenseSolver,
    control: Control,
) -> Result<Vec<u32>> {
    let options =
        EigenvectorOptions { tolerance: EIGENVALUE_TOLERANCE, ..EigenvectorOptions::default() };
    let eigenpairs =
        eigenvectors_with_solver(graph, dimension, &options, solver, control.for_stage(0.0, 0.55))?;
    let (assignments, center_count) =
        cluster_embedding(&eigenpairs, graph.nodes(), control.for_stage(0.55, 0.65))?;
    intersect_seed_cuts(&graph.edges, &assignments, center_count, control.for_stage(0.65, 1.0))
}
