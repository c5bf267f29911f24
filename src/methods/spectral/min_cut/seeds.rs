//! Seed regions, found by spherical k-means in the random-walk (diffusion) embedding.

use rayon::prelude::*;

use crate::graph::spectral::Eigenpairs;
use crate::numeric::simd::math::dot;
use crate::numeric::simd::vectorized;
use crate::{Control, Result, memory};

/// The diffusion time is chosen so that the last eigenvector decays by this factor.
const LAST_VECTOR_DECAY: f64 = 3.0;
/// Centers are added until every sampled node has at least this cosine similarity to one.
const MIN_COVERAGE_COSINE: f32 = 0.8;
/// A node with at least this cosine similarity to its nearest center is a seed.
const MIN_SEED_COSINE: f32 = 0.97;
/// The maximum number of centers per eigenvector.
const MAX_CENTERS_PER_DIMENSION: usize = 4;
/// The maximum number of nodes that the centers are fitted to.
const MAX_SAMPLE_COUNT: usize = 6000;
/// The number of k-means updates.
const KMEANS_ITERATIONS: usize = 4;
/// The number of centers that are compared with a node at once, one per SIMD lane.
const CENTERS_PER_GROUP: usize = 16;
/// The number of nodes in one parallel task.
const NODES_PER_TASK: usize = 2048;

/// The relation of a node to the cluster centers.
#[derive(Debug, Clone, Copy, bytemuck::Zeroable)]
pub(super) struct ClusterAssignment {
    /// The nearest centers, in order. Only their cuts can have the node on the source side.
    pub nearest_centers: [u32; 3],
    /// Whether the node is a seed of the nearest center.
    pub is_seed: bool,
}

/// Returns the assignment of each node of a connected graph, and the number of centers.
pub(super) fn cluster_embedding(
    eigenpairs: &Eigenpairs,
    node_count: usize,
    control: Control,
) -> Result<(Vec<ClusterAssignment>, usize)> {
    let embedding = DiffusionEmbedding::new(eigenpairs);
    let dimension = embedding.dimension();
    let samples = embedding.sample_points(node_count)?;
    let mut centers = select_farthest_points(&samples, dimension, control)?;
    for _ in 0..KMEANS_ITERATIONS {
        control.check_cancellation()?;
        centers = update_centers(&centers, &samples, dimension)?;
    }

    let table = CenterTable::new(&centers, dimension)?;
    let mut assignments = memory::allocate_zeroed::<ClusterAssignment>(node_count)?;
    let progress = control.create_counter(node_count);
    let tasks = assignments.par_chunks_mut(NODES_PER_TASK);
    tasks.enumerate().try_for_each(|(task_index, assignments)| {
        let mut point = vec![0.0; dimension];
        for (node, assignment) in (task_index * NODES_PER_TASK..).zip(assignments.iter_mut()) {
            embedding.write_point(node, &mut point);
            let (nearest_centers, cosine) = table.find_nearest_centers(&point);
            *assignment = ClusterAssignment { nearest_centers, is_seed: cosine >= MIN_SEED_COSINE };
        }
        progress.add(assignments.len())
    })?;
    Ok((assignments, centers.len() / dimension))
}

/// A map from nodes to unit vectors, whose dot products measure the overlap of the random-walk
/// distributions from two nodes.
struct DiffusionEmbedding<'a> {
    eigenpairs: &'a Eigenpairs,
    /// The weight of each eigenvector at the end of the walk.
    vector_weights: Vec<f32>,
}

impl<'a> DiffusionEmbedding<'a> {
    fn new(eigenpairs: &'a Eigenpairs) -> Self {
        let eigenvalues = eigenpairs.values();
        let max_eigenvalue = eigenvalues.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let compute_weight = |value: &f64| LAST_VECTOR_DECAY.powf(-value / max_eigenvalue) as f32;
        Self { eigenpairs, vector_weights: eigenvalues.iter().map(compute_weight).collect() }
    }

    fn dimension(&self) -> usize {
        self.vector_weights.len()
    }

    /// Writes the coordinates of `node` to `point`.
    fn write_point(&self, node: usize, point: &mut [f32]) {
        for (vector, (coordinate, weight)) in point.iter_mut().zip(&self.vector_weights).enumerate()
        {
            *coordinate = weight * self.eigenpairs.get_entry(node, vector);
        }
        normalize_point(point);
    }

