//! Checks that invalid arguments return errors instead of panicking, and that public types are
//! `Send` and `Sync`.

#![expect(clippy::reversed_empty_ranges, clippy::single_range_in_vec_init)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use partita::boundaries::{BoundaryOptions, Detector, boundaries};
use partita::cluster::{self, *};
use partita::evaluate::*;
use partita::features::*;
use partita::graph::{self, *};
use partita::methods::swa::{ClassModel, Example, Pyramid, SharpeningOptions};
use partita::methods::{self, *};
use partita::regions::*;
use partita::{Connectivity, Control, DataRange, Error, Grid, ImageView, Monitor, Result};

const NONE: Control = Control::NONE;
const MAX: usize = usize::MAX;
const PIXEL_COUNT: usize = 6 * 8;

/// Runs every call, and then fails with a list of those whose result does not match `$pattern`.
macro_rules! assert_all_match {
    ($pattern:pat, $($call:expr),+ $(,)?) => {
        let mut failures = Vec::new();
        $(match catch_unwind(AssertUnwindSafe(|| -> Result<()> { $call.map(drop) })) {
            Ok($pattern) => {}
            Ok(result) => failures.push(format!("{} returned {result:?}", stringify!($call))),
            Err(_) => failures.push(format!("{} panicked", stringify!($call))),
        })+
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    };
}

/// Asserts that every call returns a validation error.
macro_rules! assert_rejected {
    ($($call:expr),+ $(,)?) => {
        assert_all_match!(
            Err(Error::InvalidArgument { .. }
                | Error::LengthMismatch { .. }
                | Error::ShapeMismatch { .. }
                | Error::NonFinite { .. }
                | Error::NotANumber { .. }
                | Error::IndexOutOfBounds { .. }
                | Error::InvalidModel { .. }
                | Error::TooLarge { .. }),
            $($call),+
        )
    };
}

/// Builds options from their defaults and the listed fields.
macro_rules! options {
    ($type:ident, $($field:ident: $value:expr),+) => {{
        let mut options = $type::default();
        $(options.$field = $value;)+
        options
    }};
}

/// Returns a 6 × 8 image with a dark left half and a bright right half.
fn create_image() -> ImageView<'static> {
    const ROW: [u8; 8] = [10, 12, 11, 14, 200, 204, 201, 199];
    ImageView::strided(&ROW, &[6, 8], &[0, 1], 1, 0).unwrap()
}

/// Returns label 0 for the left half of that image, and label 1 for the right half.
fn create_ground_truth() -> Vec<u32> {
    (0..PIXEL_COUNT as u32).map(|pixel| pixel % 8 / 4).collect()
}

#[test]
fn types_are_send_and_sync() {
    fn assert_send_sync<T: Send + Sync + std::fmt::Debug>() {}
    assert_send_sync::<(Canvas, LiveWire, Pyramid, ClassModel, KernelDensity, Prediction)>();
    assert_send_sync::<(Hierarchy, Labels, RenderedImage, Planes)>();
    assert_send_sync::<(MaxFlow<f32>, Expansion<i32>, BoundaryOptions)>();
    assert_send_sync::<(ImageView, PreparedImage, Monitor, Control, Error)>();
}

#[test]
fn rejects_invalid_views_and_regions() {
    let labels = Labels::new(&[1, 2], vec![1, 2]).unwrap();
    let rendered = RenderedImage::new(&create_image(), NONE).unwrap();
    assert_rejected!(
        Grid::new(&[]),
        Grid::new(&[MAX, MAX, MAX]),
        ImageView::interleaved(&[0u8; 0], &[1, 1], 0),
        ImageView::interleaved(&[0u8], &[1, 1], MAX),
        ImageView::strided(&[0u8; 4], &[2, 2], &[MAX, MAX], 1, 0),
        ImageView::strided(&[0u8; 4], &[2, 2], &[1], 1, 0),
        ImageView::strided(&[0u8; 4], &[2, 2], &[2, 1], MAX, 0),
        create_image().with_mask(&[]),
        create_image().with_spacing(&[f64::NAN, 1.0]),
        create_image().with_range(DataRange::Between(f64::NAN, 1.0)),
        Labels::new(&[1, 2], vec![1, u32::MAX]),
        Hierarchy::new(labels.clone(), vec![[1, 3]], vec![0.5]),
        Hierarchy::new(labels.clone(), vec![[1, 2]], vec![f32::NAN]),
        rendered.clone().fill_mean_colors(&[]),
        rendered.clone().draw_boundaries(&[1], [0; 3], 1),
    );
}

