//! Multilevel banded graph cuts (Lombaert, Sun, Grady and Xu, ICCV 2005).
//!
//! A coarse labeling is upsampled to full resolution. Each level is cut again in a narrow band
//! around the boundaries, which is extended along thin structures that coarser levels missed.

use std::array;

use rayon::prelude::*;

use super::appearance::{SAMPLES_PER_LABEL, group_pixels_by_label};
use super::potts_solver::{COST_UNITS_PER_NAT, compute_weight_scale};
use super::{AppearanceModel, Canvas, PottsSolver, ResolutionLevel, Scribbles};
use crate::cluster::points::gather_points;
use crate::graph::{Network, Run};
use crate::grid::BoundingBox;
use crate::numeric::random::SplitMix64;
use crate::{Control, Grid, Result, memory};

/// Set in the label of a seed pixel.
const SEED_FLAG: u32 = 1 << 30;
/// Set for a pixel in the band. The other bits then hold its node index instead of its label.
const IN_BAND_FLAG: u32 = 1 << 31;

/// The width of the band on each side of a boundary, in pixels.
const BAND_RADIUS: usize = 2;
/// The margin in nats by which a pixel must favor another label to extend the band.
const MIN_RELABEL_MARGIN: f32 = 3.0;
/// See [`AppearanceModel::fit`].
const OUTLIER_MARGIN: f32 = 20.0;

/// A labeling of one pyramid level, which may be cropped.
pub(crate) struct CoarseSolution {
    pub level: ResolutionLevel,
    pub labels: Vec<u32>,
    /// The label of every pixel outside the crop.
    pub background_label: u32,
    /// For each label, the cost at each pixel that is added to the appearance cost.
    pub prior_costs: Vec<Vec<f32>>,
    pub smoothness: f32,
}

impl CoarseSolution {
    /// Returns the label of each full-resolution pixel, converted by `convert_label`. Nodata
    /// pixels get zero.
    pub(crate) fn refine<T: bytemuck::Zeroable + Send>(
        &self,
        canvas: &Canvas,
        scribbles: &Scribbles,
        convert_label: impl Fn(u32) -> T + Sync,
        control: Control,
    ) -> Result<Vec<T>> {
        let level_index =
            canvas.pyramid.iter().take_while(|level| level.shift != self.level.shift).count();
        let mut labels = self.pad_labels(canvas.pyramid[level_index].grid())?;
        let label_count = self.prior_costs.len();
        let pixel_groups = group_pixels_by_label(&self.level, &self.labels, label_count)?;
        let smoothness = self.smoothness;
        let level_pairs = canvas.pyramid[..=level_index].array_windows().rev();
        for (step, [fine, coarse]) in level_pairs.enumerate() {
            let control = control.for_step(step, level_index);
            labels = upsample_labels(&labels, coarse, fine)?;
            scribbles.rasterize(fine, SEED_FLAG, &mut labels);
            let samples = self.sample_training_pixels(&pixel_groups, fine, &labels, scribbles);
            let appearance = AppearanceModel::fit(fine, &samples, OUTLIER_MARGIN, control)?;
            let mut band = NarrowBand {
                coarse_solution: self,
                level: fine,
                appearance,
                labels: &mut labels,
                pixels: Vec::new(),
                initial_labels: Vec::new(),
            };
            band.add_boundary_pixels(control)?;
            band.add_thin_structures(control)?;
            band.solve(smoothness, control)?;
        }
        convert_labels(canvas.grid(), &labels, convert_label)
    }

    /// Returns the labels on the uncropped grid of the same level.
    fn pad_labels(&self, full_grid: &Grid) -> Result<Vec<u32>> {
        let mut labels = memory::allocate_filled(self.background_label, full_grid.pixels())?;
        let crop = BoundingBox::from_grid(self.level.grid());
        for (position, &label) in crop.positions().zip(&self.labels) {
            let full_position = array::from_fn(|axis| position[axis] + self.level.origin[axis]);
            labels[full_grid.ravel_index(full_position)] = label;
        }
        Ok(labels)
    }

    /// Samples pixels of the uncropped level `fine` for each label: descendants of its
    /// `coarse_groups` entry, and its seeds.
    fn sample_training_pixels(
        &self,
        coarse_groups: &[Vec<usize>],
        fine: &ResolutionLevel,
        fine_labels: &[u32],
        scribbles: &Scribbles,
    ) -> Vec<Vec<usize>> {
        let grid = fine.grid();
        let mut rng = SplitMix64(0);
        let mut sample_descendant = |coarse_pixel: usize| {
            let position = self.level.grid().unravel_index(coarse_pixel);
            grid.ravel_index(array::from_fn(|axis| {
                let scale = 1 << (self.level.shift[axis] - fine.shift[axis]);
                let first = (position[axis] + self.level.origin[axis]) * scale;
                (first + rng.next_index(scale)).min(grid.dims()[axis] - 1)
            }))
        };
        let sample_group = |(group, label): (&Vec<usize>, u32)| {
            let coarse_pixels = (0..SAMPLES_PER_LABEL)
                .filter_map(|i| group.get(i * group.len() / SAMPLES_PER_LABEL));
            let descendants = coarse_pixels.map(|&pixel| sample_descendant(pixel));
            let has_label =
                |&pixel: &usize| grid.is_valid(pixel) && fine_labels[pixel] & !SEED_FLAG == label;
            descendants.chain(scribbles.sample_pixels(fine, label)).filter(has_label).collect()
        };
        coarse_groups.iter().zip(0..).map(sample_group).collect()
    }
}

