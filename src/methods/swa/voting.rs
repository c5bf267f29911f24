//! Pixel classification by the posteriors of the aggregates that contain each pixel.

use rayon::prelude::*;

use super::Pyramid;
use super::bayesian_affinity::BayesianModel;
use crate::graph::csr::ROWS_PER_TASK;
use crate::{Control, Result, memory};

/// The class posteriors of the nodes of a pyramid's lower levels.
pub(super) struct PyramidPosteriors<'a> {
    pyramid: &'a Pyramid,
    class_count: usize,
    /// For each level from 0, a row for each node and a column for each class.
    levels: Vec<Vec<f32>>,
}

impl<'a> PyramidPosteriors<'a> {
    pub(super) fn new(
        model: &BayesianModel,
        pyramid: &'a Pyramid,
        depth: usize,
        control: Control,
    ) -> Result<Self> {
        let mut levels = vec![model.compute_posteriors(&pyramid.pixel_level.statistics)?];
        let mut statistics = None;
        for level in pyramid.levels.iter().take(depth) {
            let children = level.interpolation.transpose()?;
            let aggregated =
                pyramid.aggregate_statistics(statistics.as_ref(), &children, control)?;
            let coarse_statistics = statistics.insert(aggregated);
            levels.push(model.compute_posteriors(coarse_statistics)?);
        }
        Ok(Self { pyramid, class_count: model.class_count(), levels })
    }

    /// Returns the membership-weighted sum of the posteriors of levels 0 to `depth`, with a row for
    /// each valid pixel and a column for each class.
    pub(super) fn sum_votes(&self, depth: usize, control: Control) -> Result<Vec<f32>> {
        let top_level = depth.min(self.levels.len() - 1);
        let class_count = self.class_count;
        let mut coarse_votes = memory::copy_slice(&self.levels[top_level])?;
        for level in (0..top_level).rev() {
            let interpolation = &self.pyramid.levels[level].interpolation;
            let mut votes = memory::copy_slice(&self.levels[level])?;
            let tasks = votes.par_chunks_mut(ROWS_PER_TASK * class_count).enumerate();
            tasks.try_for_each(|(task, rows)| {
                for (row, node) in rows.chunks_exact_mut(class_count).zip(task * ROWS_PER_TASK..) {
                    for (parent, weight) in interpolation.entries(node) {
                        let parent_votes = &coarse_votes[parent * class_count..];
                        for (vote, parent_vote) in row.iter_mut().zip(parent_votes) {
                            *vote += weight * parent_vote;
                        }
                    }
                }
                control.check_cancellation()
            })?;
            coarse_votes = votes;
        }
        Ok(coarse_votes)
    }
}

/// Returns the index of the first maximum of `values`.
pub(super) fn find_argmax(values: &[f32]) -> u32 {
    let keep_larger = |best: usize, i: usize| if values[i] > values[best] { i } else { best };
    (1..values.len()).fold(0, keep_larger) as u32
}