#[test]
fn rejects_invalid_method_options() {
    let image = &create_image();
    let nan = f32::NAN;
    let use_boundary_map = |map| options!(BoundaryOptions, detector: Detector::Precomputed(map));
    let use_range_bandwidth = |bandwidth| options!(MeanShiftOptions, range_bandwidth: bandwidth);
    let use_filter_bank = |scales, orientations| {
        let filter_bank = FilterBankOptions::default().with_scales(scales);
        options!(FeatureOptions, bank: filter_bank.with_orientations(orientations))
    };
    assert_rejected!(
        segment(image, Some(0), &Default::default(), NONE),
        segment(image, None, &options!(BoundaryOptions, working_pixels: Some(0)), NONE),
        segment(image, None, &use_boundary_map(&[]), NONE),
        boundaries(image, &use_boundary_map(&[f32::NAN; PIXEL_COUNT]), true, NONE),
        methods::felzenszwalb(image, &options!(FelzenszwalbOptions, scale: nan), NONE),
        felzenszwalb_hierarchy(image, &options!(FelzenszwalbHierarchyOptions, growth: nan), NONE),
        connected_components(image, nan, Connectivity::Face, NONE),
        mean_shift(image, &options!(MeanShiftOptions, spatial_bandwidth: nan), NONE),
        mean_shift(image, &use_range_bandwidth(Bandwidth::PerAxis(vec![])), NONE),
        mean_shift_filter(image, &use_range_bandwidth(Bandwidth::Matrix(vec![f64::NAN])), NONE),
        edison(image, &options!(EdisonOptions, edges: Some(&[])), NONE),
        slic(image, 4, &options!(SlicOptions, compactness: nan), NONE),
        watershed(image, &options!(WatershedOptions, sigma: nan), NONE),
        seeded_watershed::<i32>(image, &[], &Default::default(), NONE),
        methods::kmeans(
            image,
            2,
            &options!(ImageKMeansOptions, pixels: options!(PixelClusterOptions, position: nan)),
            NONE
        ),
        ownerships(image, &options!(ImageMixtureOptions, components: Components::Exactly(0)), NONE),
        blobs(image, &options!(BlobworldOptions, components: Components::Between(3, 2)), NONE),
        blobworld(image, &options!(BlobworldOptions, position: nan), NONE),
        local_texture(image, nan, NONE),
        swa(image, &options!(SwaOptions, beta: nan), NONE),
        potts(image, f64::NAN, NONE),
        potts_1d(&[0.0; 3], &[1.0; 2], 1.0, NONE),
        mumford_shah(image, Default::default(), options!(ConvergenceOptions, tol: f64::NAN), NONE),
        edge_regions(image, &[], Default::default(), NONE),
        CostVolume::new(image.grid(), &[]),
        stack(image, &[], &use_filter_bank(vec![], None), NONE),
        stack(image, &[], &use_filter_bank(vec![nan], None), NONE),
        stack(image, &[], &use_filter_bank(vec![1.0], Some(0)), NONE),
        stack(image, &[], &use_filter_bank(vec![1.0], Some(MAX)), NONE),
    );
}

#[test]
fn rejects_invalid_interactive_input() {
    let image = &create_image();
    let run_grabcut = |bounds, trimap| {
        let hints = GrabCutHints::default().with_bounds(bounds).with_trimap(trimap);
        grabcut(image, hints, &Default::default(), NONE)
    };
    let create_wire = || LiveWire::new(image, &Default::default(), NONE).unwrap();
    let restore_tracing =
        |outline, anchors| create_wire().restore(Tracing { outline, anchors, wire: vec![] });
    assert_rejected!(
        run_grabcut(None, None),
        run_grabcut(Some(&[]), None),
        run_grabcut(Some(&[0..3]), None),
        run_grabcut(Some(&[4..1, 0..MAX]), None),
        run_grabcut(Some(&[0..3, 0..3]), Some(&[1])),
        run_grabcut(None, Some(&[3; PIXEL_COUNT])),
        graph_cut(image, &[], &Default::default(), NONE),
        graph_cut(image, &[0; PIXEL_COUNT], &Default::default(), NONE),
        matte(image, &[], 4.0, NONE),
        create_wire().anchor([MAX, MAX], NONE),
        create_wire().snap([0, 0], f32::NAN),
        create_wire().path_to([0, 0], NONE),
        create_wire().cost_to([0, 0], NONE),
        create_wire().close(NONE),
        create_wire().mask(NONE),
        restore_tracing(vec![[MAX, MAX]], vec![0]),
        restore_tracing(vec![[0, 0]], vec![]),
        restore_tracing(vec![[0, 0], [0, 1]], vec![1]),
    );
}

