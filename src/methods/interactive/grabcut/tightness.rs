//! The bounding box tightness prior (Lempitsky, Kohli, Rother and Sharp, ICCV 2009): the object
//! must come near every side of its box.
//!
//! The paper enforces it by fixing single pixels to the object. Here a balloon force increases
//! toward each side that is not reached, which expands the object where that costs least.

use super::OBJECT_LABEL;
use crate::Result;
use crate::grid::BoundingBox;
use crate::methods::interactive::{NO_SEED, ResolutionLevel};

/// The object reaches a side if its gap is at most this fraction of the box's length.
const MAX_GAP_FRACTION: f32 = 0.1;
/// The first balloon force on a side in nats, and the minimum of each increment.
const MIN_FORCE_INCREMENT: f32 = 0.125;
const FORCE_GROWTH_FACTOR: f32 = 1.5;
const MAX_FORCE_INCREMENTS: usize = 20;

/// A value for the low and the high side of each axis.
type SideForces = [[f32; 2]; 3];

pub(super) struct TightnessPrior<'a> {
    level: &'a ResolutionLevel,
    user_box: BoundingBox,
    /// The bounding box of the pixels in `user_box` that are neither background seeds nor nodata.
    feasible_box: Option<BoundingBox>,
}

impl<'a> TightnessPrior<'a> {
    pub(super) fn new(level: &'a ResolutionLevel, user_box: BoundingBox, seed_map: &[u32]) -> Self {
        let grid = level.grid();
        let can_be_object = |&position: &[usize; 3]| {
            let pixel = grid.ravel_index(position);
            grid.is_valid(pixel) && matches!(seed_map[pixel], NO_SEED | OBJECT_LABEL)
        };
        let feasible_box = BoundingBox::from_positions(user_box.positions().filter(can_be_object));
        Self { level, user_box, feasible_box }
    }

    /// Returns the bounding box of the object pixels within the user's box.
    fn find_object_box(&self, labels: &[u32]) -> Option<BoundingBox> {
        let grid = self.level.grid();
        let is_object = |&position: &[usize; 3]| labels[grid.ravel_index(position)] == OBJECT_LABEL;
        BoundingBox::from_positions(self.user_box.positions().filter(is_object))
    }

    /// Returns whether the object spans less than half of its box along some axis.
    ///
    /// An axis along which the box fills the image is ignored: it does not indicate the object's
    /// size.
    pub(super) fn has_collapsed(&self, labels: &[u32]) -> bool {
        let Some(feasible_box) = &self.feasible_box else { return false };
        let Some(object_box) = self.find_object_box(labels) else { return true };
        (0..3).any(|axis| {
            let is_informative = self.user_box.dims()[axis] < self.level.grid().dims()[axis];
            is_informative && 2 * object_box.dims()[axis] < feasible_box.dims()[axis]
        })
    }

    /// Increases `background_costs` until `solve` returns labels that reach every side, or for
    /// [`MAX_FORCE_INCREMENTS`] increments, and returns the last labels.
    pub(super) fn inflate_object(
        &self,
        background_costs: &mut [f32],
        mut solve: impl FnMut(&[f32]) -> Result<Vec<u32>>,
    ) -> Result<Vec<u32>> {
        let mut labels = solve(background_costs)?;
        let Some(feasible_box) = &self.feasible_box else { return Ok(labels) };
        let mut forces = SideForces::default();
        for _ in 0..MAX_FORCE_INCREMENTS {
            let object_box = self.find_object_box(&labels);
            let mut increments = SideForces::default();
            for (axis, range) in feasible_box.0.iter().enumerate() {
                let gaps = object_box.as_ref().map_or([usize::MAX; 2], |object_box| {
                    let object_range = &object_box.0[axis];
                    [object_range.start - range.start, range.end - object_range.end]
                });
                let max_gap = MAX_GAP_FRACTION * range.len() as f32;
                for side in (0..2).filter(|&side| gaps[side] as f32 > max_gap) {
                    let growth = forces[axis][side] * (FORCE_GROWTH_FACTOR - 1.0);
                    increments[axis][side] = growth.max(MIN_FORCE_INCREMENT);
                    forces[axis][side] += increments[axis][side];
                }
            }
            if increments == SideForces::default() {
                break;
            }
            for position in feasible_box.positions() {
                let pixel = self.level.grid().ravel_index(position);
                background_costs[pixel] += interpolate_force(feasible_box, position, increments);
            }
            labels = solve(background_costs)?;
        }
        Ok(labels)
    }
}

/// Returns the balloon force at `position`. The force of each side increases linearly toward it,
/// and the total decays to 0 outside the ellipse that is inscribed in `region`.
fn interpolate_force(region: &BoundingBox, position: [usize; 3], side_forces: SideForces) -> f32 {
    let mut force = 0.0;
    let mut squared_radius = 0.0;
    for ((range, i), [low_force, high_force]) in region.0.iter().zip(position).zip(side_forces) {
        let fraction = ((i - range.start) as f32 + 0.5) / range.len() as f32;
        force += low_force * (1.0 - fraction) + high_force * fraction;
        squared_radius += (2.0 * fraction - 1.0) * (2.0 * fraction - 1.0);
    }
    force * (3.0 * (1.1 - squared_radius)).clamp(0.0, 1.0)
}
