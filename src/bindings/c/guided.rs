//! The interactive graph cut methods.

use std::ops::Range;
use std::sync::Mutex;

use bytemuck::Contiguous;

use super::array::Array;
use super::checked_array::{ArrayContent, CheckedArray};
use super::image::{CheckedImage, Image};
use super::pointers::{
    OutParameter, borrow_pointer, borrow_slice, create_handle, free_handle, parse_enum,
    read_nullable, try_lock_handle,
};
use super::runner::Runner;
use super::status::{Status, catch_errors};
use crate::Result;
use crate::methods::{self, GrabCutHints, Marks};

/// The options of `partita_graph_cut`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct GraphCutOptions {
    /// The weight of the boundary term, as a multiple of the default.
    pub smoothness: f32,
    /// Whether each connected component must contain a seed of its id. The id with the most pixels
    /// on the image border is exempt.
    pub connected: i32,
    /// Whether to minimize only the boundary term, at full resolution. The other options then have
    /// no effect.
    pub edges_only: i32,
}

/// Returns the default options of `partita_graph_cut`.
#[unsafe(no_mangle)]
pub extern "C" fn partita_graph_cut_defaults() -> GraphCutOptions {
    let methods::GraphCutOptions { smoothness, connected, edges_only } =
        methods::GraphCutOptions::default();
    GraphCutOptions { smoothness, connected: connected.into(), edges_only: edges_only.into() }
}

impl GraphCutOptions {
    /// Converts `options`, or the defaults if it is null, to the Rust options.
    unsafe fn convert_pointer(options: *const Self) -> Result<methods::GraphCutOptions> {
        let Self { smoothness, connected, edges_only } =
            read_nullable("options", options)?.unwrap_or(partita_graph_cut_defaults());
        Ok(methods::GraphCutOptions {
            smoothness,
            connected: connected != 0,
            edges_only: edges_only != 0,
        })
    }
}

/// When to apply the tightness prior, which requires an object to come near every side of its box.
#[repr(u32)]
#[derive(Debug, Clone, Copy, Contiguous)]
#[allow(dead_code, reason = "some variants are constructed only in C")]
pub enum Tight {
    /// The prior is never applied.
    Never = 0,
    /// The prior is always applied.
    Always = 1,
    /// The prior is applied only if the object would otherwise collapse.
    Auto = 2,
}

/// The values of a GrabCut trimap.
#[repr(u32)]
#[expect(dead_code, reason = "the variants are used only in C")]
pub enum Mark {
    /// The cut determines the label.
    Unknown = 0,
    /// A hard object constraint.
    Object = 1,
    /// A hard background constraint.
    Background = 2,
}

/// The options of `partita_grabcut`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct GrabCutOptions {
    /// The weight of the boundary term, as a multiple of the default.
    pub smoothness: f32,
    /// A `PartitaTight`.
    pub tight: u32,
    /// The maximum number of iterations of model fitting and cutting.
    pub max_iter: usize,
}

/// Returns the default options of `partita_grabcut`.
#[unsafe(no_mangle)]
pub extern "C" fn partita_grabcut_defaults() -> GrabCutOptions {
    let methods::GrabCutOptions { smoothness, tight, max_iter } =
        methods::GrabCutOptions::default();
    let tight = match tight {
        Some(false) => Tight::Never,
        Some(true) => Tight::Always,
        None => Tight::Auto,
    };
    GrabCutOptions { smoothness, tight: tight as u32, max_iter }
}

impl GrabCutOptions {
    /// Converts `options`, or the defaults if it is null, to the Rust options.
    unsafe fn convert_pointer(options: *const Self) -> Result<methods::GrabCutOptions> {
        let Self { smoothness, tight, max_iter } =
            read_nullable("options", options)?.unwrap_or(partita_grabcut_defaults());
        let tight = match parse_enum("tight", tight)? {
            Tight::Never => Some(false),
            Tight::Always => Some(true),
            Tight::Auto => None,
        };
        Ok(methods::GrabCutOptions { smoothness, tight, max_iter })
    }
}

/// A half-open bounding box, along the axes of the image's `shape`. It is clipped to the image.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    /// The inclusive start along each axis.
    pub start: [isize; 3],
    /// The exclusive end along each axis.
    pub stop: [isize; 3],
}

impl Bounds {
    /// Converts `bounds` to `ndim` non-negative ranges, or to `None` if it is null.
    unsafe fn convert_pointer(
        bounds: *const Self,
        ndim: usize,
    ) -> Result<Option<Vec<Range<usize>>>> {
        let Some(Self { start, stop }) = read_nullable("bounds", bounds)? else { return Ok(None) };
        let to_range = |axis: usize| start[axis].max(0) as usize..stop[axis].max(0) as usize;
        Ok(Some((0..ndim).map(to_range).collect()))
    }
}

