//! Narrow-band graph cuts: each pixel near a boundary keeps its region or takes the one across it.
//!
//! No move increases the energy at the given penalty.

use std::ops::Range;

use rayon::prelude::*;

use super::lattice::PottsLattice;
use super::partition::Partition;
use crate::graph::{MaxFlow, Network};
use crate::numeric::simd::math::compute_squared_distance;
use crate::numeric::sort_key::pack_cost_key;
use crate::{Control, Result, memory};

/// The integer capacity that represents the penalty for a unit of boundary length.
const CAPACITY_SCALE: f32 = (1 << 20) as f32;
/// The lower limit of a unary cost, as a capacity.
const MIN_UNARY_CAPACITY: f32 = -64.0 * CAPACITY_SCALE;
/// The energy decrease that a change must exceed, as a capacity. It outweighs the rounding error.
const MIN_DECREASE_CAPACITY: i32 = 32;
/// A pixel whose error would increase by more than this fraction of the penalty for its perimeter
/// almost never changes, so it is excluded from the band.
const MAX_ERROR_FRACTION: f32 = 0.4;
/// The minimum number of pixels in the chunk of one cut, unless the image is smaller.
const MIN_PIXELS_PER_CHUNK: usize = 40_000;
/// Shorter chunks are cheap to cut, so their band may be as large as that of a chunk this long.
const SMALL_CHUNK_PIXELS: usize = 1 << 14;
/// An upper bound on the number of edges of one pixel.
const MAX_EDGES_PER_PIXEL: usize = 32;
/// The node index of a pixel outside the band.
const NOT_IN_BAND: u32 = u32::MAX;

/// A pixel that a cut can move to another region.
struct BandNode {
    pixel: usize,
    candidate_region: u32,
    /// The increase in squared error if the pixel moves.
    error_increase: f32,
}

/// The pixels of one chunk that are near a boundary.
struct NarrowBand {
    nodes: Vec<BandNode>,
    /// The index of the chunk's first pixel.
    first_pixel: usize,
    /// The index into `nodes` of each pixel of the chunk, or `NOT_IN_BAND`.
    node_of_pixel: Vec<u32>,
}

/// The binary energy of a band. A node on the source side takes the higher of its two region ids.
struct BandEnergy {
    /// The cost of each node on the source side, minus its cost on the sink side.
    unary_costs: Vec<i32>,
    edges: Vec<[u32; 2]>,
    capacities: Vec<i32>,
}

