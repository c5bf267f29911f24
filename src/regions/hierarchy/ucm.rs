//! Conversion of a hierarchy to an ultrametric contour map (UCM).

use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::Hierarchy;
use crate::{Control, Result, memory};

impl Hierarchy {
    /// Returns the shape of [`Self::ucm`]: `2n + 1` for each axis of `n` pixels.
    ///
    /// ```
    /// # use partita::{Hierarchy, Labels};
    /// # let leaves = Labels::new(&[1, 3], vec![1, 2, 3])?;
    /// # let hierarchy = Hierarchy::new(leaves, vec![[1, 2], [2, 3]], vec![0.2, 0.7])?;
    /// // `hierarchy` merges a row of three pixels from the left, at levels 0.2 and 0.7.
    /// assert_eq!(hierarchy.ucm_shape(), [3, 7]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn ucm_shape(&self) -> Vec<usize> {
        self.leaves().grid().shape().iter().map(|len| 2 * len + 1).collect()
    }

    /// Returns the ultrametric contour map in the Berkeley (BSDS) layout, in raster order.
    ///
    /// Pixel `(y, x)` is at `(2y + 1, 2x + 1)`. Each cell between pixels holds the level at which
    /// all adjacent pixels belong to one region, or 1 between a valid pixel and nodata.
    ///
    /// ```
    /// # use partita::{Control, Hierarchy, Labels};
    /// # let leaves = Labels::new(&[1, 3], vec![1, 2, 3])?;
    /// # let hierarchy = Hierarchy::new(leaves, vec![[1, 2], [2, 3]], vec![0.2, 0.7])?;
    /// // `hierarchy` merges a row of three pixels from the left, at levels 0.2 and 0.7.
    /// assert_eq!(hierarchy.ucm(Control::NONE)?[7..14], [0.0, 0.0, 0.2, 0.0, 0.7, 0.0, 0.0]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an allocation fails or the call is canceled.
    pub fn ucm(&self, control: Control) -> Result<Vec<f32>> {
        let grid = self.leaves().grid();
        let ids = self.leaves().ids();
        let forest = MergeForest::new(self)?;
        let [depth, height, width] = grid.dims();
        let is_2d = grid.ndim() == 2;
        let ucm_height = 2 * height + 1;
        let mut ucm = memory::allocate_zeroed(self.ucm_shape().iter().product())?;
        let get_row_ids = |z: usize, y: usize| &ids[grid.get_row_range(z * height + y)];
        let ucm_rows = ucm.par_chunks_mut(2 * width + 1).enumerate();
        ucm_rows.with_min_len(grid.rows_per_task()).try_for_each(|(ucm_row, cells)| {
            let z_range =
                if is_2d { 0..=0 } else { get_adjacent_pixels(ucm_row / ucm_height, depth) };
            let y_range = get_adjacent_pixels(ucm_row % ucm_height, height);
            let first_ids = get_row_ids(*z_range.start(), *y_range.start());
            let adjacent_rows = z_range.flat_map(|z| y_range.clone().map(move |y| (z, y)));
            for (z, y) in adjacent_rows.skip(1) {
                for (x, (&id, &neighbor_id)) in first_ids.iter().zip(get_row_ids(z, y)).enumerate()
                {
                    cells[2 * x + 1] =
                        forest.find_merge_level(id, neighbor_id).max(cells[2 * x + 1]);
                }
            }
            for x in 1..width {
                let level = forest.find_merge_level(first_ids[x - 1], first_ids[x]);
                cells[2 * x] = level.max(cells[2 * x - 1]).max(cells[2 * x + 1]);
            }
            cells[0] = cells[1];
            cells[2 * width] = cells[2 * width - 1];
            control.check_cancellation()
        })?;
        Ok(ucm)
    }
}

/// Returns the one or two pixel coordinates adjacent to UCM coordinate `cell` along one axis.
#[inline]
fn get_adjacent_pixels(cell: usize, axis_len: usize) -> RangeInclusive<usize> {
    cell.saturating_sub(1) / 2..=(cell / 2).min(axis_len - 1)
}

/// A union-by-size forest, without path compression, whose edges record the index of their merge.
///
/// Its depth is logarithmic, and the merge indices increase toward the root.
struct MergeForest<'a> {
    /// The node of each leaf id.
    nodes: Vec<ForestNode>,
    levels: &'a [f32],
}

#[derive(Clone, Copy)]
struct ForestNode {
    parent: u32,
    /// The merge that set `parent`, or `NO_MERGE` for a root.
    merge_index: u32,
}

const NO_MERGE: u32 = u32::MAX;

impl<'a> MergeForest<'a> {
    fn new(hierarchy: &'a Hierarchy) -> Result<Self> {
        let node_count = hierarchy.leaves().count() + 1;
        let create_root = |leaf| ForestNode { parent: leaf, merge_index: NO_MERGE };
        let mut nodes = memory::collect((0..node_count as u32).map(create_root))?;
        let mut sizes = memory::allocate_filled(1u32, node_count)?;
        for (merge_index, leaves) in (0..).zip(hierarchy.merges()) {
            let [first, second] = leaves.map(|mut node| {
                while nodes[node as usize].merge_index != NO_MERGE {
                    node = nodes[node as usize].parent;
                }
                node as usize
            });
            let (child, root) =
                if sizes[first] < sizes[second] { (first, second) } else { (second, first) };
            nodes[child] = ForestNode { parent: root as u32, merge_index };
            sizes[root] += sizes[child];
        }
        Ok(Self { nodes, levels: hierarchy.levels() })
    }

    /// Returns the level at which two leaves enter the same region, or 1 if they never do.
    #[inline]
    fn find_merge_level(&self, mut first: u32, mut second: u32) -> f32 {
        let mut level = 0.0;
        while first != second {
            if self.nodes[first as usize].merge_index > self.nodes[second as usize].merge_index {
                std::mem::swap(&mut first, &mut second);
            }
            let ForestNode { parent, merge_index } = self.nodes[first as usize];
            if merge_index == NO_MERGE {
                return 1.0;
            }
            first = parent;
            level = self.levels[merge_index as usize];
        }
        level
    }
}