/// Clears the seed flag of each label and applies `convert_label`. Nodata pixels get zero.
fn convert_labels<T: bytemuck::Zeroable + Send>(
    grid: &Grid,
    labels: &[u32],
    convert_label: impl Fn(u32) -> T + Sync,
) -> Result<Vec<T>> {
    const PIXELS_PER_TASK: usize = 1 << 16;
    let mut output = memory::allocate_zeroed(labels.len())?;
    let tasks = output.par_chunks_mut(PIXELS_PER_TASK).zip(labels.par_chunks(PIXELS_PER_TASK));
    tasks.enumerate().for_each(|(task_index, (output, labels))| {
        for (value, label) in output.iter_mut().zip(labels) {
            *value = convert_label(label & !SEED_FLAG);
        }
        let Some(mask) = grid.mask() else { return };
        for (value, &is_valid) in output.iter_mut().zip(&mask[task_index * PIXELS_PER_TASK..]) {
            if !is_valid {
                *value = T::zeroed();
            }
        }
    });
    Ok(output)
}

/// Upsamples `labels` from `coarse` to `fine` by nearest neighbor, and clears their seed flags.
fn upsample_labels(
    labels: &[u32],
    coarse: &ResolutionLevel,
    fine: &ResolutionLevel,
) -> Result<Vec<u32>> {
    let grid = fine.grid();
    let mut upsampled = memory::allocate_zeroed::<u32>(grid.pixels())?;
    grid.par_rows_mut(&mut upsampled).for_each(|(row, fine_row)| {
        let coarse_row = &labels
            [coarse.find_ancestor(fine, grid.unravel_index(grid.get_row_range(row).start))..];
        if coarse.shift[2] == fine.shift[2] {
            for (output, label) in fine_row.iter_mut().zip(coarse_row) {
                *output = label & !SEED_FLAG;
            }
            return;
        }
        let (pairs, remainder) = fine_row.as_chunks_mut();
        for (output, label) in pairs.iter_mut().zip(coarse_row) {
            *output = [label & !SEED_FLAG; 2];
        }
        if let [output] = remainder {
            *output = coarse_row[pairs.len()] & !SEED_FLAG;
        }
    });
    Ok(upsampled)
}

/// The pixels of one level that are relabeled by a graph cut.
struct NarrowBand<'a> {
    coarse_solution: &'a CoarseSolution,
    level: &'a ResolutionLevel,
    appearance: AppearanceModel,
    /// The label map of `level`, with flags. A value below [`SEED_FLAG`] has neither flag.
    labels: &'a mut [u32],
    /// The pixel index of each node.
    pixels: Vec<usize>,
    /// The upsampled label of each node.
    initial_labels: Vec<u32>,
}

