//! k-means by Lloyd's algorithm (Lloyd, IEEE Transactions on Information Theory 1982).

use std::hash::{Hash, Hasher};
use std::ops::Range;

use fearless_simd::prelude::*;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::batches::{
    POINTS_PER_BATCH, compute_task_len, reduce_task_sums, split_into_tasks, split_range,
};
use super::kmeans_plus_plus::{D2Sampler, initialize_centers};
use super::nearest_center::NearestCenterSearch;
use super::points::{Points, copy_point};
use super::sample::{compute_trial_size, subsample_points};
use super::tile::{POINTS_PER_TILE, Tile};
use crate::error::{require, require_non_negative};
use crate::numeric::random::SplitMix64;
use crate::numeric::simd::vectorized;
use crate::{Control, Error, Result, memory};

/// Center indices are stored in `f32` lanes, which represent integers exactly up to this value.
const MAX_CLUSTERS: usize = 1 << 24;

const MAX_INITIALIZATIONS: usize = 1 << 16;

/// The cluster count from which it saves time to test whether every distinct point can have its
/// own cluster.
const MIN_CLUSTERS_FOR_DISTINCT_TEST: usize = 256;

// A trial is one of the `n_init` initializations, iterated briefly on a small sample.
pub(super) const TRIAL_ITERATIONS: usize = 10;
pub(super) const TRIAL_TOLERANCE: f64 = 1e-3;
pub(super) const MIN_TRIAL_POINTS_PER_CLUSTER: usize = 32;

// The layout of the sums that `assign_points` returns: the inertia, then for each cluster the sum
// of its points in each dimension and its point count.
const INERTIA_INDEX: usize = 0;
const CLUSTER_SUMS_START: usize = 1;

/// The options of [`kmeans`](super::kmeans()).
///
/// ```
/// # use partita::{Control, cluster::{KMeansOptions, kmeans}};
/// let options = KMeansOptions::default().with_n_init(10).with_seed(7);
/// assert_eq!(kmeans(&[0.0, 2.0, 10.0], 1, 2, &options, Control::NONE)?.centers, [1.0, 10.0]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct KMeansOptions {
    /// The maximum number of iterations.
    pub max_iter: usize,
    /// The convergence threshold for the sum of the squared center shifts, as a fraction of the
    /// within-cluster variance. With 0, all `max_iter` iterations run.
    pub tol: f64,
    /// The number of k-means++ initializations, which are compared on a small sample.
    pub n_init: usize,
    /// The approximate number of points to fit the centers to, or `None` for all points.
    pub sample_size: Option<usize>,
    /// The seed of the random number generator.
    pub seed: u64,
}

impl Default for KMeansOptions {
    fn default() -> Self {
        Self { max_iter: 300, tol: 1e-4, n_init: 4, sample_size: None, seed: 0 }
    }
}

/// The result of k-means on column-major points.
#[derive(Debug, Clone)]
pub(crate) struct KMeansFit {
    /// The centers in row-major order. Some clusters are empty if there are too few distinct
    /// points.
    pub centers: Vec<f32>,
    /// The index of each point's nearest center. Ties go to the lowest index.
    pub labels: Vec<u32>,
    /// The sum of the squared distances from the points to their centers.
    pub inertia: f64,
    pub iteration_count: usize,
    pub converged: bool,
}

pub(super) fn require_cluster_count(name: &'static str, cluster_count: usize) -> Result<()> {
    let expected = format_args!("between 1 and {MAX_CLUSTERS}");
    require((1..=MAX_CLUSTERS).contains(&cluster_count), name, cluster_count, expected)
}

/// Validates the options that k-means and the Gaussian mixture have in common.
pub(super) fn validate_solver_options(
    tol: f64,
    n_init: usize,
    sample_size: Option<usize>,
) -> Result<()> {
    require_non_negative("tol", tol)?;
    let expected = format_args!("between 1 and {MAX_INITIALIZATIONS}");
    require((1..=MAX_INITIALIZATIONS).contains(&n_init), "n_init", n_init, expected)?;
    require(sample_size != Some(0), "sample_size", 0, "at least 1")
}

