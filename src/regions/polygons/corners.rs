//! The boundaries of a 2-D label image as a planar graph, and the tracing of its rings.
//!
//! The vertices are the pixel corners where boundaries turn or meet. The edges are the straight
//! boundary segments between them.

use std::hint::select_unpredictable;

use bytemuck::Zeroable;

use crate::error::require_count_at_most;
use crate::graph::DisjointSets;
use crate::regions::forest::number_trees;
use crate::regions::run_length::RunLengthLabels;
use crate::{Control, Result, memory};

const CORNERS_PER_PROGRESS_REPORT: usize = 4096;

/// 0, 1, 2 or 3 for east, south, west or north. The y axis points south, so adding 1 turns right.
pub(super) type Direction = usize;

/// The planar graph of the boundaries, with its corners in raster order.
///
/// A *component* is a face-connected component of a region. Component 0 is nodata.
pub(super) struct CornerGraph {
    /// The `[x, y]` coordinates of each corner.
    pub points: Vec<[u32; 2]>,
    /// The index of the first corner on each horizontal grid line, followed by the corner count.
    pub line_starts: Vec<u32>,
    pub region_of_component: Vec<u32>,
    /// The width and the height of the image.
    pub image_size: [u32; 2],
    topology: Vec<CornerTopology>,
}

#[derive(Clone, Copy)]
struct CornerTopology {
    /// The component on the right-hand side when leaving in each direction.
    components: [u32; 4],
    /// The next corner to the south. The next corners to the east and west have adjacent indices.
    south: u32,
    /// The next corner to the north.
    north: u32,
}

/// A closed walk with one component on its right-hand side.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Ring {
    pub component: u32,
    /// The offset of the ring in the corner list of [`CornerGraph::trace_rings`].
    pub start: usize,
    pub len: u32,
}

impl CornerGraph {
    pub(super) fn new(encoded: &RunLengthLabels, control: Control) -> Result<Self> {
        let (component_of_run, region_of_component) =
            label_run_components(encoded, control.for_stage(0.0, 0.4))?;
        let width = encoded.grid.width();
        let height = encoded.grid.row_count();
        // Each end of a run creates at most one corner above it and one below it.
        let max_corner_count = 2 * (encoded.runs.len() + height);
        let grid_point_count = encoded.grid.pixels() + width + height + 1;
        let mut points = Vec::new();
        let mut topology = Vec::<CornerTopology>::new();
        let mut line_starts = memory::with_capacity(height + 2)?;
        let mut last_corner_in_column = memory::allocate_zeroed::<u32>(width + 1)?;
        memory::reserve(&mut points, max_corner_count.min(grid_point_count))?;
        memory::reserve(&mut topology, points.capacity())?;
        require_count_at_most("corners", points.capacity() as u128, u32::MAX.into())?;
        for y in 0..=height {
            control.for_stage(0.4, 1.0).report_progress(y, height)?;
            line_starts.push(points.len() as u32);
            // `west` and `east` are the components above and below the line on each side of `x`.
            let mut west = [0, 0];
            let mut visit_point = |x: u32, east: [u32; 2]| {
                let [north_west, south_west] = west;
                let [north_east, south_east] = east;
                let is_straight = (north_west == south_west) & (north_east == south_east);
                if !is_straight && west != east {
                    let corner = points.len() as u32;
                    let north = std::mem::replace(&mut last_corner_in_column[x as usize], corner);
                    if north_west != north_east {
                        topology[north as usize].south = corner;
                    }
                    let components = [south_east, south_west, north_west, north_east];
                    points.push([x, y as u32]);
                    topology.push(CornerTopology { components, south: 0, north });
                }
                west = east;
            };
            encoded.for_each_overlap_at_line(y, |columns, runs| {
                let east = runs.map(|run| run.map_or(0, |run| component_of_run[run]));
                visit_point(columns.start, east);
            });
            visit_point(width as u32, [0, 0]);
        }
        line_starts.push(points.len() as u32);
        let image_size = [width as u32, height as u32];
        Ok(Self { points, line_starts, region_of_component, image_size, topology })
    }

