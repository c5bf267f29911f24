//! The weights of the edges between face neighbors, which may be contrast-sensitive.

use crate::graph::{Network, Run};
use crate::image::Planes;
use crate::numeric::simd::math::exp;
use crate::{Connectivity, Grid};

/// An image whose edges reduce the pairwise costs.
#[derive(Debug, Clone)]
pub(super) struct GuideImage {
    pub planes: Planes,
    /// The negative factor that converts a squared difference to the exponent of a weight.
    pub exponent_scale: f32,
}

/// The face-connected grid graph and its edge weights.
pub(super) struct WeightedGrid<'a> {
    pub network: Network,
    /// The reciprocal of the edge length, for each neighbor offset of `network`.
    inverse_lengths: Vec<f32>,
    guide: Option<&'a GuideImage>,
}

impl<'a> WeightedGrid<'a> {
    pub(super) fn new(grid: &Grid, guide: Option<&'a GuideImage>) -> Self {
        let network = Network::grid(grid, Connectivity::Face);
        let compute_inverse_length =
            |step| grid.compute_offset_length(grid.create_offset(step)).recip();
        let inverse_lengths = network.steps().into_iter().map(compute_inverse_length).collect();
        Self { network, inverse_lengths, guide }
    }

    /// Writes the weight of each edge of `run`.
    pub(super) fn fill_edge_weights(&self, run: Run, weights: &mut [f32]) {
        let inverse_length = self.inverse_lengths[run.step];
        let Some(GuideImage { planes, exponent_scale }) = self.guide else {
            return weights.fill(inverse_length);
        };
        planes.compute_squared_distances(run.range, run.neighbours, weights);
        for value in weights {
            // The lower limit keeps flows away from subnormal numbers.
            let exponent = (exponent_scale * *value).max(-20.0);
            *value = inverse_length * exp(exponent);
        }
    }
}