#[test]
fn rejects_invalid_class_models() {
    let classes = create_ground_truth();
    let options = SwaOptions::default();
    let fit_model = |classes, component_count| {
        let examples = [Example { image: create_image(), classes }];
        ClassModel::fit(&examples, component_count, 0, &options, NONE)
    };
    let model = fit_model(&classes, 1).unwrap();
    let (_, pyramid) = model.aggregate(&create_image(), true, NONE).unwrap();
    let classify_corrupted = |corrupt: fn(&mut ClassModel)| {
        let mut model = model.clone();
        corrupt(&mut model);
        model.aggregate(&create_image(), true, NONE).and_then(|_| model.classify(&pyramid, NONE))
    };
    assert_rejected!(
        ClassModel::fit(&[], 1, 0, &options, NONE),
        fit_model(&[0, 1], 1),
        fit_model(&classes, 0),
        classify_corrupted(|model| model.mixtures.clear()),
        classify_corrupted(|model| model.mixtures[0].weights.clear()),
        classify_corrupted(|model| model.mixtures[0].means.clear()),
        classify_corrupted(|model| model.mixtures[1].covariances.fill(f64::NAN)),
        classify_corrupted(|model| model.pair_priors.clear()),
        classify_corrupted(|model| model.pair_thetas.fill(f32::NAN)),
        classify_corrupted(|model| model.data_range = Some((f64::NAN, 1.0))),
        classify_corrupted(|model| model.options.beta = f32::NAN),
        pyramid.labels(MAX, Default::default(), NONE),
        pyramid.nodes(0, options!(SharpeningOptions, snap: f32::NAN), NONE),
    );
}

#[test]
fn rejects_invalid_points() {
    let points = [0.0, 1.0, 5.0, 6.0];
    let fit_kmeans = |dims, cluster_count, options| {
        cluster::kmeans(&points, dims, cluster_count, &options, NONE)
    };
    let fit_mixture =
        |options| cluster::gaussian_mixture(&points, 2, Components::Exactly(1), &options, NONE);
    let fit_block_mixture = |block_sizes| {
        fit_mixture(options!(GaussianMixtureOptions, covariance: Covariance::Blocks(block_sizes)))
    };
    let predict_mixture = |weights: &[f64], means: &[f64], covariances: &[f64], dims| {
        let gaussians = Gaussians {
            weights: weights.to_vec(),
            means: means.to_vec(),
            covariances: covariances.to_vec(),
        };
        gaussians.predict(&points, dims, NONE)
    };
    let create_density =
        |dims| KernelDensity::new(&points, dims, &Bandwidth::Scalar(1.0), Kernel::Gaussian, NONE);
    assert_rejected!(
        fit_kmeans(0, 1, KMeansOptions::default()),
        fit_kmeans(3, 1, KMeansOptions::default()),
        fit_kmeans(MAX, 1, KMeansOptions::default()),
        fit_kmeans(1, 0, KMeansOptions::default()),
        fit_kmeans(1, MAX, KMeansOptions::default()),
        fit_kmeans(1, 2, options!(KMeansOptions, tol: f64::NAN)),
        fit_kmeans(1, 2, options!(KMeansOptions, n_init: 0)),
        fit_kmeans(1, 2, options!(KMeansOptions, sample_size: Some(0))),
        nearest_centers(&points, 0, &[0.0], NONE),
        nearest_centers(&points, 2, &[0.0; 3], NONE),
        nearest_centers(&points, 1, &[f64::NAN, 0.0], NONE),
        fit_mixture(options!(GaussianMixtureOptions, regularization: Some(f64::NAN))),
        fit_mixture(options!(GaussianMixtureOptions, effective_size: Some(0))),
        fit_block_mixture(vec![]),
        fit_block_mixture(vec![MAX, 3]),
        predict_mixture(&[], &[], &[], 1),
        predict_mixture(&[], &[0.0], &[1.0], 1),
        predict_mixture(&[1.0], &[0.0], &[], 1),
        predict_mixture(&[1.0], &[0.0], &[1.0], 0),
        predict_mixture(&[1.0], &[0.0], &[1.0], MAX),
        predict_mixture(&[1.0], &[0.0, 1.0], &[1.0], 1),
        predict_mixture(&[f64::NAN], &[0.0], &[1.0], 1),
        predict_mixture(&[-1.0], &[0.0], &[1.0], 1),
        predict_mixture(&[1.0], &[f64::NAN], &[1.0], 1),
        predict_mixture(&[1.0], &[0.0], &[f64::NAN], 1),
        create_density(0),
        create_density(3),
        create_density(MAX),
        create_density(2)?.evaluate(&[0.0], NONE),
        create_density(2)?.trajectories(&[0.0, f64::NAN], Default::default(), NONE),
        create_density(2)?.modes(options!(ModeSearchOptions, tol: f64::NAN), false, NONE),
    );
}

