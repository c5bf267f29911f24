//! The live-wire, or intelligent scissors.

use std::sync::Mutex;

use bytemuck::Contiguous;

use super::array::Array;
use super::checked_array::{ArrayContent, CheckedArray};
use super::image::{CheckedImage, Image};
use super::pointers::{
    OutParameter, borrow_pointer, create_handle, free_handle, parse_enum, read_nullable,
    try_lock_handle,
};
use super::runner::Runner;
use super::status::{ApiResult, Status, catch_errors};
use crate::methods::{self, Tracing};
use crate::{Error, Result};

/// The cost function of a live-wire: the cost per unit length of a link between adjacent pixels.
#[repr(u32)]
#[derive(Debug, Clone, Copy, Contiguous)]
pub enum WireCost {
    /// Mortensen and Barrett's zero-crossing, gradient magnitude and gradient direction terms.
    Scissors = 0,
    /// The maximum derivative perpendicular to any link, minus that perpendicular to this link.
    Filter = 1,
    /// The mean of the link's two pixels. The image is one band of costs from 0 to 1e12.
    Given = 2,
}

/// The options of `partita_live_wire_new`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct LiveWireOptions {
    /// A `PartitaWireCost`.
    pub cost: u32,
    /// The standard deviation of the Gaussian filter, from 0 to 32 pixels, or -1 for the default of
    /// the cost function.
    pub sigma: f32,
    /// The cursor snap radius in pixels. Each point moves to the strongest edge within it.
    pub snap: f32,
    /// Whether `PARTITA_WIRE_COST_SCISSORS` is trained on the most recent pixels at each anchor.
    pub training: i32,
    /// Path cooling: a prefix of the live path that is unchanged for this many cursor moves is
    /// anchored. 0 disables it.
    pub cooling: usize,
}

const AUTOMATIC_SIGMA: f32 = -1.0;

/// Returns the default options of `partita_live_wire_new`.
#[unsafe(no_mangle)]
pub extern "C" fn partita_live_wire_defaults() -> LiveWireOptions {
    let methods::LiveWireOptions { cost, sigma, snap, cooling, training } =
        methods::LiveWireOptions::default();
    let cost = match cost {
        methods::WireCost::Scissors => WireCost::Scissors,
        methods::WireCost::Filter => WireCost::Filter,
        methods::WireCost::Given => WireCost::Given,
    };
    let sigma = sigma.unwrap_or(AUTOMATIC_SIGMA);
    LiveWireOptions { cost: cost as u32, sigma, snap, training: training.into(), cooling }
}

impl LiveWireOptions {
    /// Converts `options`, or the defaults if it is null, to the Rust options.
    unsafe fn convert_pointer(options: *const Self) -> Result<methods::LiveWireOptions> {
        let Self { cost, sigma, snap, training, cooling } =
            read_nullable("options", options)?.unwrap_or(partita_live_wire_defaults());
        let cost = match parse_enum("cost", cost)? {
            WireCost::Scissors => methods::WireCost::Scissors,
            WireCost::Filter => methods::WireCost::Filter,
            WireCost::Given => methods::WireCost::Given,
        };
        let sigma = (sigma != AUTOMATIC_SIGMA).then_some(sigma);
        Ok(methods::LiveWireOptions { cost, sigma, snap, cooling, training: training != 0 })
    }
}

/// The coordinates of a pixel in a 2-D image.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Point {
    /// The row index, from 0 at the top.
    pub row: i32,
    /// The column index, from 0 at the left.
    pub column: i32,
}

impl Point {
    fn from_pixel([row, column]: [usize; 2]) -> Self {
        Self { row: row as i32, column: column as i32 }
    }

    fn to_pixel(self) -> Result<[usize; 2]> {
        let Self { row, column } = self;
        match [row, column].map(usize::try_from) {
            [Ok(row), Ok(column)] => Ok([row, column]),
            _ => Err(Error::invalid_argument(
                "point",
                format!("({row}, {column})"),
                "inside the image",
            )),
        }
    }
}

/// A sequence of points that a live-wire owns. It is valid until that live-wire returns another
/// path or is freed.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Path {
    /// The points, in order along the contour.
    pub points: *const Point,
    /// The number of points.
    pub count: usize,
}

/// An interactive contour that follows image edges between the anchors that the user selects. It
/// owns a copy of a 2-D image, and allows one call at a time.
pub struct LiveWire(Mutex<LiveWireState>);

struct LiveWireState {
    wire: methods::LiveWire,
    /// The storage of the last [`Path`] that was returned.
    path_buffer: Vec<Point>,
}

impl LiveWire {
    /// Locks `handle`, and calls `job` with its live-wire.
    unsafe fn with_locked(
        handle: *mut Self,
        job: impl FnOnce(&mut methods::LiveWire) -> ApiResult,
    ) -> Status {
        catch_errors(|| {
            let Self(state) = borrow_pointer("wire", handle)?;
            job(&mut try_lock_handle("wire", state)?.wire)
        })
    }