/// Partitions `points`, which must not be empty, into `cluster_count` clusters.
pub(crate) fn fit_kmeans(
    points: &Points,
    cluster_count: usize,
    options: &KMeansOptions,
    control: Control,
) -> Result<KMeansFit> {
    let &KMeansOptions { max_iter, tol, n_init, sample_size, seed } = options;
    require_cluster_count("n_clusters", cluster_count)?;
    validate_solver_options(tol, n_init, sample_size)?;
    if cluster_count >= MIN_CLUSTERS_FOR_DISTINCT_TEST
        && let Some(fit) = cluster_distinct_points(points, cluster_count, control)?
    {
        return Ok(fit);
    }

    let mut random = SplitMix64(seed);
    let sample_size = sample_size.map_or(usize::MAX, |size| size.max(cluster_count));
    let sample = subsample_points(points, sample_size, cluster_count, &mut random, control)?;
    let centers = select_initial_centers(&sample, cluster_count, n_init, &mut random, control)?;
    let mut fit =
        run_lloyd(&sample, centers, max_iter, tol, &mut random, control.for_stage(0.1, 0.9))?;
    if sample[0].len() < points[0].len() {
        (fit.labels, fit.inertia) = label_points(points, &fit.centers, control)?;
    }
    Ok(fit)
}

/// Runs `n_init` trials on a sample of `points`, and returns the centers with the lowest inertia.
fn select_initial_centers(
    points: &Points,
    cluster_count: usize,
    n_init: usize,
    random: &mut SplitMix64,
    control: Control,
) -> Result<Vec<f32>> {
    let trial_size =
        compute_trial_size(points[0].len(), cluster_count, MIN_TRIAL_POINTS_PER_CLUSTER);
    let trial_points = subsample_points(points, trial_size, cluster_count, random, control)?;
    let generators: Vec<_> = (0..n_init).map(|_| SplitMix64(random.next_u64())).collect();
    let trials = generators.into_par_iter().map(|mut random| {
        let control = control.for_stage(0.0, 0.1);
        let fit = run_kmeans_trial(&trial_points, cluster_count, &mut random, control)?;
        Ok((fit.inertia, fit.centers))
    });
    let trials = trials.collect::<Result<Vec<_>>>()?;
    let best_trial = trials.into_iter().min_by(|(left, _), (right, _)| left.total_cmp(right));
    let (_, centers) = best_trial.unwrap_or_default();
    Ok(centers)
}

/// Gives each distinct point its own cluster, or returns `None` if there are more than
/// `cluster_count`. k-means++ would take quadratic time to reach the same result.
fn cluster_distinct_points(
    points: &Points,
    cluster_count: usize,
    control: Control,
) -> Result<Option<KMeansFit>> {
    let dim_count = points.len();
    let mut label_by_point = FxHashMap::default();
    label_by_point
        .try_reserve(cluster_count)
        .map_err(|_| Error::OutOfMemory { bytes: 32 * cluster_count })?;
    let mut centers = memory::with_capacity(cluster_count.saturating_mul(dim_count))?;
    let mut labels = memory::with_capacity(points[0].len())?;
    for index in 0..points[0].len() {
        control.check_cancellation()?;
        let key = PointKey { points, index };
        let next_label = label_by_point.len();
        let label = label_by_point.get(&key).copied().unwrap_or(next_label);
        if label == cluster_count {
            return Ok(None);
        }
        if label == next_label {
            centers.extend(key.iter_coordinates());
            label_by_point.insert(key, label);
        }
        labels.push(label as u32);
    }
    // Empty clusters repeat the first center.
    while centers.len() < cluster_count * dim_count {
        centers.extend_from_within(..dim_count);
    }
    Ok(Some(KMeansFit { centers, labels, inertia: 0.0, iteration_count: 0, converged: true }))
}

/// A hash map key that compares points by their coordinates.
struct PointKey<'a> {
    points: &'a Points,
    index: usize,
}

impl PointKey<'_> {
    fn iter_coordinates(&self) -> impl Iterator<Item = f32> {
        // Adding 0.0 maps -0.0 to 0.0, so that equal values have equal bits.
        self.points.iter().map(|column| column[self.index] + 0.0)
    }
}

impl PartialEq for PointKey<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter_coordinates().eq(other.iter_coordinates())
    }
}

impl Eq for PointKey<'_> {}

