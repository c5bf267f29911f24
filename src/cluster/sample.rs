//! Reproducible subsampling of points.

use std::borrow::Cow;

use super::kmeans_plus_plus::D2Sampler;
use super::points::{Points, copy_point, gather_points};
use crate::numeric::random::SplitMix64;
use crate::{Control, Result, memory};

/// Returns a stratified sample of `sample_size` points, or all points if there are at most
/// `sample_size + max_extra_points`.
///
/// A uniform sample can miss a small, distant cluster, so up to `max_extra_points - 1` are added by
/// D² sampling from all points, as in k-means++.
pub(super) fn subsample_points<'a>(
    points: &'a Points,
    sample_size: usize,
    max_extra_points: usize,
    random: &mut SplitMix64,
    control: Control,
) -> Result<Cow<'a, Points>> {
    let point_count = points[0].len();
    if point_count <= sample_size.saturating_add(max_extra_points) {
        return Ok(Cow::Borrowed(points));
    }
    let mut indices = random.sample_stratified(point_count, sample_size)?;
    memory::reserve(&mut indices, max_extra_points)?;
    let mut sampler = D2Sampler::new(points)?;
    let mut center_index = indices[random.next_index(sample_size)];
    for _ in 1..max_extra_points {
        sampler.add_center(&copy_point(points, center_index), control)?;
        let Some(index) = sampler.sample_index(random) else { break };
        indices.push(index);
        center_index = index;
    }
    gather_points(points, &indices).map(Cow::Owned)
}

/// Returns the size of the trial sample, on which the `n_init` initializations are compared.
pub(super) fn compute_trial_size(
    point_count: usize,
    cluster_count: usize,
    min_points_per_cluster: usize,
) -> usize {
    let min_size = cluster_count.saturating_mul(min_points_per_cluster);
    (point_count / 64).clamp(1024, 8192).max(min_size)
}
