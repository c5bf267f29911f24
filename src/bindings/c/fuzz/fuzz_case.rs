//! A random image, and random sequences of C calls on it.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::fuzz_input::FuzzInput;
use super::strided_buffer::StridedBuffer;
use crate::bindings::c::array::{Array, Type};
use crate::bindings::c::guided::*;
use crate::bindings::c::hierarchy::*;
use crate::bindings::c::image::{Image, partita_image};
use crate::bindings::c::live_wire::*;
use crate::bindings::c::options::*;
use crate::bindings::c::partitions::*;
use crate::bindings::c::runner::Runner;
use crate::bindings::c::status::{Status, take_last_error};

const INTEGER_TYPES: &[Type] = &[Type::I32, Type::U8, Type::U16, Type::I16];
const FLOAT_TYPES: &[Type] = &[Type::F32, Type::F64];
const ALL_TYPES: &[Type] = &[Type::U8, Type::U16, Type::I16, Type::I32, Type::F32, Type::F64];

/// A call on a few hundred pixels is considered hung after this many progress callbacks.
const MAX_POLL_COUNT: usize = 4000;

unsafe extern "C" fn cancel_on_timeout(_: f32, context: *mut c_void) -> i32 {
    let poll_count = &mut *context.cast::<usize>();
    *poll_count += 1;
    (*poll_count > MAX_POLL_COUNT).into()
}

pub(super) struct FuzzCase {
    /// The choices that may affect results.
    input: FuzzInput,
    /// The choices that must not affect results: memory layouts and thread counts.
    layout_input: FuzzInput,
    shape: Vec<usize>,
    image: Image,
    /// The memory that `image` points to.
    _image_buffers: [StridedBuffer; 2],
    /// The status and the output of each call.
    pub results: Vec<(Status, Vec<f64>)>,
}

impl FuzzCase {
    pub(super) fn new(mut input: FuzzInput, mut layout_input: FuzzInput) -> Self {
        let shape = draw_shape(&mut input);
        let samples = draw_samples(&mut input, &mut layout_input, &shape);
        let mask_type = input.draw_from(ALL_TYPES);
        let nodata_threshold = input.draw_from(&[0.0, 0.0, 0.0, 30.0, 150.0, 256.0]);
        let mask = StridedBuffer::new(&mut layout_input, mask_type, &shape, 1)
            .with_values(|pixel| (hash_to_byte(pixel) >= nodata_threshold).into());
        let mut image = partita_image(samples.array);
        if nodata_threshold > 0.0 {
            image.mask = mask.array;
        }
        if input.draw_index(3) == 2 {
            image.spacing = [(); 3].map(|()| input.draw_f64(&[1.0, 0.3, 4.0, 100.0]));
        }
        if input.draw_index(4) == 3 {
            image.data_range = [-input.draw_f64(&[0.0]), input.draw_f64(&[255.0, 1.0, 1e-30])];
        }
        image.rescale = input.draw_with_edge_cases(&[1], &[0]);
        image.color = input.draw_with_edge_cases(&[1], &[0]);
        log_value(&image);
        let _image_buffers = [samples, mask];
        Self { input, layout_input, shape, image, _image_buffers, results: Vec::new() }
    }

    /// Runs `call`, checks and records its status, and returns whether it succeeded.
    fn check_call(&mut self, call: impl FnOnce(&Image, &Runner) -> Status) -> bool {
        let mut poll_count = 0usize;
        let runner = Runner {
            threads: self.layout_input.draw_from(&[1, 0, usize::MAX]),
            progress: Some(cancel_on_timeout),
            context: (&raw mut poll_count).cast(),
        };
        let status = call(&self.image, &runner);
        let message = take_last_error();
        assert!(!matches!(status, Status::InternalError | Status::Cancelled), "{message}");
        assert_ne!(status, Status::OutOfMemory, "{message}");
        assert_eq!(message.is_empty(), status == Status::Ok);
        self.results.push((status, Vec::new()));
        status == Status::Ok
    }

