//! The watershed without markers, by steepest descent. Each cell's parent is its lowest neighbor,
//! and each tree of the resulting forest is a catchment basin.

use std::hint::select_unpredictable;

use rayon::prelude::*;

use super::bfs::BfsQueue;
use super::height_map::{HeightKey, HeightMap};
use crate::graph::DisjointSets;
use crate::numeric::simd::vectorized;
use crate::{Connectivity, Control, Labels, Result, memory};

const CELLS_PER_TASK: usize = 1 << 15;
const CELLS_PER_CHUNK: usize = 512;

/// The temporary parent of a plateau cell with no lower neighbor. A *plateau cell* has a neighbor
/// of equal height.
const UNRESOLVED: u32 = u32::MAX;

pub(super) fn label_basins<Key: HeightKey>(
    HeightMap { layout, keys }: HeightMap<Key>,
    connectivity: Connectivity,
    control: Control,
) -> Result<Labels> {
    let mut queue = BfsQueue::new(&layout, connectivity)?;
    let mut parents = memory::allocate_zeroed::<u32>(layout.cell_count)?;
    let interior = layout.margin..layout.cell_count - layout.margin;
    let get_first_cell = |task_index: usize| interior.start + task_index * CELLS_PER_TASK;

    let tasks = parents[interior.clone()].par_chunks_mut(CELLS_PER_TASK).enumerate();
    let plateau_cells = tasks.map(|(task_index, parents)| {
        control.check_cancellation()?;
        find_lowest_neighbors(&keys, &queue.neighbor_offsets, get_first_cell(task_index), parents)
    });
    let plateau_cells = plateau_cells.collect::<Result<Vec<_>>>()?;
    control.report_progress(1, 4)?;

    resolve_plateaus(&keys, &plateau_cells, &mut parents, &mut queue, control)?;
    drop(keys);
    drop(queue);
    control.report_progress(2, 4)?;

    let tasks = parents[interior.clone()].par_chunks_mut(CELLS_PER_TASK).enumerate();
    tasks.try_for_each(|(task_index, parents)| {
        compress_paths(parents, get_first_cell(task_index) as u32);
        control.check_cancellation()
    })?;
    let grid = &layout.grid;
    let mut forest = DisjointSets { parents: parents.as_mut_slice() };
    let mut roots = memory::with_capacity(grid.pixels())?;
    for row in 0..grid.row_count() {
        roots.extend(layout.get_row_cells(row).map(|cell| forest.find(cell as u32)));
        control.check_cancellation()?;
    }
    drop(parents);
    Labels::from_keys(grid, roots, layout.cell_count)
}

/// Sets `parents`, for the cells from `first_cell`, to each cell's lowest neighbor. Without a lower
/// neighbor, the parent is [`UNRESOLVED`] for a plateau cell, and otherwise the cell itself.
/// Returns the plateau cells.
fn find_lowest_neighbors<Key: HeightKey>(
    keys: &[Key],
    neighbor_offsets: &[isize],
    first_cell: usize,
    parents: &mut [u32],
) -> Result<Vec<u32>> {
    let mut plateau_cells = memory::with_capacity(parents.len())?;
    let mut min_keys = [Key::SENTINEL; CELLS_PER_CHUNK];
    let mut parent_offsets = [0u32; CELLS_PER_CHUNK];
    let mut plateau_flags = [0u32; CELLS_PER_CHUNK];
    // The loops over a chunk are branch-free, so they vectorize.
    vectorized!({
        let chunk_starts = (first_cell..).step_by(CELLS_PER_CHUNK);
        for (start, parents) in chunk_starts.zip(parents.chunks_mut(CELLS_PER_CHUNK)) {
            let len = parents.len().min(CELLS_PER_CHUNK);
            let cell_keys = &keys[start..][..len];
            min_keys[..len].copy_from_slice(cell_keys);
            parent_offsets.fill(0);
            plateau_flags.fill(0);
            for &offset in neighbor_offsets {
                let neighbor_keys = &keys[start.wrapping_add_signed(offset)..][..len];
                for i in 0..len {
                    let is_lower = neighbor_keys[i] < min_keys[i];
                    parent_offsets[i] =
                        select_unpredictable(is_lower, offset as u32, parent_offsets[i]);
                    min_keys[i] = min_keys[i].min(neighbor_keys[i]);
                    plateau_flags[i] |= u32::from(neighbor_keys[i] == cell_keys[i]);
                }
            }

            let mut plateau_count = 0;
            for i in 0..len {
                let valid_flag = u32::from(cell_keys[i] != Key::SENTINEL);
                plateau_flags[i] &= valid_flag;
                plateau_count += plateau_flags[i];
                // A sentinel cell is its own parent.
                let parent_offset = parent_offsets[i] & valid_flag.wrapping_neg();
                let parent = ((start + i) as u32).wrapping_add(parent_offset);
                let is_unresolved = (plateau_flags[i] != 0) & (parent_offsets[i] == 0);
                parents[i] = if is_unresolved { UNRESOLVED } else { parent };
            }

            if plateau_count > 0 {
                // The offsets are no longer needed, so their buffer collects the plateau cells.
                let buffer = &mut parent_offsets;
                let mut buffer_len = 0;
                for (cell, &plateau_flag) in (start as u32..).zip(&plateau_flags[..len]) {
                    buffer[buffer_len % CELLS_PER_CHUNK] = cell;
                    buffer_len += plateau_flag as usize;
                }
                plateau_cells.extend_from_slice(&buffer[..buffer_len]);
            }
        }
    });
    plateau_cells.shrink_to_fit();
    Ok(plateau_cells)
}

/// Gives each [`UNRESOLVED`] cell the parent of the nearest cell of its plateau that has a lower
/// neighbor. A plateau with no such cell is a regional minimum, whose first cell becomes its root.
fn resolve_plateaus<Key: HeightKey>(
    keys: &[Key],
    plateau_cells: &[Vec<u32>],
    parents: &mut [u32],
    queue: &mut BfsQueue,
    control: Control,
) -> Result<()> {
    let visit_neighbor = |parents: &mut [u32], cell: usize, neighbor: usize| {
        let is_reached = (parents[neighbor] == UNRESOLVED) & (keys[neighbor] == keys[cell]);
        parents[neighbor] = select_unpredictable(is_reached, parents[cell], parents[neighbor]);
        is_reached
    };
    let plateau_cells = plateau_cells.iter().flatten().copied();
    plateau_cells
        .clone()
        .for_each(|cell| queue.push_if(parents[cell as usize] != UNRESOLVED, cell));
    queue.run_search(parents, control, visit_neighbor)?;
    for cell in plateau_cells {
        if parents[cell as usize] == UNRESOLVED {
            parents[cell as usize] = cell;
            queue.push_if(true, cell);
            queue.run_search(parents, control, visit_neighbor)?;
        }
    }
    Ok(())
}

/// Applies pointer jumping to `parents`, which belong to the cells from `first_cell`, so that
/// nearly all point to the end of their path within that range. Each sweep is branch-free, and
/// collapses the paths that run in the opposite direction.
fn compress_paths(parents: &mut [u32], first_cell: u32) {
    let len = parents.len();
    let mut jump_pointer = |index: usize| {
        let parent_index = parents[index].wrapping_sub(first_cell) as usize;
        parents[index] = parents[select_unpredictable(parent_index < len, parent_index, index)];
    };
    (0..len).rev().for_each(&mut jump_pointer);
    (0..len).for_each(&mut jump_pointer);
    (0..len).rev().for_each(&mut jump_pointer);
}
