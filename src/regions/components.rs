//! Connected-component labeling by union-find, under any predicate on neighboring pixels.
//!
//! Strips of rows are labeled in parallel, and their components are then merged at the seams.

use std::hint::select_unpredictable;
use std::ops::Range;

use rayon::prelude::*;

use super::Labels;
use super::forest::number_trees;
use crate::graph::DisjointSets;
use crate::grid::Offset;
use crate::{Connectivity, Control, Grid, Result, memory};

/// The maximum number of pixels that one call of a predicate receives.
pub(crate) const MAX_RUN_LEN: usize = 1024;

/// Labels the components of the graph whose edges `predicate` selects.
///
/// `predicate` receives a run of pixels within a row and the run of their neighbors, and writes
/// whether each pair is connected. Nodata pixels are never connected, regardless of `predicate`.
pub(crate) fn label_components_by(
    grid: &Grid,
    connectivity: Connectivity,
    control: Control,
    predicate: impl Fn(Range<usize>, Range<usize>, &mut [bool]) + Sync,
) -> Result<Labels> {
    let scanner = RowScanner { grid, predicate };
    let (in_row_offsets, cross_row_offsets): (Vec<_>, Vec<_>) = grid
        .list_forward_offsets(connectivity)
        .into_iter()
        .partition(|offset| offset.displacement == [0, 0, 1]);
    let rows_per_strip =
        grid.row_count().div_ceil(rayon::current_num_threads()).max(grid.rows_per_task());
    let get_neighbor_row = |row: usize, offset: Offset| {
        row.wrapping_add_signed(
            offset.displacement[0] * grid.dims()[1] as isize + offset.displacement[1],
        )
    };

    // Each thread labels one strip, with indices relative to the first pixel of that strip.
    let mut parents = memory::allocate_zeroed::<u32>(grid.pixels())?;
    let counter = control.create_counter(2 * grid.row_count());
    grid.par_strips_mut(rows_per_strip, &mut parents).try_for_each(|(rows, parents)| {
        let strip_start = grid.get_strip_range(&rows).start;
        parents.iter_mut().zip(0..).for_each(|(parent, pixel)| *parent = pixel);
        for row in rows.clone() {
            for &offset in &in_row_offsets {
                scanner.union_within_row(parents, strip_start, row, offset);
            }
            counter.add(1)?;
        }
        for row in rows.clone() {
            for &offset in &cross_row_offsets {
                if get_neighbor_row(row, offset) < rows.end {
                    scanner.union_between_rows(parents, strip_start, row, offset);
                }
            }
            counter.add(1)?;
        }
        parents.iter_mut().for_each(|parent| *parent += strip_start as u32);
        Ok(())
    })?;
    for seam_row in (rows_per_strip..grid.row_count()).step_by(rows_per_strip) {
        for &offset in &cross_row_offsets {
            let previous_rows = (seam_row - rows_per_strip..seam_row).rev();
            for row in previous_rows.take_while(|&row| get_neighbor_row(row, offset) >= seam_row) {
                scanner.union_between_rows(&mut parents, 0, row, offset);
            }
        }
    }
    let mut ids = parents;
    let count = number_trees(&mut ids, |_, parent| parent, |pixel| grid.is_valid(pixel));
    Ok(Labels { grid: grid.clone(), ids, count })
}

/// Labels the connected components of pixels with equal `keys`.
pub(crate) fn label_connected_components<Key: PartialEq + Sync>(
    grid: &Grid,
    keys: &[Key],
    connectivity: Connectivity,
    control: Control,
) -> Result<Labels> {
    label_components_by(grid, connectivity, control, |run, neighbors, connected| {
        let pairs = connected.iter_mut().zip(&keys[run]).zip(&keys[neighbors]);
        for ((is_connected, key), neighbor_key) in pairs {
            *is_connected = key == neighbor_key;
        }
    })
}

/// Applies a predicate to rows. In its methods, `parents[0]` belongs to pixel `strip_start`.
struct RowScanner<'a, Predicate> {
    grid: &'a Grid,
    predicate: Predicate,
}

impl<Predicate: Fn(Range<usize>, Range<usize>, &mut [bool])> RowScanner<'_, Predicate> {
    /// Calls `visit` with the first pixel and the predicate's results for each chunk of `row`.
    #[inline(always)]
    fn for_each_chunk(&self, row: usize, offset: Offset, mut visit: impl FnMut(usize, &[bool])) {
        let Some(full_run) = self.grid.get_in_bounds_run(row, offset) else { return };
        let mut buffer = [false; MAX_RUN_LEN];
        for first_pixel in full_run.clone().step_by(MAX_RUN_LEN) {
            let run = first_pixel..full_run.end.min(first_pixel + MAX_RUN_LEN);
            let neighbors = offset.get_neighbor_run(&run);
            let connected = &mut buffer[..run.len()];
            (self.predicate)(run.clone(), neighbors.clone(), connected);
            if let Some(mask) = self.grid.mask() {
                let pairs = connected.iter_mut().zip(&mask[run]).zip(&mask[neighbors]);
                for ((is_connected, is_valid), is_neighbor_valid) in pairs {
                    *is_connected &= is_valid & is_neighbor_valid;
                }
            }
            visit(first_pixel, connected);
        }
    }

    /// Sets each pixel's parent to the first pixel of its connected run. The pixels of `row` must
    /// still be singletons.
    fn union_within_row(
        &self,
        parents: &mut [u32],
        strip_start: usize,
        row: usize,
        offset: Offset,
    ) {
        self.for_each_chunk(row, offset, |first_pixel, connected| {
            let first_index = first_pixel - strip_start;
            let mut root = parents[first_index];
            for (parent, &is_connected) in parents[first_index + 1..].iter_mut().zip(connected) {
                root = select_unpredictable(is_connected, root, *parent);
                *parent = root;
            }
        });
    }

    /// Merges the sets of the pixels of `row` with those of their connected neighbors at `offset`.
    fn union_between_rows(
        &self,
        parents: &mut [u32],
        strip_start: usize,
        row: usize,
        offset: Offset,
    ) {
        self.for_each_chunk(row, offset, |first_pixel, connected| {
            let row_parents = &parents[first_pixel - strip_start..];
            let neighbor_parents = &parents[offset.get_neighbor(first_pixel) - strip_start..];
            // Two runs usually touch at many consecutive pixels and need only one union, so this
            // branch-free loop drops consecutive duplicates.
            let mut pairs = [0u64; MAX_RUN_LEN];
            let mut pair_count = 0;
            let mut previous_pair = u64::MAX;
            let candidates = row_parents.iter().zip(neighbor_parents).zip(connected);
            for ((&parent, &neighbor_parent), &is_connected) in candidates {
                let pair = u64::from(parent) << 32 | u64::from(neighbor_parent);
                pairs[pair_count % MAX_RUN_LEN] = pair;
                pair_count += usize::from(is_connected & (pair != previous_pair));
                previous_pair = select_unpredictable(is_connected, pair, previous_pair);
            }
            let mut sets = DisjointSets { parents: &mut *parents };
            for &pair in &pairs[..pair_count] {
                sets.union((pair >> 32) as u32, pair as u32);
            }
        });
    }
}