impl Hash for PointKey<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.iter_coordinates().for_each(|coordinate| hasher.write_u32(coordinate.to_bits()));
    }
}

/// Runs one k-means++ initialization and at most [`TRIAL_ITERATIONS`] iterations.
pub(super) fn run_kmeans_trial(
    points: &Points,
    cluster_count: usize,
    random: &mut SplitMix64,
    control: Control,
) -> Result<KMeansFit> {
    let centers = initialize_centers(points, cluster_count, random, control)?;
    run_lloyd(points, centers, TRIAL_ITERATIONS, TRIAL_TOLERANCE, random, control)
}

/// Returns the index of each point's nearest center, and the inertia.
pub(crate) fn label_points(
    points: &Points,
    centers: &[f32],
    control: Control,
) -> Result<(Vec<u32>, f64)> {
    let mut labels = memory::allocate_zeroed(points[0].len())?;
    let sums = assign_points(points, centers, &mut labels, UpdateMode::LabelsOnly, control)?;
    Ok((labels, sums[INERTIA_INDEX]))
}

fn run_lloyd(
    points: &Points,
    mut centers: Vec<f32>,
    max_iter: usize,
    tol: f64,
    random: &mut SplitMix64,
    control: Control,
) -> Result<KMeansFit> {
    let dim_count = points.len();
    let point_count = points[0].len();
    let mut labels = memory::allocate_zeroed(point_count)?;
    let mut sums = assign_points(points, &centers, &mut labels, UpdateMode::Full, control)?;
    let mut iteration_count = 0;
    let mut converged = false;
    while iteration_count < max_iter && !converged {
        let inertia = sums[INERTIA_INDEX];
        let (squared_shift, empty_clusters) =
            update_centers(&mut centers, &mut sums[CLUSTER_SUMS_START..], dim_count);
        let reseeded = inertia > 0.0
            && reseed_empty_clusters(points, &mut centers, &empty_clusters, random, control)?;
        let threshold = tol * inertia / (point_count * dim_count) as f64;
        converged = tol > 0.0 && !reseeded && squared_shift <= threshold;

        let deltas =
            assign_points(points, &centers, &mut labels, UpdateMode::Incremental, control)?;
        // Unlike the cluster sums, the inertia is recomputed in full.
        sums[INERTIA_INDEX] = 0.0;
        sums.iter_mut().zip(deltas).for_each(|(sum, delta)| *sum += delta);
        iteration_count += 1;
        control.report_progress(iteration_count, max_iter.min(iteration_count + 20))?;
    }
    Ok(KMeansFit { centers, labels, inertia: sums[INERTIA_INDEX], iteration_count, converged })
}

/// Moves each center to the mean of its points. Returns the sum of the squared shifts and the
/// indices of the empty clusters, whose sums it resets to 0.
fn update_centers(
    centers: &mut [f32],
    cluster_sums: &mut [f64],
    dim_count: usize,
) -> (f64, Vec<usize>) {
    let mut squared_shift = 0.0;
    let mut empty_clusters = Vec::new();
    for (cluster, sums) in cluster_sums.chunks_mut(dim_count + 1).enumerate() {
        let point_count = sums[dim_count];
        if point_count == 0.0 {
            sums.fill(0.0);
            empty_clusters.push(cluster);
            continue;
        }
        for (coordinate, sum) in centers[cluster * dim_count..].iter_mut().zip(&sums[..dim_count]) {
            let mean = (sum / point_count) as f32;
            squared_shift += f64::from(mean - *coordinate).powi(2);
            *coordinate = mean;
        }
    }
    (squared_shift, empty_clusters)
}

/// Gives each of `empty_clusters` a new center by D² sampling. Returns whether any center moved,
/// which requires a point that coincides with no center.
fn reseed_empty_clusters(
    points: &Points,
    centers: &mut [f32],
    empty_clusters: &[usize],
    random: &mut SplitMix64,
    control: Control,
) -> Result<bool> {
    if empty_clusters.is_empty() {
        return Ok(false);
    }
    let dim_count = points.len();
    let mut sampler = D2Sampler::new(points)?;
    centers.chunks(dim_count).try_for_each(|center| sampler.add_center(center, control))?;
    let mut reseeded = false;
    for &cluster in empty_clusters {
        let Some(point_index) = sampler.sample_index(random) else { break };
        let center = copy_point(points, point_index);
        sampler.add_center(&center, control)?;
        centers[cluster * dim_count..][..dim_count].copy_from_slice(&center);
        reseeded = true;
    }
    Ok(reseeded)
}

