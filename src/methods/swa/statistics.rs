//! Feature and position moments of SWA aggregates, accumulated from their children.

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::pixel_level::PixelLevel;
use crate::graph::Csr;
use crate::graph::csr::ROWS_PER_TASK;
use crate::{Control, Result, memory};

/// The moments of the positions of an aggregate's pixels, weighted by membership.
///
/// Lengths are in pixels of the finest axis. A 2-D image is a volume of one slice.
#[derive(Debug, Clone, Copy, PartialEq, Zeroable)]
pub(crate) struct SpatialMoments {
    /// The pixel count.
    pub volume: f32,
    /// The mean position.
    pub centroid: [f32; 3],
    /// The covariance of the positions, for the pairs of axes in `COVARIANCE_AXES`.
    pub covariance: [f32; 6],
}

impl SpatialMoments {
    /// The pair of axes of each entry of [`Self::covariance`].
    pub(crate) const COVARIANCE_AXES: [[usize; 2]; 6] =
        [[0, 0], [1, 1], [2, 2], [0, 1], [0, 2], [1, 2]];

    #[inline(always)]
    pub(super) fn from_point(centroid: [f32; 3]) -> Self {
        Self { volume: 1.0, centroid, covariance: [0.0; 6] }
    }
}

/// The statistics of the nodes of one level.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct NodeStatistics {
    band_count: usize,
    level: usize,
    /// For each node, `band_count` means followed by `level` variances.
    values: Vec<f32>,
    /// Empty at level 0, except in the copy that `Pyramid::compute_statistics` returns.
    pub(super) spatial_moments: Vec<SpatialMoments>,
}

impl NodeStatistics {
    pub(super) fn from_pixel_features(features: Vec<f32>, band_count: usize) -> Self {
        Self { band_count, level: 0, values: features, spatial_moments: Vec::new() }
    }

    /// Returns the number of nodes.
    pub(crate) fn node_count(&self) -> usize {
        self.values.len() / (self.band_count + self.level)
    }

    /// Returns the number of feature bands.
    pub(crate) fn band_count(&self) -> usize {
        self.band_count
    }

    pub(super) fn level(&self) -> usize {
        self.level
    }

    /// Returns the mean features of `node`.
    #[inline(always)]
    pub(crate) fn means(&self, node: usize) -> &[f32] {
        &self.get_row(node)[..self.band_count]
    }

    /// Returns, for each finer level from level 0, the variance of its nodes' means about their
    /// parents' means, summed over the bands. The total is the variance of the pixels of `node`.
    #[inline(always)]
    pub(crate) fn variances(&self, node: usize) -> &[f32] {
        &self.get_row(node)[self.band_count..]
    }

    /// Returns the spatial moments of each node.
    #[cfg(feature = "python")]
    pub(crate) fn spatial_moments(&self) -> &[SpatialMoments] {
        &self.spatial_moments
    }

    #[inline(always)]
    fn get_row(&self, node: usize) -> &[f32] {
        let row_len = self.band_count + self.level;
        &self.values[node * row_len..][..row_len]
    }

    #[cfg(feature = "python")]
    pub(super) fn try_clone(&self) -> Result<Self> {
        let values = memory::copy_slice(&self.values)?;
        let spatial_moments = memory::copy_slice(&self.spatial_moments)?;
        Ok(Self { values, spatial_moments, ..*self })
    }

    /// Returns the statistics of the next coarser level. `children` is Pᵀ: each row holds one
    /// coarse node's interpolation weights for the nodes of this level.
    pub(super) fn aggregate_children(
        &self,
        children: &Csr,
        pixel_level: &PixelLevel,
        control: Control,
    ) -> Result<Self> {
        let row_len = self.band_count + self.level + 1;
        let mut values = memory::allocate_zeroed(children.rows() * row_len)?;
        let mut spatial_moments = memory::allocate_zeroed(children.rows())?;
        let get_pixel_moments =
            |child| SpatialMoments::from_point(pixel_level.compute_position(child));
        let get_stored_moments = |child: usize| self.spatial_moments[child];
        let value_chunks = values.par_chunks_mut(ROWS_PER_TASK * row_len);
        let tasks = value_chunks.zip(spatial_moments.par_chunks_mut(ROWS_PER_TASK));
        tasks.enumerate().try_for_each(|(task, (values, task_moments))| {
            let outputs = values.chunks_exact_mut(row_len).zip(task_moments);
            for ((row, moments), node) in outputs.zip(task * ROWS_PER_TASK..) {
                let entries = children.entries(node);
                *moments = match self.level {
                    0 => self.accumulate_moments(entries, get_pixel_moments, row),
                    _ => self.accumulate_moments(entries, get_stored_moments, row),
                };
            }
            control.check_cancellation()
        })?;
        Ok(Self { band_count: self.band_count, level: self.level + 1, values, spatial_moments })
    }

    /// Writes one coarse node's means and variances to `row`, and returns its spatial moments.
    ///
    /// Sums are relative to the first child, which preserves their precision far from the origin.
    #[inline(always)]
    fn accumulate_moments(
        &self,
        mut children: impl Iterator<Item = (usize, f32)>,
        get_moments: impl Fn(usize) -> SpatialMoments,
        row: &mut [f32],
    ) -> SpatialMoments {
        let (first_child, first_weight) = children.next().expect("a seed is its own child");
        let reference_moments = get_moments(first_child);
        let reference_row = self.get_row(first_child);
        let (sums, new_variance) = row.split_at_mut(reference_row.len());
        let mut volume = first_weight * reference_moments.volume;
        let mut sum_of_squares = 0.0;
        let mut first_moments = [0.0; 3];
        let mut second_moments = reference_moments.covariance.map(|entry| entry * volume);
        for (child, weight) in children {
            let moments = get_moments(child);
            let mass = weight * moments.volume;
            volume += mass;
            let offset: [f32; 3] =
                std::array::from_fn(|i| moments.centroid[i] - reference_moments.centroid[i]);
            for i in 0..3 {
                first_moments[i] += mass * offset[i];
            }
            for (entry, [i, j]) in SpatialMoments::COVARIANCE_AXES.into_iter().enumerate() {
                second_moments[entry] += mass * (moments.covariance[entry] + offset[i] * offset[j]);
            }
            let columns = sums.iter_mut().zip(self.get_row(child)).zip(reference_row);
            for (index, ((sum, value), reference)) in columns.enumerate() {
                let difference = value - reference;
                let weighted = mass * difference;
                *sum += weighted;
                sum_of_squares += if index < self.band_count { weighted * difference } else { 0.0 };
            }
        }

        let inverse_volume = volume.recip();
        let mean_offsets = sums[..self.band_count].iter().map(|sum| sum * inverse_volume);
        let squared_mean_offset: f32 = mean_offsets.map(|offset| offset * offset).sum();
        new_variance[0] = (sum_of_squares * inverse_volume - squared_mean_offset).max(0.0);
        for (sum, reference) in sums.iter_mut().zip(reference_row) {
            *sum = reference + *sum * inverse_volume;
        }
        for variance in &mut sums[self.band_count..] {
            *variance = variance.max(0.0);
        }
        let centroid_offset = first_moments.map(|sum| sum * inverse_volume);
        SpatialMoments {
            volume,
            centroid: std::array::from_fn(|i| reference_moments.centroid[i] + centroid_offset[i]),
            covariance: std::array::from_fn(|entry| {
                let [i, j] = SpatialMoments::COVARIANCE_AXES[entry];
                second_moments[entry] * inverse_volume - centroid_offset[i] * centroid_offset[j]
            }),
        }
    }
}
