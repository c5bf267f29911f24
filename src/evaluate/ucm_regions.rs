//! The region scores of an ultrametric contour map (UCM) at every threshold.

use super::contingency::{ContingencyTable, GroundTruthRegions, RegionScores};
use crate::graph::DisjointSets;
use crate::numeric::radix_sort::radix_sort_by_key;
use crate::regions::label_connected_components;
use crate::{Connectivity, Control, Error, Grid, Result, Sample, memory};

/// Scores the regions at each threshold: the 8-connected components of the UCM's cells whose value
/// is at most the threshold.
///
/// Only the first contingency table is built from pixels. Each later one merges regions of the
/// previous one.
pub(super) fn score_ucm_regions<T: Sample>(
    grid: &Grid,
    ucm: &[T],
    thresholds: &[f64],
    ground_truths: &mut GroundTruthRegions,
    control: Control,
) -> Result<Vec<RegionScores>> {
    let height = 2 * grid.row_count() + 1;
    let width = 2 * grid.width() + 1;
    // For each cell, the index of the first threshold at which it is not a boundary.
    let levels = memory::collect(ucm.iter().map(|value| {
        let value = value.to_f64();
        if value <= thresholds[0] {
            0
        } else {
            thresholds.partition_point(|&threshold| threshold < value) as u16
        }
    }))?;
    let ucm_grid = Grid::new(&[height, width])?;
    let components = label_connected_components(&ucm_grid, &levels, Connectivity::Full, control)?;
    let component_ids = components.ids();

    let mut finest_labels = memory::with_capacity(grid.pixels())?;
    for y in (1..height).step_by(2) {
        let pixel_cells = (y * width + 1..(y + 1) * width).step_by(2);
        if let Some(cell) = pixel_cells.clone().find(|&cell| levels[cell] != 0) {
            let actual = format_args!("{} at ({y}, {})", ucm[cell].to_f64(), cell % width);
            return Err(Error::invalid_argument(
                "candidate",
                actual,
                "a ucm that is at most the first threshold at every (odd, odd) position",
            ));
        }
        finest_labels.extend(pixel_cells.map(|cell| component_ids[cell]));
    }
    let mut table = ContingencyTable::new(&finest_labels, ground_truths)?;

    let boundary_cells = sort_boundary_cells(&levels)?;
    let mut boundary_cells = boundary_cells.into_iter().map(|cell| cell as usize).peekable();
    let get_neighborhood =
        |center: usize, len: usize| center.saturating_sub(1)..len.min(center + 2);
    let mut sets = DisjointSets::new(components.count() + 1)?;
    let mut scratch = memory::allocate_zeroed(components.count() + 1)?;
    let mut scores = vec![ground_truths.score_table(&table)?];
    for level in 1..thresholds.len() as u16 {
        let mut has_merged = false;
        while let Some(cell) = boundary_cells.next_if(|&cell| levels[cell] == level) {
            for y in get_neighborhood(cell / width, height) {
                for x in get_neighborhood(cell % width, width) {
                    let neighbor = y * width + x;
                    if levels[neighbor] < level {
                        has_merged |= sets.union(component_ids[cell], component_ids[neighbor]);
                    }
                }
            }
        }
        let level_scores = if has_merged {
            table.merge_regions(|component| sets.find(component), &mut scratch)?;
            ground_truths.score_table(&table)?
        } else {
            scores[scores.len() - 1]
        };
        scores.push(level_scores);
        control.check_cancellation()?;
    }
    Ok(scores)
}

/// Returns the indices of the cells with a level above 0, in ascending order of level.
fn sort_boundary_cells(levels: &[u16]) -> Result<Vec<u32>> {
    let mut cells = memory::with_capacity(levels.iter().filter(|&&level| level > 0).count())?;
    cells.extend((0..levels.len() as u32).filter(|&cell| levels[cell as usize] > 0));
    radix_sort_by_key(&mut cells, &mut Vec::new(), |&cell| levels[cell as usize].into())?;
    Ok(cells)
}
