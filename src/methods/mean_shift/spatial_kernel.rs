//! The spatial factor of the mean shift kernel, and the limit on its window size.

use crate::cluster::Kernel;
use crate::error::require;
use crate::{Grid, Result};

/// The spatial radius of a Gaussian window, in standard deviations.
const GAUSSIAN_RADIUS_IN_SIGMAS: f32 = 3.0;

/// In approximate mode, a window with at least twice this many rows is subsampled to about this
/// many rows.
const TARGET_ROW_COUNT: f32 = 32.0;

/// The limit on the window size times the pixel count, to which the run time is proportional.
const MAX_PIXEL_PAIRS: f64 = (1u64 << 33) as f64;

/// Windows with up to this many pixels are accepted for any image size.
const ALWAYS_ALLOWED_WINDOW_PIXELS_2D: f64 = (1 << 14) as f64;
const ALWAYS_ALLOWED_WINDOW_PIXELS_3D: f64 = (1 << 17) as f64;

/// The profile and the support of the spatial kernel.
#[derive(Debug, Clone, Copy)]
pub(super) struct SpatialKernel {
    pub profile: Kernel,
    pub inverse_squared_bandwidth: f32,
    pub squared_radius: f32,
    /// The radius along each axis, in pixels of that axis.
    pub axis_radii: [f32; 3],
    /// A window reads only rows at a multiple of this distance from the trajectory's start row.
    pub row_step: usize,
}

impl SpatialKernel {
    /// # Errors
    /// If the window is so large that filtering the image would take hours.
    pub(super) fn new(grid: &Grid, profile: Kernel, bandwidth: f32, exact: bool) -> Result<Self> {
        // Outside these bounds, a window always contains one pixel or the full image.
        let clamped_bandwidth = bandwidth.clamp(1e-3, 1e15);
        let radius_in_bandwidths =
            if profile == Kernel::Gaussian { GAUSSIAN_RADIUS_IN_SIGMAS } else { 1.0 };
        let radius = clamped_bandwidth * radius_in_bandwidths;
        let axis_radii =
            [0, 1, 2].map(|axis| (radius / grid.spacing()[axis]).min(grid.dims()[axis] as f32));
        validate_window_size(grid, axis_radii, bandwidth)?;
        let row_count = (2.0 * axis_radii[1]).min(grid.dims()[1] as f32);
        let row_step = if exact { 1 } else { ((row_count / TARGET_ROW_COUNT) as usize).max(1) };
        Ok(Self {
            profile,
            inverse_squared_bandwidth: clamped_bandwidth.powi(-2),
            squared_radius: radius * radius,
            axis_radii,
            row_step,
        })
    }
}

fn validate_window_size(grid: &Grid, axis_radii: [f32; 3], bandwidth: f32) -> Result<()> {
    let dims = grid.dims();
    let window_shape = [0, 1, 2].map(|axis| (2.0 * axis_radii[axis]).clamp(1.0, dims[axis] as f32));
    let window_pixels: f64 = window_shape.into_iter().map(f64::from).product();
    let always_allowed =
        if dims[0] > 1 { ALWAYS_ALLOWED_WINDOW_PIXELS_3D } else { ALWAYS_ALLOWED_WINDOW_PIXELS_2D };
    let max_pixels = (MAX_PIXEL_PAIRS / grid.pixels() as f64).max(always_allowed);
    require(
        window_pixels <= max_pixels,
        "spatial_bandwidth",
        format_args!("{bandwidth} (a window of {window_pixels:.0} pixels)"),
        format_args!(
            "small enough for a window of {max_pixels:.0} pixels (lower it, or downsample the image)"
        ),
    )
}