    /// Runs `call` with an output array of `shape`, and returns its values on success. Checks that
    /// no padding is written, and that a failed call writes nothing.
    fn check_array_call(
        &mut self,
        sample_types: &[Type],
        shape: &[usize],
        call: impl FnOnce(&Image, &Runner, &Array) -> Status,
    ) -> Option<Vec<f64>> {
        let sample_type = self.input.draw_from(sample_types);
        let output = StridedBuffer::new(&mut self.layout_input, sample_type, shape, 1);
        let succeeded = self.check_call(|image, runner| call(image, runner, &output.array));
        assert!(output.is_unmodified(succeeded));
        let (_, recorded_values) = self.results.last_mut()?;
        *recorded_values = output.read_values();
        succeeded.then(|| output.read_values())
    }

    /// Runs [`Self::check_array_call`] with the image's shape.
    fn check_plane_call(
        &mut self,
        sample_types: &[Type],
        call: impl FnOnce(&Image, &Runner, &Array) -> Status,
    ) -> Option<Vec<f64>> {
        self.check_array_call(sample_types, &self.shape.clone(), call)
    }

    /// Runs `call`, and checks that its labels are numbered in raster order up to its count.
    fn check_labels_call(
        &mut self,
        call: impl FnOnce(&Image, &Runner, &Array, *mut usize) -> Status,
    ) {
        let mut region_count = 0;
        let labels = self.check_plane_call(INTEGER_TYPES, |image, runner, labels| {
            call(image, runner, labels, &mut region_count)
        });
        let Some(labels) = labels else { return };
        let mut max_label = 0.0;
        for &label in &labels {
            assert!(label <= max_label + 1.0, "{labels:?}");
            max_label = label.max(max_label);
        }
        assert_eq!(max_label, region_count as f64, "{labels:?}");
    }

    fn draw_boundary_options(&mut self) -> BoundaryOptions {
        log_value(BoundaryOptions {
            // The network is slow in an unoptimized build, so the untrained detector is typical.
            detector: self.input.draw_with_edge_cases(&[Detector::Untrained as u32], &[0, 1, 1, 3]),
            working_pixels: self.input.draw_usize(&[0, 0, 4, 50]),
            ..partita_boundary_defaults()
        })
    }

    pub(super) unsafe fn fuzz_partition(&mut self) {
        match self.input.draw_index(3) {
            0 => self.fuzz_felzenszwalb(),
            1 => self.fuzz_mean_shift(),
            _ => self.fuzz_segment(),
        }
    }

    unsafe fn fuzz_felzenszwalb(&mut self) {
        let options = log_value(FelzenszwalbOptions {
            scale: self.input.draw_f32(&[300.0, 1.0]),
            sigma: self.input.draw_f32(&[0.0, 0.8, 30.0]),
            min_size: self.input.draw_usize(&[0, 20]),
            connectivity: self.input.draw_enum(&[1, 2, 3]),
        });
        self.check_labels_call(|image, runner, labels, count| {
            partita_felzenszwalb(image, &options, runner, labels, count)
        });
    }

    unsafe fn fuzz_mean_shift(&mut self) {
        let input = &mut self.input;
        let band_count = self.image.samples.bands;
        let diagonal = input.draw_f64(&[64.0]);
        let off_diagonal = input.draw_f64(&[0.0, 9.0]);
        let get_element = |index: usize| {
            if index.is_multiple_of(band_count + 1) { diagonal } else { off_diagonal }
        };
        let matrix_len = input.draw_with_edge_cases(&[0, 0, band_count * band_count], &[2]);
        let matrix = log_value((0..matrix_len).map(get_element).collect::<Vec<_>>());
        let options = log_value(MeanShiftOptions {
            spatial_bandwidth: input.draw_f32(&[2.0, 0.5, 4.0]),
            range_bandwidth: input.draw_f64(&[8.0, 50.0]),
            range_matrix: if matrix_len > 0 { matrix.as_ptr() } else { null() },
            range_matrix_len: matrix_len,
            min_size: input.draw_usize(&[0, 20]),
            kernel: input.draw_enum(&[0, 1]),
            exact: input.draw_c_bool(),
            max_iter: input.draw_from(&[3, 1, 10, 0]),
            tol: input.draw_f64(&[0.01]),
        });
        self.check_labels_call(|image, runner, labels, count| {
            partita_mean_shift(image, &options, runner, labels, count)
        });
    }