/// Segments an image by graph cuts, assigning each valid pixel one of the ids in `seeds`, where 0
/// means no seed. Nodata pixels get 0. `seeds` and `labels` have the image's shape and integer
/// types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_graph_cut(
    image: *const Image,
    seeds: *const Array,
    options: *const GraphCutOptions,
    runner: *const Runner,
    labels: *const Array,
) -> Status {
    catch_errors(|| {
        let image = CheckedImage::from_pointer(image)?;
        let options = GraphCutOptions::convert_pointer(options)?;
        let shape = image.shape();
        let seeds = CheckedArray::new_plane("seeds", seeds, shape, ArrayContent::Labels)?;
        let labels = CheckedArray::new_plane("labels", labels, shape, ArrayContent::Labels)?;
        Runner::from_pointer(runner)?.run_job(|control| {
            let seeds = seeds.read_labels()?;
            let ids =
                image.with_view(|view| methods::graph_cut(view, &seeds, &options, control))?;
            labels.write_labels(&ids)
        })
    })
}

/// Extracts an object with GrabCut (Rother et al.), and sets `mask` to 1 on it and 0 elsewhere. One
/// of `bounds` and `trimap` may be NULL. `trimap` has an integer type, and a `PartitaMark` for each
/// pixel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_grabcut(
    image: *const Image,
    bounds: *const Bounds,
    trimap: *const Array,
    options: *const GrabCutOptions,
    runner: *const Runner,
    mask: *const Array,
) -> Status {
    catch_errors(|| {
        let image = CheckedImage::from_pointer(image)?;
        let options = GrabCutOptions::convert_pointer(options)?;
        let shape = image.shape();
        let bounds = Bounds::convert_pointer(bounds, shape.len())?;
        let trimap = if trimap.is_null() {
            None
        } else {
            Some(CheckedArray::new_plane("trimap", trimap, shape, ArrayContent::Labels)?)
        };
        let mask = CheckedArray::new_plane("mask", mask, shape, ArrayContent::Mask)?;
        Runner::from_pointer(runner)?.run_job(|control| {
            let trimap = trimap.as_ref().map(CheckedArray::read_labels).transpose()?;
            let hints = GrabCutHints { bounds: bounds.as_deref(), trimap: trimap.as_deref() };
            let is_object =
                image.with_view(|view| methods::grabcut(view, hints, &options, control))?;
            mask.write_mask(&is_object);
            Ok(())
        })
    })
}

/// Estimates an alpha matte within `width` pixels, from 1 to 100, of the boundary of `mask`.
/// `alpha` holds floats or doubles, and receives opacities from 0 to 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_matte(
    image: *const Image,
    mask: *const Array,
    width: f32,
    runner: *const Runner,
    alpha: *const Array,
) -> Status {
    catch_errors(|| {
        let image = CheckedImage::from_pointer(image)?;
        let mask = CheckedArray::new_plane("mask", mask, image.shape(), ArrayContent::Mask)?;
        let alpha = CheckedArray::new_plane("alpha", alpha, image.shape(), ArrayContent::Floats)?;
        Runner::from_pointer(runner)?.run_job(|control| {
            let mask = mask.read_mask()?;
            let matte = image.with_view(|view| methods::matte(view, &mask, width, control))?;
            alpha.write_floats(&matte.alpha);
            Ok(())
        })
    })
}

/// A copy of an image with an editable seed map. Its cuts are faster than `partita_graph_cut` and
/// `partita_grabcut`, and give the same results. It allows one call at a time.
pub struct Canvas {
    image: methods::Canvas,
    seed_map: Mutex<Marks>,
}

impl Canvas {
    fn shape(&self) -> &[usize] {
        self.image.grid().shape()
    }
}

/// Creates a canvas with no seeds. Free it with `partita_canvas_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_canvas_new(
    image: *const Image,
    runner: *const Runner,
    canvas: *mut *mut Canvas,
) -> Status {
    catch_errors(|| {
        create_handle("canvas", canvas, || {
            let image = CheckedImage::from_pointer(image)?;
            Runner::from_pointer(runner)?.run_job(|control| {
                let image = image.with_view(|view| methods::Canvas::new(view, control))?;
                let seed_map = Mutex::new(Marks::new(image.grid())?);
                Ok(Canvas { image, seed_map })
            })
        })
    })
}

