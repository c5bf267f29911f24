//! The canonical order of clusters: by the index of their first point.

use rayon::prelude::*;

use crate::{Result, memory};

const UNASSIGNED: u32 = u32::MAX;
const MIN_LABELS_PER_TASK: usize = 1 << 16;

/// Renumbers `labels`, which are less than `cluster_count`, in order of first occurrence. Returns
/// the old label for each new label. Unused labels are last.
pub(super) fn relabel_by_first_occurrence(
    labels: &mut [u32],
    cluster_count: usize,
) -> Result<Vec<usize>> {
    let mut new_labels = memory::allocate_filled(UNASSIGNED, cluster_count)?;
    let mut old_labels = memory::with_capacity(cluster_count)?;
    for old_label in labels.iter().map(|&label| label as usize).chain(0..cluster_count) {
        if new_labels[old_label] == UNASSIGNED {
            new_labels[old_label] = old_labels.len() as u32;
            old_labels.push(old_label);
            if old_labels.len() == cluster_count {
                break;
            }
        }
    }
    let labels = labels.par_iter_mut().with_min_len(MIN_LABELS_PER_TASK);
    labels.for_each(|label| *label = new_labels[*label as usize]);
    Ok(old_labels)
}

/// Returns the rows of `values`, each of `row_len` elements, in the sequence that `order` lists.
pub(super) fn permute_rows<T: Copy>(
    values: &[T],
    row_len: usize,
    order: &[usize],
) -> Result<Vec<T>> {
    let mut permuted = memory::with_capacity(values.len())?;
    permuted.extend(order.iter().flat_map(|&row| &values[row * row_len..][..row_len]));
    Ok(permuted)
}