impl Partition<'_> {
    /// Optimizes the boundaries within `radius` pixels by minimum cuts, with fixed region means.
    ///
    /// Chunks of pixels are cut in parallel. The parity of `iteration` shifts the seams between
    /// them.
    pub(super) fn run_band_cuts(
        &mut self,
        penalty: f32,
        radius: usize,
        iteration: usize,
        control: Control,
    ) -> Result<()> {
        let pixel_count = self.ids.len();
        let max_delta = self.lattice.compute_max_delta();
        let chunk_len = MIN_PIXELS_PER_CHUNK.max(6 * max_delta);
        let seam_shift = if iteration.is_multiple_of(2) { 0 } else { chunk_len / 2 };
        let chunk_count = (pixel_count + seam_shift).div_ceil(chunk_len);
        let counter = control.create_counter(chunk_count);
        let chunk_changes = (0..chunk_count).into_par_iter().map(|index| {
            let [start, end] =
                [index, index + 1].map(|i| (i * chunk_len).saturating_sub(seam_shift));
            // Pixels adjacent to the next chunk are fixed, so that the cuts are independent.
            let free_end = if end < pixel_count { end - max_delta } else { pixel_count };
            let changes =
                self.cut_chunk(start..free_end, penalty, radius, control.without_progress())?;
            counter.add(1)?;
            Ok(changes)
        });
        let chunk_changes = chunk_changes.collect::<Result<Vec<_>>>()?;
        for node in chunk_changes.into_iter().flatten() {
            self.relabel_pixel(node.pixel, node.candidate_region);
        }
        Ok(())
    }

    /// Returns the nodes of `chunk` that the minimum cut moves to their candidate region.
    fn cut_chunk(
        &self,
        chunk: Range<usize>,
        penalty: f32,
        radius: usize,
        control: Control,
    ) -> Result<Vec<BandNode>> {
        let band = self.build_band(chunk, penalty, radius)?;
        if band.nodes.is_empty() {
            return Ok(band.nodes);
        }
        let BandEnergy { unary_costs, edges, capacities } =
            self.build_band_energy(&band, penalty)?;
        let network = Network::from_edges(band.nodes.len(), edges)?;
        let mut max_flow = MaxFlow::<i32>::new(
            &network,
            |run, output| output.copy_from_slice(&capacities[run.range]),
            control,
        )?;
        max_flow.set_terminals(|range, terminals| {
            for (terminal, cost) in terminals.iter_mut().zip(&unary_costs[range]) {
                *terminal = -cost;
            }
        })?;
        max_flow.solve(control)?;
        let mut nodes = band.nodes;
        let mut new_sides = (0..nodes.len()).map(|index| max_flow.is_on_source_side(index));
        nodes.retain(|node| new_sides.next() != Some(self.has_higher_id(node)));
        nodes.shrink_to_fit();
        Ok(nodes)
    }

    /// Collects the pixels of `chunk` near a boundary, each with the region across that boundary.
    ///
    /// The more boundary pixels there are, the narrower the band.
    fn build_band(&self, chunk: Range<usize>, penalty: f32, radius: usize) -> Result<NarrowBand> {
        let Self { lattice, ids, means } = self;
        let first_pixel = chunk.start;
        let compute_error = |pixel: usize, region: u32| {
            compute_squared_distance(lattice.get_pixel(pixel), means.mean(region))
        };
        let max_error_increase = MAX_ERROR_FRACTION * penalty * lattice.compute_pixel_perimeter();
        let mut nodes = memory::with_capacity::<BandNode>(chunk.len())?;
        let mut node_of_pixel = memory::allocate_filled(NOT_IN_BAND, chunk.len())?;
        let mut try_add_node = |nodes: &mut Vec<BandNode>, pixel: usize, candidate_region: u32| {
            if let Some(node_index) = node_of_pixel.get_mut(pixel.wrapping_sub(first_pixel))
                && *node_index == NOT_IN_BAND
            {
                let error_increase =
                    compute_error(pixel, candidate_region) - compute_error(pixel, ids[pixel]);
                if error_increase < max_error_increase {
                    *node_index = nodes.len() as u32;
                    nodes.push(BandNode { pixel, candidate_region, error_increase });
                }
            }
        };

        let flags = chunk.clone().zip(lattice.find_boundary_pixels(ids, chunk.clone())?);
        for (pixel, _) in flags.filter(|&(_, is_boundary)| is_boundary) {
            // The minimum error in the high half, and that adjacent region in the low half.
            let mut min_key = u64::MAX;
            lattice.for_each_neighbor(pixel, lattice.face_offsets, |neighbor, _| {
                let region = ids[neighbor];
                if region != ids[pixel] {
                    min_key =
                        min_key.min(pack_cost_key(compute_error(pixel, region), region as usize));
                }
            });
            if min_key != u64::MAX {
                try_add_node(&mut nodes, pixel, min_key as u32);
            }
        }
        // Cuts are worth their cost only where boundaries are sparse and may have to move far.
        let reference_len = chunk.len().max(SMALL_CHUNK_PIXELS);
        if nodes.len() > reference_len / 4 {
            return Ok(NarrowBand { nodes: Vec::new(), first_pixel, node_of_pixel });
        }

        // Dilates the band breadth-first, within each region.
        let mut frontier = 0..nodes.len();
        for _ in 1..radius {
            if nodes.len() > reference_len * 2 / 5 {
                break;
            }
            for index in frontier.clone() {
                let BandNode { pixel, candidate_region, .. } = nodes[index];
                lattice.for_each_neighbor(pixel, lattice.face_offsets, |neighbor, _| {
                    if ids[neighbor] == ids[pixel] {
                        try_add_node(&mut nodes, neighbor, candidate_region);
                    }
                });
            }
            frontier = frontier.end..nodes.len();
        }
        Ok(NarrowBand { nodes, first_pixel, node_of_pixel })
    }

    /// Converts the Potts energy of `band` to unary costs and symmetric edge capacities.
    fn build_band_energy(&self, band: &NarrowBand, penalty: f32) -> Result<BandEnergy> {
        let NarrowBand { nodes, first_pixel, node_of_pixel } = band;
        let mut unary_costs = memory::collect(nodes.iter().map(|node| {
            let scaled_error =
                (node.error_increase / penalty * CAPACITY_SCALE).max(MIN_UNARY_CAPACITY);
            let change_cost = scaled_error as i32 + MIN_DECREASE_CAPACITY;
            if self.has_higher_id(node) { -change_cost } else { change_cost }
        }))?;
        let mut edges = Vec::new();
        let mut capacities = Vec::new();
        for (tail, node) in nodes.iter().enumerate() {
            memory::reserve(&mut edges, MAX_EDGES_PER_PIXEL)?;
            memory::reserve(&mut capacities, MAX_EDGES_PER_PIXEL)?;
            let tail_ids = self.get_sorted_ids(node);
            let is_on_source_side = self.has_higher_id(node);
            self.lattice.for_each_neighbor(
                node.pixel,
                PottsLattice::ALL_OFFSETS,
                |neighbor, weight| {
                    let half_capacity = (weight * CAPACITY_SCALE / 2.0) as i32;
                    let chunk_index = neighbor.wrapping_sub(*first_pixel);
                    let head = node_of_pixel.get(chunk_index).copied().unwrap_or(NOT_IN_BAND);
                    let Some(head_node) = nodes.get(head as usize) else {
                        // The neighbor is fixed, so the pairwise term becomes a unary term.
                        let [sink_cost, source_cost] =
                            tail_ids.map(|id| i32::from(id != self.ids[neighbor]));
                        unary_costs[tail] += 2 * half_capacity * (source_cost - sink_cost);
                        return;
                    };
                    if neighbor < node.pixel {
                        return;
                    }
                    let head_ids = self.get_sorted_ids(head_node);
                    // `costs[i][j]` is the Potts term with the tail on side i and the head on side
                    // j.
                    let mut costs = tail_ids
                        .map(|tail_id| head_ids.map(|head_id| i32::from(tail_id != head_id)));
                    // Where three regions meet, the term can be non-submodular (a negative margin).
                    // Increasing the cost of a state other than the current one makes it
                    // submodular.
                    let margin = costs[0][1] + costs[1][0] - costs[0][0] - costs[1][1];
                    costs[usize::from(!is_on_source_side)][usize::from(is_on_source_side)] -=
                        margin.min(0);
                    let margin = margin.max(0);
                    unary_costs[tail] += half_capacity * (2 * (costs[1][0] - costs[0][0]) - margin);
                    unary_costs[head as usize] +=
                        half_capacity * (2 * (costs[0][1] - costs[0][0]) - margin);
                    if margin > 0 {
                        edges.push([tail as u32, head]);
                        capacities.push(half_capacity * margin);
                    }
                },
            );
        }
        Ok(BandEnergy { unary_costs, edges, capacities })
    }

    /// Returns the region ids that `node` takes on the sink side and on the source side.
    #[inline(always)]
    fn get_sorted_ids(&self, node: &BandNode) -> [u32; 2] {
        let current_region = self.ids[node.pixel];
        [current_region.min(node.candidate_region), current_region.max(node.candidate_region)]
    }

    /// Returns whether `node` currently has the higher of its two ids, that of the source side.
    #[inline(always)]
    fn has_higher_id(&self, node: &BandNode) -> bool {
        self.ids[node.pixel] > node.candidate_region
    }
}
