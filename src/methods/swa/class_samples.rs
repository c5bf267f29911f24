//! Feature samples and co-occurrence counts of the classes in labeled examples.

use super::bayesian_affinity::MAX_CLASS_COUNT;
use super::pixel_level::PixelLevel;
use crate::numeric::random::SplitMix64;
use crate::{Connectivity, Result, memory};

/// The maximum number of pixels of a class that are sampled from one example, and that are used to
/// fit its mixture.
pub(super) const MAX_SAMPLES_PER_CLASS: usize = 20_000;

/// The data of each class, accumulated over the examples.
pub(super) struct ClassSamples {
    /// For each class and band, the features of the sampled pixels.
    pub features: Vec<Vec<Vec<f32>>>,
    pub pixel_counts: Vec<u64>,
    /// For each ordered pair of classes, the number of face-adjacent pairs of pixels.
    adjacency_counts: Vec<u64>,
}

impl ClassSamples {
    pub(super) fn new(class_count: usize, band_count: usize) -> Self {
        Self {
            features: vec![vec![Vec::new(); band_count]; class_count],
            pixel_counts: vec![0; class_count],
            adjacency_counts: vec![0; class_count * class_count],
        }
    }

    pub(super) fn add_example(
        &mut self,
        pixel_level: &PixelLevel,
        class_map: &[u32],
        rng: &mut SplitMix64,
    ) -> Result<()> {
        let grid = &pixel_level.grid;
        let class_count = self.pixel_counts.len();
        let get_class = |pixel: usize| {
            let class = class_map[pixel] as usize;
            (class < MAX_CLASS_COUNT && grid.is_valid(pixel)).then_some(class)
        };
        let mut nodes_by_class = vec![Vec::new(); class_count];
        for node in 0..pixel_level.node_count() {
            if let Some(class) = get_class(pixel_level.get_pixel_index(node)) {
                memory::reserve(&mut nodes_by_class[class], 1)?;
                nodes_by_class[class].push(node as u32);
            }
        }
        for (class, nodes) in nodes_by_class.iter().enumerate() {
            self.pixel_counts[class] += nodes.len() as u64;
            let indices = rng.sample_stratified(nodes.len(), MAX_SAMPLES_PER_CLASS)?;
            for (band, values) in self.features[class].iter_mut().enumerate() {
                memory::reserve(values, indices.len())?;
                let sampled_nodes = indices.iter().map(|&index| nodes[index] as usize);
                values.extend(sampled_nodes.map(|node| pixel_level.statistics.means(node)[band]));
            }
        }
        for offset in grid.list_forward_offsets(Connectivity::Face) {
            for pixel in (0..grid.row_count())
                .filter_map(|row| grid.get_in_bounds_run(row, offset))
                .flatten()
            {
                if let Some(class) = get_class(pixel)
                    && let Some(neighbor_class) = get_class(offset.get_neighbor(pixel))
                {
                    self.adjacency_counts[class * class_count + neighbor_class] += 1;
                    self.adjacency_counts[neighbor_class * class_count + class] += 1;
                }
            }
        }
        Ok(())
    }

    /// Returns the prior of each pair of classes: the mean of its adjacency frequency and of the
    /// product of its class frequencies.
    ///
    /// Adjacent pixels nearly always have the same class, and large aggregates are nearly
    /// independent. The mean also gives a positive prior to pairs that no example has adjacent.
    pub(super) fn estimate_pair_priors(&self) -> Vec<f32> {
        let class_count = self.pixel_counts.len();
        let total_pixels = self.pixel_counts.iter().sum::<u64>() as f64;
        let total_adjacencies = self.adjacency_counts.iter().sum::<u64>() as f64;
        let compute_frequency = |class: usize| self.pixel_counts[class] as f64 / total_pixels;
        let compute_prior = |pair: usize| {
            let independent =
                compute_frequency(pair / class_count) * compute_frequency(pair % class_count);
            let adjacent = if total_adjacencies > 0.0 {
                self.adjacency_counts[pair] as f64 / total_adjacencies
            } else {
                independent
            };
            (0.5 * (independent + adjacent)) as f32
        };
        (0..class_count * class_count).map(compute_prior).collect()
    }
}