    unsafe fn fuzz_segment(&mut self) {
        let n_segments = log_value(self.input.draw_usize(&[0, 2, 300]));
        let options = self.draw_boundary_options();
        self.check_labels_call(|image, runner, labels, count| {
            partita_segment(image, n_segments, &options, runner, labels, count)
        });
    }

    pub(super) unsafe fn fuzz_hierarchy(&mut self) {
        let mut hierarchy = null_mut();
        if self.input.draw_rare_event() {
            let options = self.draw_boundary_options();
            self.check_call(|image, runner| {
                partita_contour_hierarchy(image, &options, runner, &mut hierarchy)
            });
        } else {
            let options = log_value(SwaOptions {
                theta: self.input.draw_f32(&[0.2, 5.0]),
                beta: self.input.draw_f32(&[0.2, 0.5, 0.01]),
                mean_weight: self.input.draw_f32(&[0.08]),
                variance_weight: self.input.draw_f32(&[0.3]),
                shape_weight: self.input.draw_f32(&[0.1]),
                sigma: self.input.draw_f32(&[0.0, 0.7]),
                leaf_size: self.input.draw_usize(&[16]),
            });
            self.check_call(|image, runner| partita_swa(image, &options, runner, &mut hierarchy));
        }
        let n_segments = log_value(self.input.draw_usize(&[2, 9]));
        let threshold = log_value(self.input.draw_f32(&[0.3, 1.0]));
        self.check_labels_call(|_, runner, labels, count| {
            partita_hierarchy_cut_into(hierarchy, n_segments, runner, labels, count)
        });
        self.check_labels_call(|_, runner, labels, count| {
            partita_hierarchy_cut_at(hierarchy, threshold, runner, labels, count)
        });
        let ucm_shape: Vec<_> = self.shape.iter().map(|len| 2 * len + 1).collect();
        let ucm = self.check_array_call(FLOAT_TYPES, &ucm_shape, |_, runner, ucm| {
            partita_hierarchy_ucm(hierarchy, runner, ucm)
        });
        assert!(ucm.unwrap_or_default().iter().all(|level| (0.0..=1.0).contains(level)));
        partita_hierarchy_free(hierarchy);
    }

    pub(super) unsafe fn fuzz_canvas(&mut self) {
        let mut canvas = null_mut();
        if !self.check_call(|image, runner| partita_canvas_new(image, runner, &mut canvas)) {
            return;
        }
        let mut seed_history = vec![self.read_seed_map(canvas)];
        for step in 0..6 {
            // The first two steps are edits, so that the cuts have seeds.
            match self.input.draw_index(if step < 2 { 3 } else { 6 }) {
                0..3 => {
                    if self.fuzz_edit(canvas) {
                        seed_history.push(self.read_seed_map(canvas));
                    }
                }
                3 => {
                    let mut undone = 0;
                    self.check_call(|_, _| partita_canvas_undo(canvas, &mut undone));
                    assert_eq!(undone == 1, seed_history.len() > 1);
                    seed_history.truncate(seed_history.len() - undone as usize);
                }
                action => {
                    let seed_ids = seed_history.last().cloned().flatten().unwrap();
                    let seeds =
                        StridedBuffer::new(&mut self.layout_input, Type::I32, &self.shape, 1)
                            .with_values(|pixel| seed_ids[pixel]);
                    if action == 4 {
                        self.fuzz_graph_cut(canvas, &seeds.array);
                    } else {
                        self.fuzz_grabcut(canvas, &seeds.array);
                    }
                }
            }
            assert_eq!(seed_history.last(), Some(&self.read_seed_map(canvas)));
        }
        partita_canvas_free(canvas);
    }

    unsafe fn read_seed_map(&mut self, canvas: *mut Canvas) -> Option<Vec<f64>> {
        self.check_plane_call(&[Type::I32], |_, runner, marks| {
            partita_canvas_marks(canvas, runner, marks)
        })
    }

