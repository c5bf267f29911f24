//! The marker-controlled watershed. The flood level passes through the heights in ascending order,
//! and at each level the labels propagate by breadth-first search.

use std::hint::select_unpredictable;

use super::bfs::{BfsQueue, CELLS_PER_PREFETCH, prefetch_states};
use super::height_map::{HeightKey, HeightMap, PaddedLayout};
use super::height_order::HeightOrder;
use crate::error::require;
use crate::numeric::simd::vectorized;
use crate::{Connectivity, Control, Error, Result, memory};

/// An unlabeled cell above the flood level.
const UNVISITED: i32 = 0;

/// An unlabeled cell at or below the flood level, which is enqueued as soon as it gets a label. It
/// differs from [`UNVISITED`] only in the sign bit.
const BELOW_LEVEL: i32 = i32::MIN;

/// The label of padding and nodata. Labeled cells are never overwritten, so any label would do.
const SENTINEL_LABEL: i32 = 1;

const CELLS_PER_PROGRESS_REPORT: usize = 1 << 14;

/// Returns each pixel's label, and 0 for nodata.
pub(super) fn flood_from_markers<Key: HeightKey>(
    HeightMap { layout, keys }: HeightMap<Key>,
    markers: &[i32],
    connectivity: Connectivity,
    control: Control,
) -> Result<Vec<i32>> {
    let mut min_marker = 0;
    let mut max_marker = 0;
    vectorized!(for &marker in markers {
        min_marker = marker.min(min_marker);
        max_marker = marker.max(max_marker);
    });
    let expected = format_args!("greater than {BELOW_LEVEL}");
    require(min_marker != BELOW_LEVEL, "markers", min_marker, expected)?;

    let order = HeightOrder::new(&keys, control.for_stage(0.0, 0.3))?;
    // The labels reuse the allocation of 32-bit keys, which avoids zeroing new pages.
    let reused_buffer = bytemuck::try_cast_vec(keys).ok();
    let mut labels =
        reused_buffer.map_or_else(|| memory::allocate_zeroed(layout.cell_count), Ok)?;
    layout.fill_cells(&mut labels, SENTINEL_LABEL, control, |row, row_labels| {
        row_labels.copy_from_slice(&markers[layout.grid.get_row_range(row)]);
    })?;

    let mut queue = BfsQueue::new(&layout, connectivity)?;
    flood_levels(order, &mut queue, &mut labels, control.for_stage(0.3, 1.0))?;
    label_unreached_components(&layout, &mut labels, max_marker, &mut queue, control)?;
    remove_padding(&layout, &mut labels);
    Ok(labels)
}

/// Floods every level in ascending order.
fn flood_levels<Key: HeightKey>(
    HeightOrder { low_cells, level_ends, high_cells }: HeightOrder<Key>,
    queue: &mut BfsQueue,
    labels: &mut [i32],
    control: Control,
) -> Result<()> {
    let cell_count = low_cells.len() + high_cells.len();
    let mut level_start = 0;
    for level_end in level_ends.into_iter().map(|end| end as usize) {
        for batch in low_cells[level_start..level_end].chunks(CELLS_PER_PREFETCH) {
            prefetch_states(labels, batch.iter().copied(), 0);
            batch.iter().for_each(|&cell| visit_cell(queue, labels, cell));
        }
        propagate_labels(queue, labels, control)?;
        if level_start / CELLS_PER_PROGRESS_REPORT != level_end / CELLS_PER_PROGRESS_REPORT {
            control.report_progress(level_end, cell_count)?;
        }
        level_start = level_end;
    }

    let batch_starts = (0usize..).step_by(CELLS_PER_PREFETCH);
    for (batch_start, batch) in batch_starts.zip(high_cells.chunks(CELLS_PER_PREFETCH)) {
        queue.prefetch_neighbors(labels, batch.iter().map(|entry| entry.cell));
        for (next_index, entry) in (batch_start + 1..).zip(batch) {
            visit_cell(queue, labels, entry.cell);
            let is_level_end = high_cells.get(next_index).is_none_or(|next| next.key != entry.key);
            if is_level_end {
                propagate_labels(queue, labels, control)?;
            }
        }
        if batch_start.is_multiple_of(CELLS_PER_PROGRESS_REPORT) {
            control.report_progress(low_cells.len() + batch_start, cell_count)?;
        }
    }
    Ok(())
}

/// Enqueues `cell` if it has a label, and otherwise sets it to [`BELOW_LEVEL`].
#[inline(always)]
fn visit_cell(queue: &mut BfsQueue, labels: &mut [i32], cell: u32) {
    let label = &mut labels[cell as usize];
    queue.push_if(*label != UNVISITED, cell);
    *label = select_unpredictable(*label == UNVISITED, BELOW_LEVEL, *label);
}

/// Copies the labels of the enqueued cells to their unlabeled neighbors, and continues through
/// those that were [`BELOW_LEVEL`].
#[inline(always)]
fn propagate_labels(queue: &mut BfsQueue, labels: &mut [i32], control: Control) -> Result<()> {
    queue.run_search(labels, control, |labels, cell, neighbor| {
        let old_label = labels[neighbor];
        let is_unlabeled = old_label & !BELOW_LEVEL == UNVISITED;
        labels[neighbor] = select_unpredictable(is_unlabeled, labels[cell], old_label);
        old_label == BELOW_LEVEL
    })
}

/// Gives consecutive labels above `max_marker` to the connected components that contain no marker.
fn label_unreached_components(
    layout: &PaddedLayout,
    labels: &mut [i32],
    max_marker: i32,
    queue: &mut BfsQueue,
    control: Control,
) -> Result<()> {
    let make_overflow_error = || {
        let expected = "small enough to leave an id for each connected component without a marker";
        Error::invalid_argument("markers", max_marker, expected)
    };
    let mut last_label = max_marker;
    for row in 0..layout.grid.row_count() {
        let cells = layout.get_row_cells(row);
        if !labels[cells.clone()].contains(&BELOW_LEVEL) {
            continue;
        }
        for cell in cells {
            if labels[cell] == BELOW_LEVEL {
                last_label = last_label.checked_add(1).ok_or_else(make_overflow_error)?;
                labels[cell] = last_label;
                queue.push_if(true, cell as u32);
                propagate_labels(queue, labels, control)?;
            }
        }
    }
    Ok(())
}

/// Compacts `labels` from cells to pixels in place, and sets nodata to 0.
fn remove_padding(layout: &PaddedLayout, labels: &mut Vec<i32>) {
    let grid = &layout.grid;
    for row in 0..grid.row_count() {
        labels.copy_within(layout.get_row_cells(row), grid.get_row_range(row).start);
    }
    labels.truncate(grid.pixels());
    if let Some(mask) = grid.mask() {
        for (label, &is_valid) in labels.iter_mut().zip(mask) {
            *label = if is_valid { *label } else { 0 };
        }
    }
}
