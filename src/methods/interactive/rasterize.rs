//! Rasterization of a polyline with a circular brush.

use std::array;

use crate::error::require;
use crate::grid::BoundingBox;
use crate::{Control, Error, Grid, Result};

/// Half a pixel diagonal: the smallest radius that leaves no gap in a line.
const MIN_RADIUS: f64 = 0.71;
/// Longer segments are subdivided, so that the work is proportional to their length in pixels.
const MAX_SEGMENT_LENGTH: f64 = 64.0;
/// The exclusive upper limit on the radius and on the magnitude of a coordinate.
const COORDINATE_LIMIT: f64 = (1u32 << 31) as f64;

/// Calls `visit` with the index of each pixel within `radius` of the polyline through `points`.
/// A pixel may be visited more than once.
pub(crate) fn rasterize_polyline(
    grid: &Grid,
    points: &[f64],
    radius: f64,
    control: Control,
    mut visit: impl FnMut(usize) -> Result<()>,
) -> Result<()> {
    let ndim = grid.ndim();
    validate_points(points, ndim)?;
    let is_valid_radius = (0.0..COORDINATE_LIMIT).contains(&radius);
    require(is_valid_radius, "radius", radius, "at least 0 and less than 2^31")?;
    let radii = [MIN_RADIUS, radius.max(MIN_RADIUS), radius.max(MIN_RADIUS)];
    let max_length = MAX_SEGMENT_LENGTH.max(radius);
    let get_vertex = |index: usize| {
        let mut vertex = [0.0; 3];
        vertex[3 - ndim..].copy_from_slice(&points[index * ndim..][..ndim]);
        vertex
    };
    let vertex_count = points.len() / ndim;
    let mut segment_stack = Vec::new();
    for index in 0..vertex_count {
        segment_stack.push([get_vertex(index.saturating_sub(1)), get_vertex(index)]);
        while let Some([start, end]) = segment_stack.pop() {
            control.report_progress(index, vertex_count)?;
            let segment_box = compute_segment_box(start, end, radii, grid);
            if segment_box.pixel_count() == 0 {
                continue;
            }
            if (0..3).any(|axis| (end[axis] - start[axis]).abs() > max_length) {
                let midpoint = array::from_fn(|axis| (start[axis] + end[axis]) / 2.0);
                segment_stack.extend([[start, midpoint], [midpoint, end]]);
                continue;
            }
            // In units of `radii`, the brush is a unit ball.
            let direction = array::from_fn(|axis| (end[axis] - start[axis]) / radii[axis]);
            let squared_length = dot(direction, direction).max(f64::MIN_POSITIVE);
            for position in segment_box.positions() {
                let offset =
                    array::from_fn(|axis| (position[axis] as f64 - start[axis]) / radii[axis]);
                let projection = (dot(offset, direction) / squared_length).clamp(0.0, 1.0);
                let residual = array::from_fn(|axis| offset[axis] - projection * direction[axis]);
                if dot(residual, residual) <= 1.0 {
                    visit(grid.ravel_index(position))?;
                }
            }
        }
    }
    Ok(())
}

fn validate_points(points: &[f64], ndim: usize) -> Result<()> {
    require(
        !points.is_empty() && points.len().is_multiple_of(ndim),
        "points",
        format_args!("{} coordinates", points.len()),
        format_args!("one or more positions of {ndim} coordinates each"),
    )?;
    let is_in_range = |coordinate: &f64| coordinate.abs() < COORDINATE_LIMIT;
    if let Some(index) = points.iter().position(|coordinate| !is_in_range(coordinate)) {
        let actual = format_args!("{:?} at index {}", points[index], index / ndim);
        return Err(Error::invalid_argument(
            "points",
            actual,
            "finite and less than 2^31 in magnitude",
        ));
    }
    Ok(())
}

/// Returns the bounding box of a segment, dilated by `radii` and clipped to `grid`.
fn compute_segment_box(
    start: [f64; 3],
    end: [f64; 3],
    radii: [f64; 3],
    grid: &Grid,
) -> BoundingBox {
    BoundingBox(array::from_fn(|axis| {
        let first = (start[axis].min(end[axis]) - radii[axis]).ceil() as usize;
        let stop = ((start[axis].max(end[axis]) + radii[axis]).floor() + 1.0) as usize;
        let stop = stop.min(grid.dims()[axis]);
        first.min(stop)..stop
    }))
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}
