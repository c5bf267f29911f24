//! Seeded random inputs.

use partita::{Connectivity, DataRange, ImageView};

/// The number of seeds that each test runs.
pub(super) const SEED_COUNT: u64 = 60;

/// A 64-bit linear congruential generator with Knuth's MMIX constants.
pub(super) struct Rng(u64);

impl Rng {
    pub(super) fn new(seed: u64) -> Self {
        Self(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15))
    }

    /// Returns a number in `[0, 1)`.
    pub(super) fn sample_uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005);
        self.0 = self.0.wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Returns an integer in `0..limit`.
    pub(super) fn sample_below(&mut self, limit: usize) -> usize {
        (self.sample_uniform() * limit as f64) as usize
    }

    /// Returns `len` numbers in `[0, limit)`.
    pub(super) fn sample_floats(&mut self, len: usize, limit: f64) -> Vec<f64> {
        (0..len).map(|_| limit * self.sample_uniform()).collect()
    }

    /// Returns `len` labels in `0..limit`.
    pub(super) fn sample_labels(&mut self, len: usize, limit: usize) -> Vec<u32> {
        (0..len).map(|_| self.sample_below(limit) as u32).collect()
    }

    /// Returns a permutation of `0..len`, by the Fisher-Yates shuffle.
    pub(super) fn sample_permutation(&mut self, len: usize) -> Vec<u16> {
        let mut values: Vec<u16> = (0..len as u16).collect();
        for i in 1..len {
            values.swap(i, self.sample_below(i + 1));
        }
        values
    }
}

/// An undirected graph as an edge list.
pub(super) struct Graph {
    pub(super) node_count: usize,
    pub(super) endpoints: Vec<[u32; 2]>,
    pub(super) weights: Vec<f64>,
}

impl Graph {
    /// Returns a graph that may have self-loops, parallel edges and several components.
    ///
    /// Weights are small integers, so ties are frequent and sums are exact.
    pub(super) fn sample(rng: &mut Rng) -> Self {
        let node_count = 1 + rng.sample_below(40);
        let edge_count = rng.sample_below(4 * node_count);
        let endpoints = rng.sample_labels(2 * edge_count, node_count).as_chunks().0.to_vec();
        let weights = rng.sample_labels(edge_count, 20).into_iter().map(f64::from).collect();
        Self { node_count, endpoints, weights }
    }

    /// Iterates over the two nodes and the weight of each edge.
    pub(super) fn iter_edges(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let edges = self.endpoints.iter().zip(&self.weights);
        edges.map(|(&[first, second], &weight)| (first as usize, second as usize, weight))
    }
}

/// A 2-D or 3-D pixel grid with a neighborhood.
pub(super) struct Lattice {
    pub(super) shape: Vec<usize>,
    pub(super) connectivity: Connectivity,
}

impl Lattice {
    pub(super) fn sample(rng: &mut Rng) -> Self {
        let max_shape: &[usize] = if rng.sample_below(2) == 0 { &[8, 20] } else { &[4, 4, 9] };
        let shape = max_shape.iter().map(|&max_len| 1 + rng.sample_below(max_len)).collect();
        let connectivities = [Connectivity::Face, Connectivity::Edge, Connectivity::Full];
        Self { shape, connectivity: connectivities[rng.sample_below(3)] }
    }

    pub(super) fn count_pixels(&self) -> usize {
        self.shape.iter().product()
    }

    /// Returns the coordinate along `axis` of the pixel with the raster index `pixel`.
    pub(super) fn get_coordinate(&self, pixel: usize, axis: usize) -> usize {
        let stride: usize = self.shape[axis + 1..].iter().product();
        pixel / stride % self.shape[axis]
    }

    /// Returns the neighbors of `pixel`, by comparing its coordinates with those of every pixel.
    pub(super) fn list_neighbors(&self, pixel: usize) -> Vec<usize> {
        let max_squared_distance = match self.connectivity {
            Connectivity::Face => 1,
            Connectivity::Edge => 2,
            Connectivity::Full => 3,
        };
        let is_neighbor = |&other: &usize| {
            let mut squared_distance = 0;
            for axis in 0..self.shape.len() {
                let coordinate = self.get_coordinate(pixel, axis);
                squared_distance += coordinate.abs_diff(self.get_coordinate(other, axis)).pow(2);
            }
            (1..=max_squared_distance).contains(&squared_distance)
        };
        (0..self.count_pixels()).filter(is_neighbor).collect()
    }

    /// Returns one gray level in `0..limit` for each pixel.
    pub(super) fn sample_gray_levels(&self, rng: &mut Rng, limit: usize) -> Vec<u8> {
        (0..self.count_pixels()).map(|_| rng.sample_below(limit) as u8).collect()
    }

    /// Borrows `samples` as a one-band image with the data range 0 to 255.
    pub(super) fn view_image<'a>(&self, samples: &'a [u8]) -> partita::Result<ImageView<'a>> {
        ImageView::interleaved(samples, &self.shape, 1)?.with_range(DataRange::Between(0.0, 255.0))
    }

    /// Returns the pixel graph, weighted by the absolute differences of `samples`.
    pub(super) fn build_graph(&self, samples: &[u8]) -> Graph {
        let mut graph = Graph { node_count: samples.len(), endpoints: vec![], weights: vec![] };
        for pixel in 0..samples.len() {
            for neighbor in self.list_neighbors(pixel).into_iter().filter(|&other| other > pixel) {
                graph.endpoints.push([pixel as u32, neighbor as u32]);
                graph.weights.push(samples[pixel].abs_diff(samples[neighbor]).into());
            }
        }
        graph
    }
}