    /// Returns the concatenated coordinates of a stratified sample of the nodes.
    fn sample_points(&self, node_count: usize) -> Result<Vec<f32>> {
        let sample_count = node_count.min(MAX_SAMPLE_COUNT);
        let mut samples = memory::allocate_zeroed(sample_count * self.dimension())?;
        for (index, point) in samples.chunks_mut(self.dimension()).enumerate() {
            // Jitter prevents the stride from aliasing with the image's columns.
            let hash = index.wrapping_mul(0x9E37_79B9) >> 8;
            let jitter = hash % (node_count / sample_count);
            self.write_point(index * node_count / sample_count + jitter, point);
        }
        Ok(samples)
    }
}

fn normalize_point(point: &mut [f32]) {
    let inverse_norm = dot(point, point).sqrt().max(f32::MIN_POSITIVE).recip();
    for coordinate in point {
        *coordinate *= inverse_norm;
    }
}

/// Selects initial centers by farthest-point sampling, until all `samples` are covered.
fn select_farthest_points(samples: &[f32], dimension: usize, control: Control) -> Result<Vec<f32>> {
    let max_centers = MAX_CENTERS_PER_DIMENSION * dimension;
    let mut best_cosines = memory::allocate_filled(-1.0f32, samples.len() / dimension)?;
    let mut centers = memory::with_capacity(max_centers * dimension)?;
    for _ in 0..max_centers {
        control.check_cancellation()?;
        let candidates = best_cosines.iter().zip(samples.chunks(dimension));
        let farthest = candidates.min_by(|(left, _), (right, _)| left.total_cmp(right));
        let uncovered = farthest.filter(|&(&cosine, _)| cosine < MIN_COVERAGE_COSINE);
        let Some((_, center)) = uncovered else { break };
        centers.extend(center);
        for (best_cosine, point) in best_cosines.iter_mut().zip(samples.chunks(dimension)) {
            *best_cosine = best_cosine.max(dot(point, center));
        }
    }
    Ok(centers)
}

/// Returns the mean direction of each center and the samples that are nearest to it.
fn update_centers(centers: &[f32], samples: &[f32], dimension: usize) -> Result<Vec<f32>> {
    let table = CenterTable::new(centers, dimension)?;
    let mut sums = memory::copy_slice(centers)?;
    for point in samples.chunks(dimension) {
        let ([nearest, ..], _) = table.find_nearest_centers(point);
        for (sum, coordinate) in sums[nearest as usize * dimension..].iter_mut().zip(point) {
            *sum += coordinate;
        }
    }
    sums.chunks_mut(dimension).for_each(normalize_point);
    Ok(sums)
}

/// The centers, transposed in groups for SIMD comparison.
struct CenterTable {
    /// For each group of centers, one row per coordinate.
    rows: Vec<[f32; CENTERS_PER_GROUP]>,
    center_count: usize,
}

impl CenterTable {
    fn new(centers: &[f32], dimension: usize) -> Result<Self> {
        let center_count = centers.len() / dimension;
        let group_count = center_count.div_ceil(CENTERS_PER_GROUP);
        let mut rows =
            memory::allocate_zeroed::<[f32; CENTERS_PER_GROUP]>(group_count * dimension)?;
        for (index, center) in centers.chunks(dimension).enumerate() {
            let group_rows = &mut rows[index / CENTERS_PER_GROUP * dimension..];
            for (row, &coordinate) in group_rows.iter_mut().zip(center) {
                row[index % CENTERS_PER_GROUP] = coordinate;
            }
        }
        Ok(Self { rows, center_count })
    }

    /// Returns the three nearest centers, and the cosine similarity to the first. The list is
    /// padded with center 0 if there are fewer than three.
    fn find_nearest_centers(&self, point: &[f32]) -> ([u32; 3], f32) {
        // `(cosine, center)` pairs, by descending cosine.
        let mut nearest = [(f32::MIN, 0); 3];
        vectorized!(for (group, rows) in self.rows.chunks(point.len()).enumerate() {
            let mut cosines = [0.0; CENTERS_PER_GROUP];
            for (row, coordinate) in rows.iter().zip(point) {
                cosines
                    .iter_mut()
                    .zip(row)
                    .for_each(|(cosine, value)| *cosine += coordinate * value);
            }
            for (center, cosine) in (group * CENTERS_PER_GROUP..self.center_count).zip(cosines) {
                if cosine > nearest[2].0 {
                    nearest[2] = (cosine, center as u32);
                    for rank in [1, 0] {
                        if cosine > nearest[rank].0 {
                            nearest.swap(rank, rank + 1);
                        }
                    }
                }
            }
        });
        (nearest.map(|(_, center)| center), nearest[0].0)
    }
}
