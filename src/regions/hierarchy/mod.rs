//! Hierarchical segmentations (dendrograms of regions) and their horizontal cuts.

mod ucm;

use std::hint::select_unpredictable;
use std::sync::OnceLock;

use super::Labels;
use super::forest::number_trees;
use crate::error::{require, require_length};
use crate::graph::DisjointSets;
use crate::{Error, Result, memory};

/// A hierarchical segmentation: a finest partition (the leaves) and a sequence of binary merges.
///
/// Each merge has a level from 0 to 1, and the levels are non-decreasing. Disconnected components
/// of valid pixels are never merged.
///
/// ```
/// # use partita::{Connectivity, Control, ImageView, methods::single_linkage};
/// let image = ImageView::interleaved(&[0u8, 10, 100, 250], &[1, 4], 1)?;
/// let hierarchy = single_linkage(&image, Connectivity::Face, Control::NONE)?;
/// assert_eq!(hierarchy.cut_into(3)?.ids(), [1, 1, 2, 3]);
/// assert_eq!(hierarchy.cut_at(0.5)?.ids(), [1, 1, 1, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Hierarchy {
    leaves: Labels,
    merges: Vec<[u32; 2]>,
    levels: Vec<f32>,
    /// Computed by the first cut and cached, so that each cut is one pass over the leaves.
    leaf_parents: OnceLock<Vec<LeafParent>>,
}

/// The merge after which a leaf is no longer the lowest id in its region.
#[derive(Debug, Clone, Copy)]
struct LeafParent {
    /// The index of the merge, or `u32::MAX` if there is none.
    merge_index: u32,
    /// The lowest leaf id in the merged region.
    parent: u32,
}

impl PartialEq for Hierarchy {
    fn eq(&self, other: &Self) -> bool {
        self.leaves == other.leaves && self.merges == other.merges && self.levels == other.levels
    }
}

impl Hierarchy {
    /// Creates a hierarchy. Each of `merges` holds one leaf id from each of the two merged regions.
    ///
    /// ```
    /// # use partita::{Hierarchy, Labels};
    /// let leaves = Labels::new(&[1, 3], vec![1, 2, 3])?;
    /// let hierarchy = Hierarchy::new(leaves, vec![[2, 3], [1, 3]], vec![0.2, 0.7])?;
    /// assert_eq!(hierarchy.cut_into(2)?.ids(), [1, 2, 2]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a merge does not refer to leaves of two different regions, or `levels` does not hold one
    /// non-decreasing value from 0 to 1 for each merge.
    pub fn new(leaves: Labels, merges: Vec<[u32; 2]>, levels: Vec<f32>) -> Result<Self> {
        require_length("levels", levels.len(), merges.len())?;
        let mut previous_level = 0.0;
        for (index, &level) in levels.iter().enumerate() {
            if !(previous_level..=1.0).contains(&level) {
                let actual = format_args!("{level} at index {index}");
                return Err(Error::invalid_argument(
                    "levels",
                    actual,
                    "non-decreasing and from 0 to 1",
                ));
            }
            previous_level = level;
        }
        let mut sets = DisjointSets::new(leaves.count() + 1)?;
        let is_leaf = |id: u32| (1..=leaves.count()).contains(&(id as usize));
        for &[first, second] in &merges {
            let is_valid = is_leaf(first) && is_leaf(second) && sets.union(first, second);
            let actual = format_args!("({first}, {second})");
            require(is_valid, "merges", actual, "pairs of leaves in different regions")?;
        }
        Ok(Self { leaves, merges, levels, leaf_parents: OnceLock::new() })
    }

    /// Like [`Self::new`], for merges that are valid by construction. Only debug builds validate.
    pub(crate) fn from_parts(leaves: Labels, merges: Vec<[u32; 2]>, levels: Vec<f32>) -> Self {
        debug_assert_eq!(Self::new(leaves.clone(), merges.clone(), levels.clone()).err(), None);
        Self { leaves, merges, levels, leaf_parents: OnceLock::new() }
    }