#[test]
fn rejects_invalid_graphs() {
    let network = &Network::from_edges(2, vec![[0, 1]]).unwrap();
    let fill_weights = |weight: f32| move |_, output: &mut [f32]| output.fill(weight);
    let create_max_flow = |weight| MaxFlow::new(network, fill_weights(weight), NONE);
    let create_expansion =
        |label_count| Expansion::potts(network, label_count, fill_weights(1.0), NONE);
    assert_rejected!(
        EdgeList::new(MAX, &[], &[]),
        EdgeList::new(2, &[[0, 1]], &[f64::NAN]),
        graph::felzenszwalb(&EdgeList::new(2, &[[0, 1]], &[-1.0])?, 1.0, 1, NONE),
        CostMatrix::new(&[], &[], &[]),
        CostMatrix::new(&[0, 2], &[0], &[1.0]),
        shortest_paths(&CostMatrix::new(&[0], &[], &[])?, &[0], 1.0, NONE),
        Network::from_edges(0, vec![[0, 0]]),
        create_max_flow(f32::NAN),
        create_max_flow(1.0)?.set_terminal(2, 1.0),
        create_max_flow(1.0)?.set_terminals(|_, output| output.fill(f32::NAN)),
        create_expansion(0),
        Expansion::new(network, MAX, &[0.0], fill_weights(1.0), NONE),
        Expansion::new(network, 1, &[f32::NAN], fill_weights(1.0), NONE),
        create_expansion(2)?.minimize(|_, _| 0.0, Some(vec![0]), NONE),
        create_expansion(2)?.minimize(|_, _| 0.0, Some(vec![0, 2]), NONE),
        create_expansion(2)?.minimize(|_, _| f32::NAN, None, NONE),
        create_expansion(2)?.minimize(|_, _| f32::NAN, Some(vec![0, 1]), NONE),
    );
}

#[test]
fn rejects_invalid_candidates() {
    let image = create_image();
    let ground_truth = &create_ground_truth()[..];
    let grid = image.grid();
    let strengths = StrengthMap::new(&[0.0; PIXEL_COUNT]);
    let score_candidate = |candidate| score(grid, candidate, &[ground_truth], MAX_DISTANCE, NONE);
    assert_rejected!(
        score_candidate(Candidate::Labels(&[])),
        score_candidate(Candidate::Labels(&[&[]])),
        score_candidate(Candidate::SoftMap(strengths, &[])),
        score_candidate(Candidate::SoftMap(strengths, &[f64::NAN])),
        score_candidate(Candidate::Ucm(strengths, &[0.5])),
        score(grid, Candidate::Labels(&[ground_truth]), &[ground_truth], f64::NAN, NONE),
        boundary_map(grid, &[], NONE),
        boundary_recall(grid, ground_truth, &[], 1.0, NONE),
        boundary_recall(grid, ground_truth, ground_truth, f64::NAN, NONE),
        compactness(grid, &[], NONE),
        explained_variation(&image, &[], NONE),
        overlaps(ground_truth, &[]),
    );
}

