//! Modulation of edge weights by the distance between the statistics of two nodes.

use rayon::prelude::*;

use super::bayesian_affinity::{BayesianModel, ClassLikelihoods};
use super::{NodeStatistics, SwaOptions};
use crate::graph::Csr;
use crate::graph::csr::{ROWS_PER_TASK, split_rows_into_tasks};
use crate::numeric::simd::math::exp;
use crate::numeric::simd::vectorized;
use crate::{Control, Result, memory};

/// The lower bound on weights, which keeps components connected and avoids subnormal products.
const MIN_WEIGHT: f32 = 1e-18;
const MAX_DISTANCE: f32 = 40.0;

/// Aggregates of lower levels have too few pixels to estimate a variance or a shape.
const FIRST_TEXTURE_LEVEL: usize = 3;

/// The number of scales whose variances are compared. Coarser scales describe objects, not texture.
const TEXTURE_SCALE_COUNT: usize = 4;

/// The number of distinct entries of a symmetric 3 by 3 matrix.
const COVARIANCE_LEN: usize = 6;

/// The parameters that define the affinities at every level.
#[derive(Debug, Clone)]
pub(super) struct AffinityModel {
    pub options: SwaOptions,
    /// The factor on distances between features.
    pub distance_scale: f32,
    /// If present, it replaces the L1 distance between mean features.
    pub bayesian_model: Option<BayesianModel>,
}

impl AffinityModel {
    /// Builds the affinities between the nodes that `statistics` describes.
    pub(super) fn build_affinity<'a>(
        &'a self,
        statistics: &'a NodeStatistics,
    ) -> Result<LevelAffinity<'a>> {
        let SwaOptions { theta, mean_weight, .. } = self.options;
        let level = statistics.level();
        let mean_len = if self.bayesian_model.is_some() { 0 } else { statistics.band_count() };
        let has_texture = level >= FIRST_TEXTURE_LEVEL;
        let mean_scale = self.distance_scale * if level == 0 { theta } else { mean_weight };
        let used_len =
            mean_len + if has_texture { TEXTURE_SCALE_COUNT + COVARIANCE_LEN } else { 0 };
        let descriptor_len = if used_len <= 1 { 1 } else { used_len.next_multiple_of(4) };
        let mut descriptors =
            memory::allocate_zeroed::<f32>(statistics.node_count() * descriptor_len)?;
        descriptors.par_chunks_mut(ROWS_PER_TASK * descriptor_len).enumerate().for_each(
            |(task, rows)| {
                for (row, node) in rows.chunks_exact_mut(descriptor_len).zip(task * ROWS_PER_TASK..)
                {
                    let (means, texture) = row.split_at_mut(mean_len);
                    for (output, mean) in means.iter_mut().zip(statistics.means(node)) {
                        *output = mean_scale * mean;
                    }
                    if has_texture {
                        self.write_texture_descriptor(statistics, node, texture);
                    }
                }
            },
        );
        let likelihoods = match &self.bayesian_model {
            Some(model) => Some(model.compute_likelihoods(statistics)?),
            None => None,
        };
        Ok(LevelAffinity { descriptors, descriptor_len, likelihoods })
    }

    /// Writes the weighted standard deviations of `node`, followed by its weighted shape.
    #[inline(always)]
    fn write_texture_descriptor(
        &self,
        statistics: &NodeStatistics,
        node: usize,
        descriptor: &mut [f32],
    ) {
        let SwaOptions { variance_weight, shape_weight, .. } = self.options;
        let (deviations, shape) = descriptor.split_at_mut(TEXTURE_SCALE_COUNT);
        for (output, variance) in deviations.iter_mut().zip(statistics.variances(node)) {
            *output = variance_weight * self.distance_scale * variance.sqrt();
        }
        // Divided by its trace, a covariance encodes orientation and elongation but not size.
        let covariance = statistics.spatial_moments[node].covariance;
        let trace: f32 = covariance[..3].iter().sum();
        let shape_scale = shape_weight / (trace + 1.0);
        for (output, entry) in shape.iter_mut().zip(covariance) {
            *output = shape_scale * entry;
        }
    }

    /// Multiplies each edge weight of `graph` by its affinity, which is 1 on the diagonal.
    pub(super) fn modulate_weights(
        &self,
        graph: &mut Csr,
        statistics: &NodeStatistics,
        control: Control,
    ) -> Result<()> {
        let affinity = self.build_affinity(statistics)?;
        let Csr { row_starts: starts, indices, values, .. } = graph;
        let row_starts = &starts[..];
        let mut remaining_weights = &mut values[..];
        let tasks = memory::collect(split_rows_into_tasks(row_starts.len() - 1).map(|rows| {
            let entries = row_starts[rows.start] as usize..row_starts[rows.end] as usize;
            let weights = remaining_weights.split_off_mut(..entries.len()).unwrap_or_default();
            (rows, weights, &indices[entries])
        }))?;
        tasks.into_par_iter().try_for_each(|(rows, weights, neighbors)| {
            // A prefix sum over the counts of row ends gives each entry's row without a branch.
            let mut nodes = memory::allocate_zeroed::<u32>(neighbors.len() + 1)?;
            let first_entry = row_starts[rows.start];
            for row in rows.clone() {
                nodes[(row_starts[row + 1] - first_entry) as usize] += 1;
            }
            let mut current_row = rows.start as u32;
            for node in &mut nodes {
                current_row += *node;
                *node = current_row;
            }
            let distances = affinity.compute_distances(&nodes[..neighbors.len()], neighbors)?;
            vectorized!(for (weight, distance) in weights.iter_mut().zip(&distances) {
                *weight = (*weight * exp(-distance)).max(MIN_WEIGHT);
            });
            control.check_cancellation()
        })
    }
}

