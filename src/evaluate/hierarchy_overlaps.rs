//! The best overlap of each ground-truth region with the cuts of a hierarchy.

use super::contingency::{ContingencyTable, GroundTruthRegions};
use crate::error::{require, require_length};
use crate::graph::DisjointSets;
use crate::{Control, Hierarchy, Result, memory};

/// Returns, for the cut at each threshold, each ground-truth region's maximum IoU with a region of
/// that cut. Ground-truth regions are in ascending order of label. Only the pixels where `counted`
/// is true are included, and they are read once for all cuts.
///
/// ```
/// use partita::{Control, Hierarchy, Labels, evaluate::best_overlaps};
///
/// let hierarchy = Hierarchy::new(Labels::new(&[1, 3], vec![1, 2, 3])?, vec![[1, 2]], vec![0.5])?;
/// let ious = best_overlaps(&hierarchy, &[0.1, 0.9], &[7, 7, 8], &[true; 3], Control::NONE)?;
/// assert_eq!(ious, [[0.5, 1.0], [1.0, 1.0]]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If a length is wrong, a threshold is negative or NaN, an allocation fails, or the call is
/// canceled.
pub fn best_overlaps(
    hierarchy: &Hierarchy,
    thresholds: &[f32],
    truth: &[u32],
    counted: &[bool],
    control: Control,
) -> Result<Vec<Vec<f64>>> {
    let leaves = hierarchy.leaves();
    require_length("truth", truth.len(), leaves.ids().len())?;
    require_length("counted", counted.len(), truth.len())?;
    for &threshold in thresholds {
        require(threshold >= 0.0, "threshold", threshold, "at least 0")?;
    }
    let ground_truth = GroundTruthRegions::new(&[&select_labels(truth, counted)?])?;
    let mut table = ContingencyTable::new(&select_labels(leaves.ids(), counted)?, &ground_truth)?;
    let mut ascending_order = memory::collect(0..thresholds.len())?;
    ascending_order.sort_unstable_by(|&i, &j| thresholds[i].total_cmp(&thresholds[j]));

    let mut sets = DisjointSets::new(leaves.count() + 1)?;
    let mut scratch = memory::allocate_zeroed(leaves.count() + 1)?;
    let mut applied_merge_count = 0;
    let mut max_ious = memory::allocate_filled(Vec::new(), thresholds.len())?;
    for (completed, index) in ascending_order.into_iter().enumerate() {
        control.report_progress(completed, thresholds.len())?;
        let merge_count = hierarchy.levels().partition_point(|&level| level <= thresholds[index]);
        if merge_count > applied_merge_count {
            for &[first_leaf, second_leaf] in &hierarchy.merges()[applied_merge_count..merge_count]
            {
                sets.union(first_leaf, second_leaf);
            }
            applied_merge_count = merge_count;
            table.merge_regions(|leaf| sets.find(leaf), &mut scratch)?;
        }
        max_ious[index] = ground_truth.compute_max_ious(&table)?;
    }
    Ok(max_ious)
}

/// Returns the `labels` at which `mask` is true.
fn select_labels(labels: &[u32], mask: &[bool]) -> Result<Vec<u32>> {
    let mut selected = memory::copy_slice(labels)?;
    let mut flags = mask.iter();
    selected.retain(|_| flags.next() == Some(&true));
    Ok(selected)
}