    /// Adds an array of seeds or a stroke to `canvas`, and returns whether that succeeded.
    unsafe fn fuzz_edit(&mut self, canvas: *mut Canvas) -> bool {
        let input = &mut self.input;
        let seed_id = input.draw_with_edge_cases(&[1, 2], &[0, 3, 300, -1, i32::MIN, i32::MAX]);
        if input.draw_index(4) == 3 {
            let threshold = input.draw_from(&[9.0, 99.0, 256.0]);
            log_value((seed_id, threshold));
            let sample_type = input.draw_from(INTEGER_TYPES);
            let get_seed =
                |pixel| if hash_to_byte(pixel + 9) < threshold { seed_id.into() } else { 0.0 };
            let seeds = StridedBuffer::new(&mut self.layout_input, sample_type, &self.shape, 1)
                .with_values(get_seed);
            return self
                .check_call(|_, runner| partita_canvas_add_marks(canvas, &seeds.array, runner));
        }
        let point_count = input.draw_with_edge_cases(&[1, 2], &[0, 3]);
        let radius = input.draw_f64(&[0.0, 1.5]);
        let draw_coordinate = |axis_len: &usize| {
            let in_range = input.draw_index(2 * axis_len) as f64 / 2.0;
            input.draw_f64(&[in_range])
        };
        let points: Vec<_> = self.shape.repeat(point_count).iter().map(draw_coordinate).collect();
        log_value((&points, radius, seed_id));
        self.check_call(|_, runner| {
            partita_canvas_add_stroke(canvas, points.as_ptr(), point_count, radius, seed_id, runner)
        })
    }

    unsafe fn fuzz_graph_cut(&mut self, canvas: *mut Canvas, seeds: &Array) {
        let options = log_value(GraphCutOptions {
            smoothness: self.input.draw_f32(&[1.0, 50.0]),
            connected: self.input.draw_c_bool(),
            edges_only: self.input.draw_c_bool(),
        });
        let label_type = self.input.draw_from(INTEGER_TYPES);
        let canvas_labels = self.check_plane_call(&[label_type], |_, runner, labels| {
            partita_canvas_graph_cut(canvas, &options, runner, labels)
        });
        let direct_labels = self.check_plane_call(&[label_type], |image, runner, labels| {
            partita_graph_cut(image, seeds, &options, runner, labels)
        });
        assert_eq!(canvas_labels, direct_labels);
    }

    unsafe fn fuzz_grabcut(&mut self, canvas: *mut Canvas, trimap: &Array) {
        let input = &mut self.input;
        let options = log_value(GrabCutOptions {
            smoothness: input.draw_f32(&[1.0, 50.0]),
            tight: input.draw_enum(&[0, 1, 2]),
            max_iter: input.draw_with_edge_cases(&[1, 3], &[0, 20]),
        });
        let mut draw_corner = |typical| {
            [(); 3].map(|()| input.draw_with_edge_cases(typical, &[-5, isize::MIN, isize::MAX]))
        };
        let bounds =
            Bounds { start: draw_corner(&[0, 0, 0, 1]), stop: draw_corner(&[2, 4, 11, 99]) };
        let has_bounds = input.draw_index(3) < 2;
        let bounds = if has_bounds { std::ptr::from_ref(log_value(&bounds)) } else { null() };
        let matte_width = log_value(input.draw_f32(&[1.0, 6.0]));
        let canvas_mask = self.check_plane_call(ALL_TYPES, |_, runner, mask| {
            partita_canvas_grabcut(canvas, bounds, &options, runner, mask)
        });
        let direct_mask = self.check_plane_call(ALL_TYPES, |image, runner, mask| {
            partita_grabcut(image, bounds, trimap, &options, runner, mask)
        });
        assert_eq!(canvas_mask, direct_mask);
        let alpha = self.check_plane_call(FLOAT_TYPES, |image, runner, alpha| {
            partita_matte(image, trimap, matte_width, runner, alpha)
        });
        assert!(alpha.unwrap_or_default().iter().all(|alpha| (0.0..=1.0).contains(alpha)));
    }

