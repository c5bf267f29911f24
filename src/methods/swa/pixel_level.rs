//! Level 0 of the SWA pyramid, which has one node for each valid pixel.

use std::ops::Range;

use rayon::prelude::*;

use super::NodeStatistics;
use crate::graph::Csr;
use crate::graph::csr::ROWS_PER_TASK;
use crate::image::{ColorSpace, Planes, PreparedImage};
use crate::{Control, Grid, Result, memory};

/// The valid pixels and their smoothed features, indexed in raster order.
#[derive(Debug, Clone)]
pub(super) struct PixelLevel {
    pub grid: Grid,
    pub statistics: NodeStatistics,
    /// The pixel index of each node, or `None` if the image has no mask.
    valid_pixels: Option<Vec<u32>>,
}

impl PixelLevel {
    pub(super) fn new(source: &PreparedImage, sigma: f32, control: Control) -> Result<Self> {
        let planes = source.perceptual(ColorSpace::Lab, control.for_step(0, 2))?;
        let Planes { grid, bands } = planes.smoothed(sigma, control.for_step(1, 2))?;
        let valid_pixels = grid.mask().map(list_valid_pixels).transpose()?;
        let node_count = valid_pixels.as_ref().map_or(grid.pixels(), Vec::len);
        let band_count = bands.len();
        let mut features = memory::allocate_zeroed(node_count * band_count)?;
        features.par_chunks_mut(ROWS_PER_TASK * band_count).enumerate().for_each(|(task, rows)| {
            for (band, plane) in bands.iter().enumerate() {
                for (row, node) in rows.chunks_exact_mut(band_count).zip(task * ROWS_PER_TASK..) {
                    let pixel = valid_pixels.as_ref().map_or(node, |pixels| pixels[node] as usize);
                    row[band] = plane[pixel];
                }
            }
        });
        let statistics = NodeStatistics::from_pixel_features(features, band_count);
        Ok(Self { grid, statistics, valid_pixels })
    }

    pub(super) fn node_count(&self) -> usize {
        self.statistics.node_count()
    }

    #[inline(always)]
    pub(super) fn get_pixel_index(&self, node: usize) -> usize {
        self.valid_pixels.as_ref().map_or(node, |pixels| pixels[node] as usize)
    }

    /// Returns the `[z, y, x]` position of `node`, in pixels of the finest axis.
    #[inline(always)]
    pub(super) fn compute_position(&self, node: usize) -> [f32; 3] {
        let [_, height, width] = self.grid.dims().map(|len| len as u32);
        let [spacing_z, spacing_y, spacing_x] = self.grid.spacing();
        let pixel = self.get_pixel_index(node) as u32;
        let row = pixel / width;
        [
            (row / height) as f32 * spacing_z,
            (row % height) as f32 * spacing_y,
            (pixel % width) as f32 * spacing_x,
        ]
    }

    /// Returns an image with `get_value(node)` at each node's pixel, and `nodata` elsewhere.
    pub(super) fn scatter_to_pixels(
        &self,
        nodata: u32,
        get_value: impl Fn(usize) -> u32,
    ) -> Result<Vec<u32>> {
        let Some(valid_pixels) = &self.valid_pixels else {
            return memory::collect((0..self.grid.pixels()).map(get_value));
        };
        let mut values = memory::allocate_filled(nodata, self.grid.pixels())?;
        for (node, &pixel) in valid_pixels.iter().enumerate() {
            values[pixel as usize] = get_value(node);
        }
        Ok(values)
    }

    /// Builds the graph of face neighbors. As in a discrete Laplacian, an edge's weight is its
    /// inverse squared length.
    pub(super) fn build_lattice(&self, control: Control) -> Result<Csr> {
        let node_count = self.node_count();
        let node_of_pixel = match self.valid_pixels {
            Some(_) => Some(self.scatter_to_pixels(0, |node| node as u32)?),
            None => None,
        };
        let axis_weights = self.grid.spacing().map(|spacing| (spacing * spacing).recip());
        // The extra capacity lets `Csr` turn the degrees into row offsets without reallocation.
        let mut degrees = memory::allocate_zeroed::<u32>(node_count + 1)?;
        degrees.pop();
        degrees.par_chunks_mut(ROWS_PER_TASK).enumerate().for_each(|(task, degrees)| {
            let first_node = task * ROWS_PER_TASK;
            self.for_each_neighbor(first_node..first_node + degrees.len(), |node, _, _| {
                degrees[node - first_node] += 1
            });
        });
        Csr::from_row_lengths(degrees, node_count, control, |nodes, indices, weights| {
            let mut entry = 0;
            self.for_each_neighbor(nodes, |_, neighbor, axis| {
                indices[entry] =
                    node_of_pixel.as_ref().map_or(neighbor as u32, |lookup| lookup[neighbor]);
                weights[entry] = axis_weights[axis];
                entry += 1;
            });
            Ok(())
        })
    }

    /// Calls `visit(node, neighbor_pixel, axis)` for each valid face neighbor of each of `nodes`.
    #[inline(always)]
    pub(super) fn for_each_neighbor(
        &self,
        nodes: Range<usize>,
        mut visit: impl FnMut(usize, usize, usize),
    ) {
        let dims = self.grid.dims();
        let mask = self.grid.mask();
        let strides = [dims[1] * dims[2], dims[2], 1];
        let mut position = [0; 3];
        let mut next_pixel = usize::MAX;
        for node in nodes {
            let pixel = self.get_pixel_index(node);
            // Consecutive pixels of a row need no division to find their position.
            position[2] += 1;
            if pixel != next_pixel || position[2] == dims[2] {
                position = self.grid.unravel_index(pixel);
            }
            next_pixel = pixel + 1;
            for (axis, stride) in strides.into_iter().enumerate() {
                if position[axis] > 0 && mask.is_none_or(|mask| mask[pixel - stride]) {
                    visit(node, pixel - stride, axis);
                }
                if position[axis] + 1 < dims[axis] && mask.is_none_or(|mask| mask[pixel + stride]) {
                    visit(node, pixel + stride, axis);
                }
            }
        }
    }
}

fn list_valid_pixels(mask: &[bool]) -> Result<Vec<u32>> {
    let valid_count = mask.iter().filter(|&&is_valid| is_valid).count();
    let mut pixels = memory::with_capacity(valid_count)?;
    pixels.extend((0u32..).zip(mask).filter_map(|(pixel, &is_valid)| is_valid.then_some(pixel)));
    Ok(pixels)
}
