//! Removal of the small regions of a label image by merging them into neighbors (a sieve filter).

use super::RegionMerger;
use crate::image::{Planes, PreparedImage};
use crate::regions::run_length::RunLengthLabels;
use crate::regions::{LabelView, Labels, RegionGraph};
use crate::{Control, ImageView, Result, memory};

/// Repeatedly merges each region with fewer than `min_size` pixels into a neighbor.
///
/// The neighbor is the one with the nearest mean or, without `image`, the longest shared boundary.
/// Small regions without neighbors are kept, or set to nodata if `drop_islands` is true.
///
/// ```
/// use partita::regions::{LabelView, remove_small};
///
/// let labels = LabelView::new(&[5, 5, 8, 0, 9], &[1, 5])?;
/// let merged = remove_small(&labels, None, 2, false, partita::Control::NONE)?;
/// assert_eq!(merged.ids(), [1, 1, 1, 0, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `labels` and `image` differ in shape, an allocation fails or the call is canceled.
pub fn remove_small<'a>(
    labels: impl Into<LabelView<'a>>,
    image: Option<&ImageView>,
    min_size: usize,
    drop_islands: bool,
    control: Control,
) -> Result<Labels> {
    let labels = &labels.into();
    let (leaves, _) =
        RunLengthLabels::new(labels, image, control.for_stage(0.0, 0.2))?.to_labels(control)?;
    let grid = leaves.grid().clone();
    let [_, height, width] = grid.dims();
    let [z_spacing, y_spacing, x_spacing] = labels.grid.spacing();
    // The area of a face is proportional to the inverse of the spacing along its normal.
    let compute_face_area = |pixel: usize, neighbor: usize| {
        let stride = neighbor - pixel;
        let spacing = if stride == height * width {
            z_spacing
        } else if stride == width {
            y_spacing
        } else {
            x_spacing
        };
        1.0 / spacing
    };
    let graph = RegionGraph::from_small_regions(
        &leaves,
        min_size,
        control.for_stage(0.2, 0.5),
        compute_face_area,
    )?;
    let planes = match image {
        Some(image) => {
            let image = ImageView { grid: grid.clone(), ..image.clone() };
            PreparedImage::new(&image, control.for_stage(0.5, 0.6))?
                .planes(control.for_stage(0.6, 0.8))?
        }
        None => Planes { grid: grid.clone(), bands: Vec::new() },
    };
    let mut merger = RegionMerger::new(leaves, graph, &planes)?;
    merger.merge_small_regions_by(min_size, control, |merger, boundary| {
        if image.is_some() {
            merger.compute_squared_distance(boundary)
        } else {
            boundary.strength.recip()
        }
    })?;
    let merged = merger.into_labels()?;
    if !drop_islands {
        return Ok(merged);
    }
    let sizes = merged.sizes()?;
    let is_kept = |&id: &u32| id != 0 && sizes[id as usize] as usize >= min_size;
    let grid = grid.with_mask(memory::collect(merged.ids().iter().map(is_kept))?)?;
    Labels::from_keys(&grid, merged.into_ids(), sizes.len())
}