/// The affinities between the nodes of one level.
pub(super) struct LevelAffinity<'a> {
    /// For each node, the weighted statistics that are compared by L1 distance.
    descriptors: Vec<f32>,
    /// 1, or a multiple of 4.
    descriptor_len: usize,
    likelihoods: Option<ClassLikelihoods<'a>>,
}

impl LevelAffinity<'_> {
    /// Returns the negative log affinity between `nodes[i]` and `neighbors[i]`, for each `i`.
    pub(super) fn compute_distances(&self, nodes: &[u32], neighbors: &[u32]) -> Result<Vec<f32>> {
        let pairs = nodes.iter().zip(neighbors).map(|(&i, &j)| (i as usize, j as usize));
        let scalars = &self.descriptors;
        let (chunks, _) = self.descriptors.as_chunks::<4>();
        let chunks_per_node = self.descriptor_len / 4;
        let get_chunks = |node: usize| &chunks[node * chunks_per_node..][..chunks_per_node];
        let mut distances = match self.descriptor_len {
            1 => memory::collect(pairs.map(|(i, j)| (scalars[i] - scalars[j]).abs())),
            4 => memory::collect(
                pairs.map(|(i, j)| sum_lanes(compute_abs_differences(chunks[i], chunks[j]))),
            ),
            _ => memory::collect(pairs.map(|(i, j)| {
                let chunk_pairs = get_chunks(i).iter().zip(get_chunks(j));
                sum_lanes(chunk_pairs.fold([0.0; 4], |sums, (first, second)| {
                    let differences = compute_abs_differences(*first, *second);
                    std::array::from_fn(|lane| sums[lane] + differences[lane])
                }))
            })),
        }?;
        if let Some(likelihoods) = &self.likelihoods {
            likelihoods.add_distances(nodes, neighbors, &mut distances)?;
        }
        for distance in &mut distances {
            *distance = distance.min(MAX_DISTANCE);
        }
        Ok(distances)
    }
}

#[inline(always)]
fn compute_abs_differences(first: [f32; 4], second: [f32; 4]) -> [f32; 4] {
    std::array::from_fn(|lane| (first[lane] - second[lane]).abs())
}

#[inline(always)]
fn sum_lanes(values: [f32; 4]) -> f32 {
    (values[0] + values[2]) + (values[1] + values[3])
}
