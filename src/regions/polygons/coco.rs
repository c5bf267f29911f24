//! Region masks in the two formats of the COCO data set: run-length encoding (RLE) and polygons.

use rayon::prelude::*;

use super::outlines::trace_polygons;
use crate::regions::LabelView;
use crate::regions::measure::RegionAccumulators;
use crate::regions::run_length::RunLengthLabels;
use crate::{Control, Result, memory};

/// The COCO annotation of one region, from [`coco_rle`] or [`coco_polygons`].
///
/// ```
/// # use partita::regions::*;
/// let masks = coco_rle(&LabelView::new(&[0, 4, 4], &[1, 3])?, partita::Control::NONE)?;
/// assert_eq!((masks[0].label, masks[0].area), (4, 2));
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Annotation<Mask> {
    /// The label of the region.
    pub label: i128,
    /// The number of pixels.
    pub area: u32,
    /// The bounding box, as `[x, y, width, height]`.
    pub bbox: [u32; 4],
    /// The encoded mask.
    pub segmentation: Mask,
}

/// One ring of `[x, y]` points for each connected component of a region.
type Rings = Vec<Vec<[u32; 2]>>;

/// Encodes each region as a compressed RLE string, identical to the output of pycocotools.
///
/// ```
/// use partita::regions::{LabelView, coco_rle};
///
/// let masks = coco_rle(&LabelView::new(&[0, 4, 4, 0, 4, 0], &[2, 3])?, partita::Control::NONE)?;
/// assert_eq!((masks[0].segmentation.as_str(), masks[0].bbox), ("231", [1, 0, 2, 2]));
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `labels` is 3-D, an allocation fails or the call is canceled.
pub fn coco_rle<'a>(
    labels: impl Into<LabelView<'a>>,
    control: Control,
) -> Result<Vec<Annotation<String>>> {
    let labels = &labels.into();
    let encoded = RunLengthLabels::from_2d(labels, control.for_stage(0.0, 0.3))?;
    let transitions = find_transitions(&encoded, control.for_stage(0.3, 0.6))?;
    let masks = transitions.into_par_iter().skip(1).map(|region_transitions| {
        control.check_cancellation()?;
        encode_rle_string(region_transitions, encoded.grid.pixels() as u32)
    });
    build_annotations(&encoded, masks.collect::<Result<_>>()?, control.for_stage(0.8, 1.0))
}

/// Encodes each region as polygons along pixel edges, which rasterize exactly to the region.
///
/// COCO polygons have no holes, so a zero-width bridge connects each hole to the outer contour.
///
/// ```
/// use partita::regions::{LabelView, coco_polygons};
///
/// let masks = coco_polygons(&LabelView::new(&[0, 4, 4], &[1, 3])?, partita::Control::NONE)?;
/// assert_eq!(masks[0].segmentation, [[[1, 0], [3, 0], [3, 1], [1, 1]]]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `labels` is 3-D, an allocation fails or the call is canceled.
pub fn coco_polygons<'a>(
    labels: impl Into<LabelView<'a>>,
    control: Control,
) -> Result<Vec<Annotation<Rings>>> {
    let labels = &labels.into();
    let encoded = RunLengthLabels::from_2d(labels, control.for_stage(0.0, 0.2))?;
    let polygons = trace_polygons(&encoded, 0.0, control.for_stage(0.2, 0.8))?;
    let build_ring = |polygon: usize| {
        control.check_cancellation()?;
        polygons.bridge_holes(polygon)
    };
    let offset_pairs = polygons.region_offsets.par_windows(2);
    let masks = offset_pairs.map(|offsets| (offsets[0]..offsets[1]).map(build_ring).collect());
    build_annotations(&encoded, masks.collect::<Result<_>>()?, control.for_stage(0.9, 1.0))
}

fn build_annotations<Mask>(
    encoded: &RunLengthLabels,
    masks: Vec<Mask>,
    control: Control,
) -> Result<Vec<Annotation<Mask>>> {
    let shapes = RegionAccumulators::new(encoded, None, control)?.shapes;
    let regions = encoded.labels.iter().zip(&shapes[1..]).zip(masks);
    memory::collect(regions.map(|((&label, shape), segmentation)| {
        let [_, top, left] = shape.start;
        let [_, bottom, right] = shape.stop;
        let bbox = [left, top, right - left, bottom - top];
        Annotation { label, area: shape.pixel_count, bbox, segmentation }
    }))
}

/// Returns, for each region, the unsorted column-major pixel indices at which its mask toggles.
///
/// COCO's RLE is column-major, so a mask toggles wherever a row differs from the previous row.
fn find_transitions(encoded: &RunLengthLabels, control: Control) -> Result<Vec<Vec<u32>>> {
    let height = encoded.grid.row_count();
    let mut transitions = memory::allocate_filled(Vec::new(), encoded.labels.len() + 1)?;
    for y in 0..=height {
        control.report_progress(y, height)?;
        let mut allocation_result = Ok(());
        encoded.for_each_overlap_at_line(y, |columns, runs| {
            let regions = runs.map(|run| run.map_or(0, |run| encoded.runs[run].region as usize));
            if regions[0] == regions[1] {
                return;
            }
            for region in regions.into_iter().filter(|&region| region != 0) {
                let indices = columns.clone().map(|x| x * height as u32 + y as u32);
                match memory::reserve(&mut transitions[region], columns.len()) {
                    Ok(()) => transitions[region].extend(indices),
                    error => allocation_result = error,
                }
            }
        });
        allocation_result?;
    }
    Ok(transitions)
}

/// Encodes a mask of `pixel_count` pixels from the indices at which it toggles.
///
/// The run lengths alternate between background and foreground. From the fourth on, each is stored
/// as its difference from the length two runs earlier.
fn encode_rle_string(mut transitions: Vec<u32>, pixel_count: u32) -> Result<String> {
    transitions.sort_unstable();
    // A run that continues in the next column toggles twice at the same index, which cancels out.
    let groups = transitions.chunk_by(|left, right| left == right);
    let unpaired = groups.filter(|group| group.len() == 1).map(|group| group[0]);
    let run_ends = unpaired.filter(|&index| index < pixel_count).chain([pixel_count]);
    let mut text = memory::with_capacity(transitions.len() + 16)?;
    let mut run_start = 0;
    let mut previous_lengths = [0; 2];
    for (run_index, run_end) in run_ends.enumerate() {
        let length = i64::from(run_end - run_start);
        run_start = run_end;
        let previous_length = std::mem::replace(&mut previous_lengths[run_index % 2], length);
        let value = if run_index > 2 { length - previous_length } else { length };
        append_varint(&mut text, value)?;
    }
    Ok(String::from_utf8(text).expect("every byte is ASCII"))
}

/// Appends a signed `value` as ASCII characters with five data bits and a continuation bit each.
#[inline]
fn append_varint(text: &mut Vec<u8>, mut value: i64) -> Result<()> {
    const MAX_VARINT_BYTES: usize = 7;
    const CONTINUATION_BIT: u8 = 32;
    memory::reserve(text, MAX_VARINT_BYTES)?;
    loop {
        let is_last = (-16..16).contains(&value);
        let character = b'0' + (value & 31) as u8;
        if is_last {
            text.push(character);
            return Ok(());
        }
        text.push(character + CONTINUATION_BIT);
        value >>= 5;
    }
}
