//! Moves region boundaries onto the sharp image edges that smoothing blurred for the cuts.

use crate::image::{Planes, compute_squared_distance_to};
use crate::regions::{RegionMeans, label_connected_components};
use crate::{Connectivity, Control, Labels, Result, memory};

/// The number of iterations, which is the maximum displacement of a boundary in pixels.
const ITERATION_COUNT: usize = 10;
/// A pixel is relabeled if it is more than this many times as far from the mean of its region as
/// from the mean of an adjacent region.
const MIN_DISTANCE_RATIO: f32 = 2.0;

/// Relabels each boundary pixel whose color is much closer to the mean of an adjacent region.
pub(super) fn refine_boundaries(
    labels: Labels,
    planes: &Planes,
    control: Control,
) -> Result<Labels> {
    let means = RegionMeans::from_planes(&labels, &planes.bands)?;
    let grid = &planes.grid;
    let mut ids = labels.into_ids();
    let compute_squared_distance =
        |pixel: usize, id: u32| compute_squared_distance_to(&planes.bands, pixel, means.mean(id));
    let relabel_if_closer = |ids: &mut [u32], pixel: usize, candidate_id: u32| {
        let candidate_distance = compute_squared_distance(pixel, candidate_id);
        let current_distance = compute_squared_distance(pixel, ids[pixel]);
        if MIN_DISTANCE_RATIO * MIN_DISTANCE_RATIO * candidate_distance < current_distance {
            ids[pixel] = candidate_id;
        }
    };
    let offsets = grid.list_forward_offsets(Connectivity::Face);
    for _ in 0..ITERATION_COUNT {
        let previous_ids = memory::copy_slice(&ids)?;
        for row in 0..grid.row_count() {
            for &offset in &offsets {
                control.check_cancellation()?;
                for pixel in grid.get_in_bounds_run(row, offset).unwrap_or(0..0) {
                    let neighbor = offset.get_neighbor(pixel);
                    let pixel_id = previous_ids[pixel];
                    let neighbor_id = previous_ids[neighbor];
                    if pixel_id != neighbor_id && pixel_id != 0 && neighbor_id != 0 {
                        relabel_if_closer(&mut ids, pixel, neighbor_id);
                        relabel_if_closer(&mut ids, neighbor, pixel_id);
                    }
                }
            }
        }
    }
    label_connected_components(grid, &ids, Connectivity::Face, control.for_stage(0.7, 1.0))
}