#[test]
fn accepts_empty_and_extreme_arguments() {
    let image = &create_image();
    let labels = create_ground_truth();
    let empty_edge_list = EdgeList::new(0, &[], &[]).unwrap();
    let empty_network = Network::from_edges(0, vec![]).unwrap();
    let create_grid_network = |offsets| Network::grid_with_steps(image.grid(), offsets).unwrap();
    let solve_cuts = |network: &Network| {
        let mut max_flow = MaxFlow::new(network, |_, output| output.fill(1), NONE)?;
        max_flow.set_terminals(|_, output| output.fill(1))?;
        max_flow.solve(NONE)?;
        Expansion::potts(network, 2, |_, output| output.fill(1), NONE)?.minimize(
            |_, _| 0,
            None,
            NONE,
        )
    };
    let use_untrained = |working_pixels| {
        BoundaryOptions::default()
            .with_detector(Detector::Untrained)
            .with_working_pixels(working_pixels)
    };
    let oversized_box = GrabCutHints::default().with_bounds(Some(&[0..MAX, 4..MAX]));
    let mut seeds = [0; PIXEL_COUNT];
    seeds[0] = u32::MAX;
    seeds[7] = 1;
    let components = Components::Between(1, MAX);
    let single_leaf = options!(FelzenszwalbOptions, min_size: MAX);
    let search = options!(ModeSearchOptions, max_iter: MAX);
    let unlimited_kmeans = options!(KMeansOptions, max_iter: MAX, sample_size: Some(MAX));
    assert_all_match!(
        Ok(()),
        minimum_spanning_tree(&empty_edge_list, NONE),
        graph::felzenszwalb(&empty_edge_list, 1.0, MAX, NONE),
        shortest_paths(&CostMatrix::new(&[0], &[], &[])?, &[], 1.0, NONE),
        solve_cuts(&empty_network),
        solve_cuts(&create_grid_network(&[])),
        solve_cuts(&create_grid_network(&[[0, isize::MIN, isize::MAX], [0, -1, 0], [0, -1, 0]])),
        overlaps(&[], &[]),
        nearest_centers(&[0u8; 0], 1, &[0.0], NONE),
        boundary_recall(image.grid(), &labels, &labels, f64::MAX, NONE),
        segment(image, Some(MAX), &use_untrained(Some(1)), NONE),
        segment(image, None, &use_untrained(Some(MAX)), NONE),
        methods::felzenszwalb(
            image,
            &options!(FelzenszwalbOptions, min_size: MAX, sigma: f32::MAX),
            NONE
        ),
        felzenszwalb_hierarchy(
            image,
            &options!(FelzenszwalbHierarchyOptions, leaves: single_leaf),
            NONE
        ),
        mean_shift(image, &options!(MeanShiftOptions, min_size: MAX, seeking: search), NONE),
        slic(image, MAX, &options!(SlicOptions, max_iter: 0), NONE),
        methods::kmeans(image, MAX, &options!(ImageKMeansOptions, fit: unlimited_kmeans), NONE),
        blobworld(
            image,
            &options!(BlobworldOptions, components: components, min_size: Some(MAX)),
            NONE
        ),
        swa(image, &options!(SwaOptions, leaf_size: MAX), NONE)?.1.salient_segments(MAX),
        grabcut(
            image,
            oversized_box,
            &options!(GrabCutOptions, max_iter: MAX, smoothness: f32::MAX),
            NONE
        ),
        graph_cut(image, &seeds, &options!(GraphCutOptions, smoothness: f32::MAX), NONE),
        LiveWire::new(image, &options!(LiveWireOptions, snap: f32::MAX, cooling: MAX), NONE)?
            .anchor([5, 7], NONE),
        RenderedImage::new(image, NONE)?.draw_boundaries(&labels, [0; 3], MAX),
    );
}

#[test]
fn mean_colors_accept_sparse_labels() -> Result<()> {
    let image = ImageView::interleaved(&[10u8, 90, 30], &[1, 3], 1)?;
    let rendered = RenderedImage::new(&image, NONE)?;
    let pixels = rendered.fill_mean_colors(&[u32::MAX, 7, u32::MAX])?.into_pixels();
    assert_eq!(pixels, [[20; 3], [90; 3], [20; 3]]);
    Ok(())
}