    pub(super) unsafe fn fuzz_live_wire(&mut self) {
        let input = &mut self.input;
        let cost = input.draw_enum(&[0, 0, 1, 2]);
        let options = log_value(LiveWireOptions {
            cost,
            sigma: input.draw_f32(&[-1.0, 0.0, 3.0]),
            snap: input.draw_f32(&[0.0, 2.0]),
            training: if cost == WireCost::Scissors as u32 {
                input.draw_c_bool()
            } else {
                input.draw_with_edge_cases(&[0], &[1])
            },
            cooling: input.draw_usize(&[0, 1, 2]),
        });
        let mut wire = null_mut();
        self.check_call(|image, runner| partita_live_wire_new(image, &options, runner, &mut wire));
        for step in 0..12 {
            let point = self.draw_point();
            // The first action sets an anchor.
            let action = if step == 0 { 0 } else { self.input.draw_index(11) };
            log_value((point, action));
            let path = self.run_live_wire_action(wire, action, point);
            let points: Vec<_> = (0..path.count).map(|i| *path.points.add(i)).collect();
            for [from, to] in points.array_windows() {
                let chessboard_distance =
                    (from.row - to.row).abs().max((from.column - to.column).abs());
                assert_eq!(chessboard_distance, 1, "{points:?}");
            }
            let coordinates = points.iter().flat_map(|point| [point.row, point.column]);
            self.results.push((Status::Ok, coordinates.map(f64::from).collect()));
        }
        partita_live_wire_free(wire);
    }

    fn draw_point(&mut self) -> Point {
        let [row, column] = [0, 1].map(|axis| {
            let in_range = self.input.draw_index(self.shape[axis]) as i32;
            self.input.draw_with_edge_cases(&[in_range], &[in_range, -1, 99, i32::MIN, i32::MAX])
        });
        Point { row, column }
    }

    /// Calls the function that `action` selects, and returns its path, or an empty one.
    unsafe fn run_live_wire_action(
        &mut self,
        wire: *mut LiveWire,
        action: usize,
        point: Point,
    ) -> Path {
        let mut path = Path::default();
        match action {
            0..3 => self
                .check_call(|_, runner| partita_live_wire_anchor(wire, point, runner, null_mut())),
            3..6 => self
                .check_call(|_, runner| partita_live_wire_path_to(wire, point, runner, &mut path)),
            6 => self.check_call(|_, runner| partita_live_wire_close(wire, runner, &mut path)),
            7 => self.check_call(|_, _| partita_live_wire_outline(wire, &mut path)),
            8 => {
                let mask = self.check_plane_call(ALL_TYPES, |_, runner, mask| {
                    partita_live_wire_mask(wire, runner, mask)
                });
                mask.is_some()
            }
            9 => self.check_call(|_, _| partita_live_wire_undo(wire, null_mut())),
            _ => self.check_call(|_, _| partita_live_wire_reset(wire)),
        };
        path
    }
}

fn draw_shape(input: &mut FuzzInput) -> Vec<usize> {
    let draw_len =
        |input: &mut FuzzInput| input.draw_with_edge_cases(&[1, 2, 3, 5, 8, 13, 17], &[33, 70]);
    let is_volume = input.draw_index(4) == 3;
    if is_volume {
        vec![input.draw_from(&[1, 2, 5]), input.draw_from(&[1, 3, 6]), draw_len(input)]
    } else {
        vec![draw_len(input), draw_len(input)]
    }
}

/// Draws a constant image, or runs of random values with an outlier at every 61st sample.
fn draw_samples(
    input: &mut FuzzInput,
    layout_input: &mut FuzzInput,
    shape: &[usize],
) -> StridedBuffer {
    let band_count = input.draw_with_edge_cases(&[1, 3], &[2, 4, 9]);
    let sample_type = input.draw_from(ALL_TYPES);
    let offset = input.draw_with_edge_cases(&[0.0], &[-128.0]);
    let scale = input.draw_f64(&[1.0, 257.0, 1.0 / 255.0]);
    let run_len = input.draw_from(&[1, 4, 40, 999]);
    let is_constant = input.draw_rare_event();
    let outlier = input.draw_f64(&[9.0]);
    println!("samples are {scale} * ({offset} + noise), with outliers of {outlier}");
    StridedBuffer::new(layout_input, sample_type, shape, band_count).with_values(|index| {
        if is_constant {
            scale * (offset + 7.0)
        } else if index % 61 == 60 {
            outlier
        } else {
            let run_index = index / band_count / run_len;
            scale * (offset + hash_to_byte(run_index * band_count + index % band_count))
        }
    })
}

/// Returns a pseudorandom integer from 0 to 255.
fn hash_to_byte(index: usize) -> f64 {
    ((index as u64 + 1).wrapping_pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as f64
}

/// Prints and returns `value`, so that the output of a failed test ends with the arguments of its
/// minimal case.
fn log_value<T: std::fmt::Debug>(value: T) -> T {
    println!("{value:?}");
    value
}