    /// Locks `handle`, stores the result of `compute_pixels` in it, and points `path` at that.
    unsafe fn output_path(
        handle: *mut Self,
        path: *mut Path,
        compute_pixels: impl FnOnce(&mut methods::LiveWire) -> ApiResult<Vec<[usize; 2]>>,
    ) -> Status {
        catch_errors(|| {
            let path = OutParameter::new("path", path)?;
            let Self(state) = borrow_pointer("wire", handle)?;
            let LiveWireState { wire, path_buffer } = &mut *try_lock_handle("wire", state)?;
            *path_buffer = compute_pixels(wire)?.into_iter().map(Point::from_pixel).collect();
            path.write(Path { points: path_buffer.as_ptr(), count: path_buffer.len() });
            Ok(())
        })
    }
}

/// Creates a live-wire with no anchor. Free it with `partita_live_wire_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_live_wire_new(
    image: *const Image,
    options: *const LiveWireOptions,
    runner: *const Runner,
    wire: *mut *mut LiveWire,
) -> Status {
    catch_errors(|| {
        create_handle("wire", wire, || {
            let image = CheckedImage::from_pointer(image)?;
            let options = LiveWireOptions::convert_pointer(options)?;
            let wire = Runner::from_pointer(runner)?.run_job(|control| {
                image.with_view(|view| methods::LiveWire::new(view, &options, control))
            })?;
            Ok(LiveWire(Mutex::new(LiveWireState { wire, path_buffer: Vec::new() })))
        })
    })
}

/// Handles a click: commits the shortest path to `point`, and sets an anchor there. `snapped`,
/// unless NULL, receives the point after snapping.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_live_wire_anchor(
    wire: *mut LiveWire,
    point: Point,
    runner: *const Runner,
    snapped: *mut Point,
) -> Status {
    LiveWire::with_locked(wire, |wire| {
        let snapped = OutParameter::new_nullable("snapped", snapped)?;
        let runner = Runner::from_pointer(runner)?;
        let anchor = runner.run_job(|control| wire.anchor(point.to_pixel()?, control))?;
        snapped.write(Point::from_pixel(anchor));
        Ok(())
    })
}

/// Handles a cursor move: sets `path` to the shortest path from the last anchor to `point`,
/// including both endpoints.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_live_wire_path_to(
    wire: *mut LiveWire,
    point: Point,
    runner: *const Runner,
    path: *mut Path,
) -> Status {
    LiveWire::output_path(wire, path, |wire| {
        Runner::from_pointer(runner)?.run_job(|control| wire.path_to(point.to_pixel()?, control))
    })
}

/// Sets `path` to the committed contour.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_live_wire_outline(wire: *mut LiveWire, path: *mut Path) -> Status {
    LiveWire::output_path(wire, path, |wire| Ok(wire.tracing().outline.clone()))
}

/// Sets `path` to the anchors, including those that path cooling has set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_live_wire_anchors(wire: *mut LiveWire, path: *mut Path) -> Status {
    LiveWire::output_path(wire, path, |wire| {
        let Tracing { outline, anchors, .. } = wire.tracing();
        Ok(anchors.iter().map(|&index| outline[index]).collect())
    })
}

/// Commits the shortest path to the first anchor, and sets `path` to the polygon without repeating
/// its first vertex.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_live_wire_close(
    wire: *mut LiveWire,
    runner: *const Runner,
    path: *mut Path,
) -> Status {
    LiveWire::output_path(wire, path, |wire| {
        Runner::from_pointer(runner)?.run_job(|control| Ok(wire.close(control)?.to_vec()))
    })
}

/// Sets `mask` to 1 at the valid pixels on and inside the contour that `partita_live_wire_close`
/// would produce, and to 0 elsewhere. The contour stays open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_live_wire_mask(
    wire: *mut LiveWire,
    runner: *const Runner,
    mask: *const Array,
) -> Status {
    LiveWire::with_locked(wire, |wire| {
        let mask = CheckedArray::new_plane("mask", mask, wire.grid().shape(), ArrayContent::Mask)?;
        Runner::from_pointer(runner)?.run_job(|control| {
            mask.write_mask(&wire.mask(control)?);
            Ok(())
        })
    })
}

/// Removes the last anchor and the path to it. `undone`, unless NULL, receives 1 if there was an
/// anchor, and otherwise 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_live_wire_undo(wire: *mut LiveWire, undone: *mut i32) -> Status {
    LiveWire::with_locked(wire, |wire| {
        let undone = OutParameter::new_nullable("undone", undone)?;
        let had_anchor = wire.undo();
        undone.write(had_anchor.into());
        Ok(())
    })
}

/// Starts a new contour on the same image.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_live_wire_reset(wire: *mut LiveWire) -> Status {
    LiveWire::with_locked(wire, |wire| Ok(wire.restore(Tracing::default())?))
}

/// Frees a live-wire. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_live_wire_free(wire: *mut LiveWire) {
    free_handle(wire);
}