    /// Returns a bit mask of the directions in which a boundary leaves `corner`.
    #[inline(always)]
    pub(super) fn get_edge_mask(&self, corner: u32) -> u8 {
        let components = self.topology[corner as usize].components;
        let has_edge =
            |direction: Direction| components[direction] != components[(direction + 3) % 4];
        (0..4).map(|direction| u8::from(has_edge(direction)) << direction).sum()
    }

    /// Returns the corner at the other end of the edge that leaves `corner` in `direction`.
    #[inline(always)]
    pub(super) fn get_neighbor(&self, corner: u32, direction: Direction) -> u32 {
        let CornerTopology { south, north, .. } = self.topology[corner as usize];
        [corner + 1, south, corner.wrapping_sub(1), north][direction]
    }

    /// Returns all rings, in raster order of their first corner, and their concatenated corners.
    ///
    /// Where a component touches itself diagonally, the walk crosses the diagonal. Each ring thus
    /// follows one connected component of the exterior, and never touches itself.
    pub(super) fn trace_rings(&self, control: Control) -> Result<(Vec<Ring>, Vec<u32>)> {
        // The directed edges that have a component, not nodata, on their right-hand side.
        let mut unvisited_masks = memory::collect((0..self.topology.len()).map(|corner| {
            let components = self.topology[corner].components;
            let valid_mask: u8 =
                (0..4).map(|direction| u8::from(components[direction] != 0) << direction).sum();
            self.get_edge_mask(corner as u32) & valid_mask
        }))?;
        let edge_count = unvisited_masks.iter().map(|mask| mask.count_ones() as usize).sum();
        let mut rings = Vec::new();
        let mut ring_corners = memory::with_capacity(edge_count)?;
        for first_corner in 0..unvisited_masks.len() {
            while unvisited_masks[first_corner] != 0 {
                let mut corner = first_corner as u32;
                let mut direction = unvisited_masks[first_corner].trailing_zeros() as Direction;
                let component = self.topology[first_corner].components[direction];
                let start = ring_corners.len();
                loop {
                    unvisited_masks[corner as usize] &= !(1 << direction);
                    ring_corners.push(corner);
                    corner = self.get_neighbor(corner, direction);
                    if corner == first_corner as u32 {
                        break;
                    }
                    // Branch-free: prefer a left turn (3), then straight (0), then right (1).
                    let components = &self.topology[corner as usize].components;
                    let straight_or_right = usize::from(components[direction] != component);
                    let turns_left = components[(direction + 3) % 4] == component;
                    let turn = select_unpredictable(turns_left, 3, straight_or_right);
                    direction = (direction + turn) % 4;
                }
                memory::reserve(&mut rings, 1)?;
                rings.push(Ring { component, start, len: (ring_corners.len() - start) as u32 });
            }
            if first_corner.is_multiple_of(CORNERS_PER_PROGRESS_REPORT) {
                control.report_progress(ring_corners.len(), edge_count)?;
            }
        }
        Ok((rings, ring_corners))
    }
}

/// Returns the connected component of each run, and the region of each component.
fn label_run_components(
    encoded: &RunLengthLabels,
    control: Control,
) -> Result<(Vec<u32>, Vec<u32>)> {
    let mut sets = DisjointSets::new(encoded.runs.len())?;
    for row in 1..encoded.grid.row_count() {
        control.report_progress(row, encoded.grid.row_count())?;
        encoded.for_each_overlap([row - 1, row], |_, [upper_run, lower_run]| {
            if encoded.runs[upper_run].region == encoded.runs[lower_run].region {
                sets.union(upper_run as u32, lower_run as u32);
            }
        });
    }
    let mut component_of_run = sets.parents;
    let is_valid = |run: usize| encoded.runs[run].region != 0;
    let component_count = number_trees(&mut component_of_run, |_, parent| parent, is_valid);
    let mut region_of_component = memory::allocate_zeroed(component_count + 1)?;
    for (&component, run) in component_of_run.iter().zip(&encoded.runs) {
        region_of_component[component as usize] = run.region;
    }
    Ok((component_of_run, region_of_component))
}
