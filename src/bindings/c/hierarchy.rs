//! The methods that return a hierarchy of partitions, and the cuts of a hierarchy.

use super::array::Array;
use super::checked_array::{ArrayContent, CheckedArray};
use super::image::{CheckedImage, Image};
use super::options::{BoundaryOptions, OwnedBoundaryOptions, SwaOptions};
use super::partitions::run_segmentation;
use super::pointers::{OutParameter, borrow_pointer, create_handle, free_handle};
use super::runner::Runner;
use super::status::{Status, catch_errors};
use crate::methods;

/// A finest partition, and the sequence of merges that coarsens it. It is immutable, so threads
/// may share it.
pub struct Hierarchy(crate::Hierarchy);

/// The leaf count and the merge levels of a hierarchy.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Merges {
    /// The number of regions in the finest partition.
    pub leaves: usize,
    /// The number of merges. Each reduces the number of regions by one.
    pub count: usize,
    /// The level of each merge, ascending within 0 to 1. The hierarchy owns this array.
    pub levels: *const f32,
}

/// Builds a hierarchy with segmentation by weighted aggregation (Sharon et al.). Free it with
/// `partita_hierarchy_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_swa(
    image: *const Image,
    options: *const SwaOptions,
    runner: *const Runner,
    hierarchy: *mut *mut Hierarchy,
) -> Status {
    catch_errors(|| {
        create_handle("hierarchy", hierarchy, || {
            let image = CheckedImage::from_pointer(image)?;
            let options = SwaOptions::convert_pointer(options)?;
            Runner::from_pointer(runner)?.run_job(|control| {
                let (tree, _) = image.with_view(|view| methods::swa(view, &options, control))?;
                Ok(Hierarchy(tree))
            })
        })
    })
}

/// Builds the contour hierarchy that `partita_segment` cuts. The cut at level 0.5 best matches
/// human segmentations. Free it with `partita_hierarchy_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_contour_hierarchy(
    image: *const Image,
    options: *const BoundaryOptions,
    runner: *const Runner,
    hierarchy: *mut *mut Hierarchy,
) -> Status {
    catch_errors(|| {
        create_handle("hierarchy", hierarchy, || {
            let image = CheckedImage::from_pointer(image)?;
            let owned_options = OwnedBoundaryOptions::from_pointer(options)?;
            let options = owned_options.as_options();
            let tree = Runner::from_pointer(runner)?.run_job(|control| {
                image.with_view(|view| methods::contour_hierarchy(view, &options, control))
            })?;
            Ok(Hierarchy(tree))
        })
    })
}

/// Cuts a hierarchy into `n_segments` regions: at least one per connected component of valid
/// pixels, and at most one per leaf. `labels` and `count` are as in `partita_segment`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_hierarchy_cut_into(
    hierarchy: *const Hierarchy,
    n_segments: usize,
    runner: *const Runner,
    labels: *const Array,
    count: *mut usize,
) -> Status {
    catch_errors(|| {
        let Hierarchy(tree) = borrow_pointer("hierarchy", hierarchy)?;
        let shape = tree.leaves().grid().shape();
        run_segmentation(shape, runner, labels, count, |_| tree.cut_into(n_segments))
    })
}

/// Cuts a hierarchy by applying every merge whose level is at most `threshold`. `labels` and
/// `count` are as in `partita_segment`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_hierarchy_cut_at(
    hierarchy: *const Hierarchy,
    threshold: f32,
    runner: *const Runner,
    labels: *const Array,
    count: *mut usize,
) -> Status {
    catch_errors(|| {
        let Hierarchy(tree) = borrow_pointer("hierarchy", hierarchy)?;
        let shape = tree.leaves().grid().shape();
        run_segmentation(shape, runner, labels, count, |_| tree.cut_at(threshold))
    })
}

/// Computes the ultrametric contour map. `ucm` holds floats or doubles, with length 2n + 1 along
/// each axis of n pixels. Each cell between pixels receives the level at which all of its adjacent
/// pixels are in one region.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_hierarchy_ucm(
    hierarchy: *const Hierarchy,
    runner: *const Runner,
    ucm: *const Array,
) -> Status {
    catch_errors(|| {
        let Hierarchy(tree) = borrow_pointer("hierarchy", hierarchy)?;
        let ucm = CheckedArray::new_plane("ucm", ucm, &tree.ucm_shape(), ArrayContent::Floats)?;
        Runner::from_pointer(runner)?.run_job(|control| {
            ucm.write_floats(&tree.ucm(control)?);
            Ok(())
        })
    })
}

/// Writes the leaf count and the merge levels of a hierarchy to `merges`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_hierarchy_merges(
    hierarchy: *const Hierarchy,
    merges: *mut Merges,
) -> Status {
    catch_errors(|| {
        let Hierarchy(tree) = borrow_pointer("hierarchy", hierarchy)?;
        OutParameter::new("merges", merges)?.write(Merges {
            leaves: tree.leaves().count(),
            count: tree.levels().len(),
            levels: tree.levels().as_ptr(),
        });
        Ok(())
    })
}

/// Frees a hierarchy. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn partita_hierarchy_free(hierarchy: *mut Hierarchy) {
    free_handle(hierarchy);
}