/// Draws a polyline of `seed_id` through `point_count` points. Each is a row and a column, or in a
/// volume a slice, a row and a column. The brush is a disk of `radius` pixels within a slice. A
/// `seed_id` of 0 erases.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_canvas_add_stroke(
    canvas: *mut Canvas,
    points: *const f64,
    point_count: usize,
    radius: f64,
    seed_id: i32,
    runner: *const Runner,
) -> Status {
    catch_errors(|| {
        let canvas = borrow_pointer("canvas", canvas)?;
        let coordinate_count = point_count.saturating_mul(canvas.shape().len());
        let points = borrow_slice("points", points, coordinate_count)?;
        let seed_map = &mut *try_lock_handle("canvas", &canvas.seed_map)?;
        Runner::from_pointer(runner)?
            .run_job(|control| seed_map.add_stroke(points, radius, seed_id as u32, control))
    })
}

/// Copies the nonzero elements of `marks`, an integer array of the image's shape, into the seed
/// map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_canvas_add_marks(
    canvas: *mut Canvas,
    marks: *const Array,
    runner: *const Runner,
) -> Status {
    catch_errors(|| {
        let canvas = borrow_pointer("canvas", canvas)?;
        let marks = CheckedArray::new_plane("marks", marks, canvas.shape(), ArrayContent::Labels)?;
        let seed_map = &mut *try_lock_handle("canvas", &canvas.seed_map)?;
        Runner::from_pointer(runner)?.run_job(|_| seed_map.overlay(&marks.read_labels()?))
    })
}

/// Reverts the last edit. `undone`, unless NULL, receives 1 if there was an edit, and otherwise 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_canvas_undo(canvas: *mut Canvas, undone: *mut i32) -> Status {
    catch_errors(|| {
        let canvas = borrow_pointer("canvas", canvas)?;
        let undone = OutParameter::new_nullable("undone", undone)?;
        let had_edit = try_lock_handle("canvas", &canvas.seed_map)?.undo();
        undone.write(had_edit.into());
        Ok(())
    })
}

/// Copies the seed map to `marks`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_canvas_marks(
    canvas: *mut Canvas,
    runner: *const Runner,
    marks: *const Array,
) -> Status {
    catch_errors(|| {
        let canvas = borrow_pointer("canvas", canvas)?;
        let marks = CheckedArray::new_plane("marks", marks, canvas.shape(), ArrayContent::Labels)?;
        let seed_map = &*try_lock_handle("canvas", &canvas.seed_map)?;
        Runner::from_pointer(runner)?.run_job(|_| marks.write_labels(seed_map.ids()))
    })
}

/// Runs `partita_graph_cut` with the seed map of the canvas as `seeds`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_canvas_graph_cut(
    canvas: *mut Canvas,
    options: *const GraphCutOptions,
    runner: *const Runner,
    labels: *const Array,
) -> Status {
    catch_errors(|| {
        let canvas = borrow_pointer("canvas", canvas)?;
        let options = GraphCutOptions::convert_pointer(options)?;
        let labels =
            CheckedArray::new_plane("labels", labels, canvas.shape(), ArrayContent::Labels)?;
        let seed_map = &*try_lock_handle("canvas", &canvas.seed_map)?;
        Runner::from_pointer(runner)?.run_job(|control| {
            labels.write_labels(&canvas.image.graph_cut(seed_map.ids(), &options, control)?)
        })
    })
}

/// Runs `partita_grabcut` with the seed map of the canvas as `trimap`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_canvas_grabcut(
    canvas: *mut Canvas,
    bounds: *const Bounds,
    options: *const GrabCutOptions,
    runner: *const Runner,
    mask: *const Array,
) -> Status {
    catch_errors(|| {
        let canvas = borrow_pointer("canvas", canvas)?;
        let options = GrabCutOptions::convert_pointer(options)?;
        let bounds = Bounds::convert_pointer(bounds, canvas.shape().len())?;
        let mask = CheckedArray::new_plane("mask", mask, canvas.shape(), ArrayContent::Mask)?;
        let seed_map = try_lock_handle("canvas", &canvas.seed_map)?;
        let hints = GrabCutHints { bounds: bounds.as_deref(), trimap: Some(seed_map.ids()) };
        Runner::from_pointer(runner)?.run_job(|control| {
            mask.write_mask(&canvas.image.grabcut(hints, &options, control)?);
            Ok(())
        })
    })
}

/// Frees a canvas. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_canvas_free(canvas: *mut Canvas) {
    free_handle(canvas);
}