/// Which points the assignment step adds to the cluster sums.
#[derive(Clone, Copy, PartialEq)]
enum UpdateMode {
    /// No points.
    LabelsOnly,
    /// All points.
    Full,
    /// The points whose label changes, which are also subtracted from their previous cluster. Few
    /// change after the first iterations, so this is much faster than `Full`.
    Incremental,
}

/// Runs the assignment step: updates `labels`, and returns the inertia and the cluster sums.
fn assign_points(
    points: &Points,
    centers: &[f32],
    labels: &mut [u32],
    mode: UpdateMode,
    control: Control,
) -> Result<Vec<f64>> {
    let point_count = labels.len();
    let cluster_count = centers.len() / points.len();
    let sum_count = CLUSTER_SUMS_START + centers.len() + cluster_count;
    let task_labels = labels.par_chunks_mut(compute_task_len(point_count));
    let task_sums = split_into_tasks(point_count).zip(task_labels).map(|(task, labels)| {
        let mut sums = memory::allocate_zeroed::<f64>(sum_count)?;
        let batches = split_range(task, POINTS_PER_BATCH);
        for (batch, labels) in batches.zip(labels.chunks_mut(POINTS_PER_BATCH)) {
            vectorized!(simd => {
                assign_batch(simd, points, batch, centers, labels, mode, &mut sums)
            });
            control.check_cancellation()?;
        }
        Ok(sums)
    });
    let task_sums = task_sums.collect::<Result<_>>()?;
    reduce_task_sums(task_sums).map_or_else(|| memory::allocate_zeroed(sum_count), Ok)
}

#[inline(always)]
fn assign_batch<S: Simd>(
    simd: S,
    points: &Points,
    batch: Range<usize>,
    centers: &[f32],
    labels: &mut [u32],
    mode: UpdateMode,
    sums: &mut [f64],
) {
    let dim_count = points.len();
    let mut inertia = Tile::splat(simd, 0.0).sum_vectors();
    let mut search = NearestCenterSearch::new(simd, points, centers, batch.clone());
    let tile_ranges = split_range(batch, POINTS_PER_TILE);
    for (tile_range, labels) in tile_ranges.zip(labels.chunks_mut(POINTS_PER_TILE)) {
        let nearest = search.find_nearest(&tile_range);
        inertia += nearest.squared_distances.keep_first_lanes(simd, tile_range.len()).sum_vectors();

        let selected_lanes = match mode {
            UpdateMode::LabelsOnly => 0,
            UpdateMode::Full => u64::MAX,
            UpdateMode::Incremental => nearest.indices.find_changed_lanes(simd, labels),
        };
        let valid_lanes = u64::MAX >> (POINTS_PER_TILE - tile_range.len());
        let mut pending_lanes = selected_lanes & valid_lanes;
        let new_labels = nearest.indices.to_indices();
        let coordinates =
            if pending_lanes == 0 { &[] } else { search.get_coordinates(&tile_range) };
        while pending_lanes != 0 {
            let lane = pending_lanes.trailing_zeros() as usize;
            pending_lanes &= pending_lanes - 1;
            let mut accumulate_point = |cluster: u32, sign: f64| {
                let start = CLUSTER_SUMS_START + cluster as usize * (dim_count + 1);
                let cluster_sums = &mut sums[start..][..dim_count + 1];
                for (sum, tile) in cluster_sums.iter_mut().zip(coordinates) {
                    *sum += sign * f64::from(tile.get_lane(lane));
                }
                cluster_sums[dim_count] += sign;
            };
            accumulate_point(new_labels[lane], 1.0);
            if mode == UpdateMode::Incremental {
                accumulate_point(labels[lane], -1.0);
            }
        }

        match labels.first_chunk_mut() {
            Some(full_tile) => *full_tile = new_labels,
            None => labels.copy_from_slice(&new_labels[..tile_range.len()]),
        }
    }
    sums[INERTIA_INDEX] += f64::from(inertia.reduce_sum());
}
