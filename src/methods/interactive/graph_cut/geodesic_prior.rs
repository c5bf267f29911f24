//! A prior on each label from the geodesic distance to its seeds.

use rayon::prelude::*;

use crate::graph::shortest_paths::compute_geodesic_distances;
use crate::methods::interactive::ResolutionLevel;
use crate::numeric::simd::math::{exp, ln};
use crate::{Control, Result, memory};

/// The odds of a label decrease as this power of the distance from its seeds.
const DISTANCE_EXPONENT: f32 = 2.0;
/// The length of an edge between pixels that differ by at most the typical amount. Twice the
/// typical color difference adds 1.
const BASE_EDGE_LENGTH: f32 = 0.1;
/// The limit on the color term of an edge. It keeps distances in a noise-free image far below
/// [`UNREACHABLE_DISTANCE`].
const MAX_COLOR_LENGTH: f32 = 1e6;
/// Distances are clamped to this, so that an unreachable pixel has a finite cost.
const UNREACHABLE_DISTANCE: f32 = 1e12;
/// The length that is added where the posterior probability of the label changes by 1.
const POSTERIOR_CHANGE_WEIGHT: f32 = 5.0;
/// The inverse temperature of the softmax that gives those probabilities.
const INVERSE_TEMPERATURE: f32 = 0.5;

/// Returns, for each label, a cost at each pixel that is logarithmic in the geodesic distance
/// from its seeds.
///
/// An edge is long if its color difference is atypical, or if it changes the label's posterior
/// probability under `appearance_costs`.
pub(super) fn compute_geodesic_priors(
    level: &ResolutionLevel,
    seed_groups: &[Vec<usize>],
    appearance_costs: &[Vec<f32>],
    control: Control,
) -> Result<Vec<Vec<f32>>> {
    let length_scale = BASE_EDGE_LENGTH / level.min_spacing();
    let inverse_contrast = level.contrast.recip();
    let mut normalizers = memory::allocate_zeroed::<f32>(level.grid().pixels())?;
    for costs in appearance_costs {
        for (normalizer, cost) in normalizers.iter_mut().zip(costs) {
            *normalizer += exp(-INVERSE_TEMPERATURE * cost);
        }
    }
    let compute_prior = |(seeds, costs): (&Vec<usize>, &Vec<f32>)| {
        let compute_posterior =
            |(cost, normalizer): (&f32, &f32)| exp(-INVERSE_TEMPERATURE * cost) / normalizer;
        let posteriors = memory::collect(costs.iter().zip(&normalizers).map(compute_posterior))?;
        let compute_edge_length = |pixel: usize, neighbor: usize, spatial_length: f32| {
            let squared_distance = level.compute_squared_distance(pixel, neighbor);
            let excess = ((squared_distance * inverse_contrast).sqrt() - 1.0).max(0.0);
            // Squaring makes one strong edge outweigh a long path through shading or noise.
            let color_length = (excess * excess).min(MAX_COLOR_LENGTH);
            let posterior_change = (posteriors[pixel] - posteriors[neighbor]).abs();
            spatial_length * length_scale
                + color_length
                + POSTERIOR_CHANGE_WEIGHT * posterior_change
        };
        let mut distances = compute_geodesic_distances(
            level.grid(),
            level.connectivity(),
            seeds.iter().copied(),
            control,
            compute_edge_length,
        )?;
        for distance in &mut distances {
            *distance = compute_distance_cost(*distance);
        }
        Ok(distances)
    };
    seed_groups.par_iter().zip(appearance_costs).map(compute_prior).collect()
}

/// Converts a geodesic distance to a cost in nats.
pub(super) fn compute_distance_cost(distance: f32) -> f32 {
    DISTANCE_EXPONENT * ln(1.0 + distance.min(UNREACHABLE_DISTANCE) / BASE_EDGE_LENGTH)
}