impl NarrowBand<'_> {
    /// Adds `pixel` unless it is a seed or already in the band, and returns whether it was added.
    #[inline]
    fn insert(&mut self, pixel: usize) -> Result<bool> {
        let is_free = self.labels[pixel] < SEED_FLAG;
        if is_free {
            memory::reserve(&mut self.pixels, 1)?;
            memory::reserve(&mut self.initial_labels, 1)?;
            self.initial_labels.push(self.labels[pixel]);
            self.labels[pixel] = IN_BAND_FLAG | self.pixels.len() as u32;
            self.pixels.push(pixel);
        }
        Ok(is_free)
    }

    /// Adds the pixels within [`BAND_RADIUS`] of a boundary between labels.
    fn add_boundary_pixels(&mut self, control: Control) -> Result<()> {
        let level = self.level;
        let boundary = level.find_boundary_pixels(self.labels, |a, b| (a ^ b) & !SEED_FLAG)?;
        for pixel in boundary.into_iter().flatten() {
            self.insert(pixel)?;
        }
        let mut frontier = 0..0;
        for _ in 1..BAND_RADIUS {
            frontier = frontier.end..self.pixels.len();
            for node in frontier.clone() {
                let mut result = Ok(true);
                level.for_each_neighbor(self.pixels[node], |neighbor, _| {
                    if self.labels[neighbor] < SEED_FLAG && result.is_ok() {
                        result = self.insert(neighbor);
                    }
                });
                result?;
            }
            control.check_cancellation()?;
        }
        Ok(())
    }

    /// Extends the band by breadth-first search over pixels that strongly favor another label and
    /// differ from their ancestor in the coarse solution.
    fn add_thin_structures(&mut self, control: Control) -> Result<()> {
        let level = self.level;
        let coarse = &self.coarse_solution.level;
        let differs_from_ancestor = |pixel: usize| {
            let ancestor = coarse.find_ancestor(level, level.grid().unravel_index(pixel));
            level.planes.compute_pixel_squared_distance(pixel, &coarse.planes, ancestor)
                > level.contrast
        };
        let mut next_frontier = memory::collect(self.pixels.iter().copied())?;
        next_frontier.retain(|&pixel| differs_from_ancestor(pixel));
        // The pixels of the initial frontier are already in the band.
        let mut is_initial_frontier = true;
        while !next_frontier.is_empty() {
            let frontier = std::mem::take(&mut next_frontier);
            let costs = self.compute_data_costs(&frontier, control)?;
            for (i, &pixel) in frontier.iter().enumerate() {
                let label = if is_initial_frontier {
                    self.initial_labels[(self.labels[pixel] & !IN_BAND_FLAG) as usize]
                } else {
                    self.labels[pixel]
                };
                // A duplicate of a pixel that was just added has its flag set, and is skipped.
                let Some(current_costs) = costs.get(label as usize) else { continue };
                let favors_other_label = costs
                    .iter()
                    .any(|other_costs| other_costs[i] + MIN_RELABEL_MARGIN < current_costs[i]);
                if favors_other_label && (is_initial_frontier || self.insert(pixel)?) {
                    memory::reserve(&mut next_frontier, 8)?;
                    level.for_each_neighbor(pixel, |neighbor, _| {
                        if self.labels[neighbor] < SEED_FLAG && differs_from_ancestor(neighbor) {
                            next_frontier.push(neighbor);
                        }
                    });
                }
            }
            is_initial_frontier = false;
        }
        Ok(())
    }

    /// Returns, for each label, the sum of the appearance and prior costs at each of `pixels`.
    fn compute_data_costs(&self, pixels: &[usize], control: Control) -> Result<Vec<Vec<f32>>> {
        let level = self.level;
        let CoarseSolution { level: coarse, prior_costs, .. } = self.coarse_solution;
        let mut costs = self
            .appearance
            .compute_data_costs(&gather_points(&level.planes.bands, pixels)?, control)?;
        for (i, &pixel) in pixels.iter().enumerate() {
            let ancestor = coarse.find_ancestor(level, level.grid().unravel_index(pixel));
            for (label_costs, label_priors) in costs.iter_mut().zip(prior_costs) {
                label_costs[i] += label_priors[ancestor];
            }
        }
        Ok(costs)
    }

    /// Minimizes the Potts energy on the band, and writes the result to the label map.
    fn solve(self, smoothness: f32, control: Control) -> Result<()> {
        const NODES_PER_CANCELLATION_CHECK: usize = 1 << 16;
        let Self { level, pixels, .. } = &self;
        if pixels.is_empty() {
            return Ok(());
        }
        let weight_scale = compute_weight_scale(smoothness);
        let mut costs = self.compute_data_costs(pixels, control)?;
        let mut edges = memory::with_capacity(4 * pixels.len())?;
        let mut weights = memory::with_capacity(4 * pixels.len())?;
        for (node, &pixel) in pixels.iter().enumerate() {
            memory::reserve(&mut edges, 4)?;
            memory::reserve(&mut weights, 4)?;
            level.for_each_neighbor(pixel, |neighbor, direction| {
                let compute_weight = || {
                    let squared_distance = level.compute_squared_distance(pixel, neighbor);
                    weight_scale * direction.compute_weight(squared_distance)
                };
                let neighbor_value = self.labels[neighbor];
                if neighbor_value < IN_BAND_FLAG {
                    // The neighbor's label is fixed, so the edge becomes part of the data term.
                    let fixed_label = (neighbor_value & !SEED_FLAG) as usize;
                    costs[fixed_label][node] -= compute_weight() / COST_UNITS_PER_NAT;
                } else if neighbor > pixel {
                    edges.push([node as u32, neighbor_value & !IN_BAND_FLAG]);
                    weights.push(compute_weight() as i32);
                }
            });
            if node.is_multiple_of(NODES_PER_CANCELLATION_CHECK) {
                control.check_cancellation()?;
            }
        }
        let network = Network::from_edges(pixels.len(), edges)?;
        let fill_weights =
            |run: Run, output: &mut [i32]| output.copy_from_slice(&weights[run.range]);
        let mut solver = PottsSolver::new(&network, costs.len(), &fill_weights, control)?;
        let node_labels = solver.solve(&costs, &[], control)?;
        for (&pixel, label) in self.pixels.iter().zip(node_labels) {
            self.labels[pixel] = label;
        }
        Ok(())
    }
}