    /// Returns the finest partition.
    ///
    /// ```
    /// # use partita::{Hierarchy, Labels};
    /// # let leaves = Labels::new(&[1, 3], vec![1, 2, 3])?;
    /// # let hierarchy = Hierarchy::new(leaves, vec![[1, 2], [2, 3]], vec![0.2, 0.7])?;
    /// // `hierarchy` merges a row of three pixels from the left, at levels 0.2 and 0.7.
    /// assert_eq!(hierarchy.leaves().ids(), [1, 2, 3]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn leaves(&self) -> &Labels {
        &self.leaves
    }

    /// Returns the merges in order, each as one leaf id from each of the two merged regions.
    ///
    /// ```
    /// # use partita::{Hierarchy, Labels};
    /// # let leaves = Labels::new(&[1, 3], vec![1, 2, 3])?;
    /// # let hierarchy = Hierarchy::new(leaves, vec![[1, 2], [2, 3]], vec![0.2, 0.7])?;
    /// // `hierarchy` merges a row of three pixels from the left, at levels 0.2 and 0.7.
    /// assert_eq!(hierarchy.merges(), [[1, 2], [2, 3]]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn merges(&self) -> &[[u32; 2]] {
        &self.merges
    }

    /// Returns the level of each merge.
    ///
    /// ```
    /// # use partita::{Hierarchy, Labels};
    /// # let leaves = Labels::new(&[1, 3], vec![1, 2, 3])?;
    /// # let hierarchy = Hierarchy::new(leaves, vec![[1, 2], [2, 3]], vec![0.2, 0.7])?;
    /// // `hierarchy` merges a row of three pixels from the left, at levels 0.2 and 0.7.
    /// assert_eq!(hierarchy.levels(), [0.2, 0.7]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn levels(&self) -> &[f32] {
        &self.levels
    }

    /// Returns the partition with `n_segments` regions.
    ///
    /// There is at least one region for each connected component of valid pixels, and at most one
    /// for each leaf.
    ///
    /// ```
    /// # use partita::{Hierarchy, Labels};
    /// # let leaves = Labels::new(&[1, 3], vec![1, 2, 3])?;
    /// # let hierarchy = Hierarchy::new(leaves, vec![[1, 2], [2, 3]], vec![0.2, 0.7])?;
    /// // `hierarchy` merges a row of three pixels from the left, at levels 0.2 and 0.7.
    /// assert_eq!(hierarchy.cut_into(2)?.ids(), [1, 1, 2]);
    /// assert_eq!(hierarchy.cut_into(99)?.count(), 3);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `n_segments` is 0, or an allocation fails.
    pub fn cut_into(&self, n_segments: usize) -> Result<Labels> {
        require(n_segments > 0, "n_segments", n_segments, "at least 1")?;
        let merge_count = self.leaves.count().saturating_sub(n_segments).min(self.merges.len());
        self.apply_merges(merge_count)
    }

    /// Returns the partition after every merge whose level is at most `threshold`.
    ///
    /// ```
    /// # use partita::{Hierarchy, Labels};
    /// # let leaves = Labels::new(&[1, 3], vec![1, 2, 3])?;
    /// # let hierarchy = Hierarchy::new(leaves, vec![[1, 2], [2, 3]], vec![0.2, 0.7])?;
    /// // `hierarchy` merges a row of three pixels from the left, at levels 0.2 and 0.7.
    /// assert_eq!(hierarchy.cut_at(0.5)?.ids(), [1, 1, 2]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `threshold` is negative or NaN, or an allocation fails.
    pub fn cut_at(&self, threshold: f32) -> Result<Labels> {
        require(threshold >= 0.0, "threshold", threshold, "at least 0")?;
        let merge_count = self.levels.partition_point(|&level| level <= threshold);
        self.apply_merges(merge_count)
    }

    /// Returns the partition after the first `merge_count` merges.
    fn apply_merges(&self, merge_count: usize) -> Result<Labels> {
        let leaf_parents = self.get_or_compute_leaf_parents()?;
        let mut id_of_leaf = memory::allocate_zeroed::<u32>(leaf_parents.len())?;
        let get_parent = |leaf: usize, _| {
            let LeafParent { merge_index, parent } = leaf_parents[leaf];
            select_unpredictable(merge_index as usize >= merge_count, leaf as u32, parent)
        };
        let count = number_trees(&mut id_of_leaf, get_parent, |leaf| leaf != 0);
        if self.leaves.count() < self.leaves.ids.len() {
            return self.leaves.relabel(&id_of_leaf, count);
        }
        // Every pixel is a leaf, so the table without its nodata entry is the label image.
        id_of_leaf.remove(0);
        Ok(Labels { grid: self.leaves.grid.clone(), ids: id_of_leaf, count })
    }

    fn get_or_compute_leaf_parents(&self) -> Result<&[LeafParent]> {
        if let Some(cached) = self.leaf_parents.get() {
            return Ok(cached);
        }
        let mut sets = DisjointSets::new(self.leaves.count() + 1)?;
        let no_parent = LeafParent { merge_index: u32::MAX, parent: 0 };
        let mut leaf_parents = memory::allocate_filled(no_parent, sets.parents.len())?;
        for (merge_index, &[first_leaf, second_leaf]) in (0..).zip(&self.merges) {
            let first_root = sets.find(first_leaf);
            let second_root = sets.find(second_leaf);
            let parent = first_root.min(second_root);
            let child = first_root.max(second_root);
            sets.set_parent(child, parent);
            leaf_parents[child as usize] = LeafParent { merge_index, parent };
        }
        Ok(self.leaf_parents.get_or_init(|| leaf_parents))
    }
}
