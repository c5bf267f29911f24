//! The automatic methods that return a label map.

use super::array::Array;
use super::checked_array::{ArrayContent, CheckedArray};
use super::image::{CheckedImage, Image};
use super::options::{
    BoundaryOptions, FelzenszwalbOptions, MeanShiftOptions, OwnedBoundaryOptions,
};
use super::pointers::OutParameter;
use super::runner::Runner;
use super::status::{ApiResult, Status, catch_errors};
use crate::{Control, Labels, Result, methods};

/// Runs `segment`, and writes its label map to `labels` and its region count to `count`.
pub(super) unsafe fn run_segmentation(
    shape: &[usize],
    runner: *const Runner,
    labels: *const Array,
    count: *mut usize,
    segment: impl FnOnce(Control) -> Result<Labels> + Send,
) -> ApiResult {
    let labels = CheckedArray::new_plane("labels", labels, shape, ArrayContent::Labels)?;
    let count = OutParameter::new_nullable("count", count)?;
    let region_count = Runner::from_pointer(runner)?.run_job(|control| {
        let segmentation = segment(control)?;
        labels.write_labels(segmentation.ids())?;
        Ok(segmentation.count())
    })?;
    count.write(region_count);
    Ok(())
}

/// Segments an image with the recommended general method, a cut of its contour hierarchy, which
/// approximates human segmentations. The result has `n_segments` connected regions. If that is 0,
/// the boundary strengths determine their number.
///
/// `labels` has the image's shape, and an integer type that can hold the number of regions. Regions
/// are numbered from 1 in raster order, and nodata is 0. `count`, unless NULL, receives their
/// number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_segment(
    image: *const Image,
    n_segments: usize,
    options: *const BoundaryOptions,
    runner: *const Runner,
    labels: *const Array,
    count: *mut usize,
) -> Status {
    catch_errors(|| {
        let image = CheckedImage::from_pointer(image)?;
        let owned_options = OwnedBoundaryOptions::from_pointer(options)?;
        let options = owned_options.as_options();
        let n_segments = (n_segments > 0).then_some(n_segments);
        run_segmentation(image.shape(), runner, labels, count, |control| {
            image.with_view(|view| methods::segment(view, n_segments, &options, control))
        })
    })
}

/// Segments an image with Felzenszwalb and Huttenlocher's graph-based method. `labels` and `count`
/// are as in `partita_segment`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_felzenszwalb(
    image: *const Image,
    options: *const FelzenszwalbOptions,
    runner: *const Runner,
    labels: *const Array,
    count: *mut usize,
) -> Status {
    catch_errors(|| {
        let image = CheckedImage::from_pointer(image)?;
        let options = FelzenszwalbOptions::convert_pointer(options)?;
        run_segmentation(image.shape(), runner, labels, count, |control| {
            image.with_view(|view| methods::felzenszwalb(view, &options, control))
        })
    })
}

/// Segments an image with Comaniciu and Meer's mean shift method. `labels` and `count` are as in
/// `partita_segment`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_mean_shift(
    image: *const Image,
    options: *const MeanShiftOptions,
    runner: *const Runner,
    labels: *const Array,
    count: *mut usize,
) -> Status {
    catch_errors(|| {
        let image = CheckedImage::from_pointer(image)?;
        let options = MeanShiftOptions::convert_pointer(options)?;
        run_segmentation(image.shape(), runner, labels, count, |control| {
            image.with_view(|view| methods::mean_shift(view, &options, control))
        })
    })
}
