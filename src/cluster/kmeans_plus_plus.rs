//! Greedy k-means++ initialization (Arthur and Vassilvitskii, SODA 2007).

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::batches::{
    POINTS_PER_BATCH, TILES_PER_BATCH, reduce_task_sums, split_into_tasks, split_range,
};
use super::nearest_center::NearestCenterSearch;
use super::points::{Points, copy_point};
use super::tile::{POINTS_PER_TILE, Tile};
use crate::numeric::random::SplitMix64;
use crate::numeric::simd::vectorized;
use crate::{Control, Result, memory};

const MIN_BATCHES_PER_TASK: usize = 4;

/// Returns `cluster_count` centers in row-major order.
///
/// Each center is the candidate that minimizes the potential, which is the sum of the squared
/// distances to the nearest center. Centers repeat if there are too few distinct points.
pub(super) fn initialize_centers(
    points: &Points,
    cluster_count: usize,
    random: &mut SplitMix64,
    control: Control,
) -> Result<Vec<f32>> {
    // About 2 + ln(cluster_count).
    let candidate_count = 2 + (cluster_count.ilog2() as usize * 7) / 10;
    let mut centers = memory::with_capacity(cluster_count.saturating_mul(points.len()))?;
    let mut sampler = D2Sampler::new(points)?;
    let mut center = copy_point(points, random.next_index(points[0].len()));
    centers.extend_from_slice(&center);
    for _ in 1..cluster_count {
        sampler.add_center(&center, control)?;
        let indices = (0..candidate_count).map_while(|_| sampler.sample_index(random));
        let mut candidates: Vec<_> = indices.map(|index| copy_point(points, index)).collect();
        let potentials = sampler.compute_candidate_potentials(&candidates);
        let best_index =
            (0..potentials.len()).min_by(|&i, &j| potentials[i].total_cmp(&potentials[j]));
        if let Some(best_index) = best_index {
            center = candidates.swap_remove(best_index);
        }
        centers.extend_from_slice(&center);
    }
    Ok(centers)
}

/// D² sampling: a point's probability is proportional to its squared distance from the nearest of
/// the centers added so far.
pub(super) struct D2Sampler<'a> {
    points: &'a Points,
    squared_distances: Vec<f32>,
    /// The sum of `squared_distances` in each tile.
    tile_sums: Vec<f32>,
    /// The sum of `tile_sums` in each batch.
    batch_sums: Vec<f64>,
    has_center: bool,
}

impl<'a> D2Sampler<'a> {
    pub(super) fn new(points: &'a Points) -> Result<Self> {
        let point_count = points[0].len();
        Ok(Self {
            points,
            squared_distances: memory::allocate_zeroed(point_count)?,
            tile_sums: memory::allocate_zeroed(point_count.div_ceil(POINTS_PER_TILE))?,
            batch_sums: memory::allocate_zeroed(point_count.div_ceil(POINTS_PER_BATCH))?,
            has_center: false,
        })
    }

    pub(super) fn add_center(&mut self, center: &[f32], control: Control) -> Result<()> {
        let points = self.points;
        let had_center = std::mem::replace(&mut self.has_center, true);
        let distances = self.squared_distances.par_chunks_mut(POINTS_PER_BATCH);
        let tile_sums = self.tile_sums.par_chunks_mut(TILES_PER_BATCH);
        let batches = distances.zip(tile_sums).zip(&mut self.batch_sums);
        let batches = batches.enumerate().with_min_len(MIN_BATCHES_PER_TASK);
        batches.try_for_each(|(batch_index, ((distances, tile_sums), batch_sum))| {
            vectorized!(simd => {
                let start = batch_index * POINTS_PER_BATCH;
                let batch = start..start + distances.len();
                let mut search = NearestCenterSearch::new(simd, points, center, batch.clone());
                let tile_ranges = split_range(batch, POINTS_PER_TILE);
                let tiles = tile_ranges.zip(distances.chunks_mut(POINTS_PER_TILE));
                for ((tile_range, distances), tile_sum) in tiles.zip(&mut *tile_sums) {
                    let mut min_distances = search.find_nearest(&tile_range).squared_distances;
                    if had_center {
                        min_distances = min_distances.min(Tile::load(simd, distances));
                    }
                    min_distances.store(distances);
                    let valid_distances = min_distances.keep_first_lanes(simd, tile_range.len());
                    *tile_sum = valid_distances.sum_vectors().reduce_sum();
                }
            });
            *batch_sum = tile_sums.iter().map(|&sum| f64::from(sum)).sum();
            control.check_cancellation()
        })
    }

    /// Samples a batch, a tile in it and a point in that, and returns the point's index. Returns
    /// `None` if every point coincides with a center.
    pub(super) fn sample_index(&self, random: &mut SplitMix64) -> Option<usize> {
        let potential = self.batch_sums.iter().sum();
        let batch_index = sample_weighted(&self.batch_sums, potential, random)?;

        let first_tile = batch_index * TILES_PER_BATCH;
        let tile_sums = self.tile_sums.chunks(TILES_PER_BATCH).nth(batch_index)?;
        let tile_index =
            first_tile + sample_weighted(tile_sums, self.batch_sums[batch_index], random)?;

        let distances = self.squared_distances.chunks(POINTS_PER_TILE).nth(tile_index)?;
        let lane = sample_weighted(distances, self.tile_sums[tile_index].into(), random)?;
        Some(tile_index * POINTS_PER_TILE + lane)
    }

    /// Returns, for each of `candidates`, the potential that adding it as a center would give.
    fn compute_candidate_potentials(&self, candidates: &[Vec<f32>]) -> Vec<f64> {
        let task_sums = split_into_tasks(self.squared_distances.len()).map(|task| {
            vectorized!(simd => {
                let zero = Tile::splat(simd, 0.0);
                let mut coordinates = vec![zero; self.points.len()];
                let mut sums = vec![zero.sum_vectors(); candidates.len()];
                for tile_range in split_range(task, POINTS_PER_TILE) {
                    Tile::load_points(simd, self.points, &tile_range, &mut coordinates);
                    let current_distances = Tile::load(simd, &self.squared_distances[tile_range]);
                    for (sum, center) in sums.iter_mut().zip(candidates) {
                        let distances = Tile::compute_squared_distances(simd, &coordinates, center);
                        *sum += distances.min(current_distances).sum_vectors();
                    }
                }
                sums.into_iter().map(|sum| f64::from(sum.reduce_sum())).collect()
            })
        });
        reduce_task_sums(task_sums.collect()).unwrap_or_default()
    }
}

/// Samples an index with probability proportional to its weight. Returns `None` if no weight is
/// positive. Any rounding excess of `total_weight` goes to the last positive weight.
fn sample_weighted<Weight: Copy + Into<f64>>(
    weights: &[Weight],
    total_weight: f64,
    random: &mut SplitMix64,
) -> Option<usize> {
    let mut remaining_weight = random.next_f64() * total_weight;
    let mut selected_index = None;
    for (index, &weight) in weights.iter().enumerate() {
        let weight: f64 = weight.into();
        if weight > 0.0 {
            selected_index = Some(index);
            remaining_weight -= weight;
            if remaining_weight < 0.0 {
                break;
            }
        }
    }
    selected_index
}
