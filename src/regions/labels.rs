//! The label image that the segmentation methods return.

use rayon::prelude::*;

use crate::error::{require, require_length};
use crate::graph::DisjointSets;
use crate::{Grid, Result, memory};

/// A label image with ids from 1, in raster order of each region's first pixel. Only nodata is 0.
///
/// ```
/// # use partita::{Connectivity, Control, ImageView, methods::connected_components};
/// let image = ImageView::interleaved(&[200u8, 200, 10, 10, 10, 10], &[2, 3], 1)?;
/// let labels = connected_components(&image, 0.0, Connectivity::Face, Control::NONE)?;
/// assert_eq!((labels.count(), labels.ids()), (2, &[1, 1, 2, 2, 2, 2][..]));
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Labels {
    pub(super) grid: Grid,
    pub(super) ids: Vec<u32>,
    pub(super) count: usize,
}

impl Labels {
    /// Wraps `ids`, which must already be numbered from 1 in raster order of first pixel.
    ///
    /// ```
    /// # use partita::Labels;
    /// assert_eq!(Labels::new(&[1, 3], vec![1, 0, 2])?.count(), 2);
    /// assert!(Labels::new(&[1, 3], vec![2, 0, 1]).is_err());
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the length of `ids` does not match `shape`, or `ids` is numbered in another order.
    pub fn new(shape: &[usize], ids: Vec<u32>) -> Result<Self> {
        let grid = Grid::new(shape)?;
        require_length("labels", ids.len(), grid.pixels())?;
        let mut count = 0;
        for &id in &ids {
            require(
                id <= count + 1,
                "labels",
                format_args!("{} after {count}", id as i32),
                "numbered from 1 in raster order of first pixel",
            )?;
            count = count.max(id);
        }
        let grid = grid.with_mask(memory::collect(ids.iter().map(|&id| id != 0))?)?;
        Ok(Self { grid, ids, count: count as usize })
    }

    /// Assigns one id to each distinct key. The keys of valid pixels must be less than `key_limit`.
    pub(crate) fn from_keys(grid: &Grid, keys: Vec<u32>, key_limit: usize) -> Result<Self> {
        let mut id_of_key = memory::allocate_zeroed::<u32>(key_limit)?;
        let mut count = 0;
        let mut get_or_assign_id = |key: u32| {
            let id = &mut id_of_key[key as usize];
            if *id == 0 {
                count += 1;
                *id = count;
            }
            *id
        };
        let mut ids = keys;
        match grid.mask() {
            None => ids.iter_mut().for_each(|id| *id = get_or_assign_id(*id)),
            Some(mask) => {
                for (id, &is_valid) in ids.iter_mut().zip(mask) {
                    *id = if is_valid { get_or_assign_id(*id) } else { 0 };
                }
            }
        }
        Ok(Self { grid: grid.clone(), ids, count: count as usize })
    }

    /// Creates one region for each valid pixel.
    pub(crate) fn singletons(grid: &Grid) -> Result<Self> {
        let mut count = 0;
        let ids = memory::collect((0..grid.pixels()).map(|pixel| {
            // Branch-free: a nodata pixel gets 0 and leaves the count unchanged.
            let valid_bit = u32::from(grid.is_valid(pixel));
            count += valid_bit;
            count * valid_bit
        }))?;
        Ok(Self { grid: grid.clone(), ids, count: count as usize })
    }

    /// Replaces each id with `id_map[id]`.
    ///
    /// `id_map` must map 0 to 0 and number the `count` new regions in order of their lowest old
    /// id, which preserves the raster order.
    pub(crate) fn relabel(&self, id_map: &[u32], count: usize) -> Result<Self> {
        let mut ids = memory::allocate_zeroed(self.ids.len())?;
        self.grid.par_strips_mut(self.grid.rows_per_task(), &mut ids).for_each(
            |(rows, new_ids)| {
                let old_ids = &self.ids[self.grid.get_strip_range(&rows)];
                for (new_id, &old_id) in new_ids.iter_mut().zip(old_ids) {
                    *new_id = id_map[old_id as usize];
                }
            },
        );
        Ok(Self { grid: self.grid.clone(), ids, count })
    }

    /// Merges the regions of each set. `sets` is indexed by id, and 0 must be a singleton.
    pub(crate) fn merge_sets(&self, sets: DisjointSets) -> Result<Self> {
        let (id_map, set_count) = sets.into_labels()?;
        self.relabel(&id_map, set_count - 1)
    }

    /// Returns a copy, or an error where `clone` would abort for lack of memory.
    pub(crate) fn try_clone(&self) -> Result<Self> {
        let ids = memory::copy_slice(&self.ids)?;
        Ok(Self { grid: self.grid.clone(), ids, count: self.count })
    }

    /// Returns the pixel grid, including its nodata mask.
    ///
    /// ```
    /// # use partita::Labels;
    /// assert_eq!(Labels::new(&[1, 2], vec![1, 0])?.grid().mask(), Some(&[true, false][..]));
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Returns the number of regions.
    ///
    /// ```
    /// # use partita::Labels;
    /// assert_eq!(Labels::new(&[2, 2], vec![0, 1, 2, 2])?.count(), 2);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn count(&self) -> usize {
        self.count
    }

    /// Returns the id of each pixel, in raster order.
    ///
    /// ```
    /// # use partita::Labels;
    /// let labels = Labels::new(&[2, 3], vec![1, 1, 1, 1, 1, 2])?;
    /// let [row, column] = [1, 2];
    /// assert_eq!(labels.ids()[row * 3 + column], 2);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// Consumes the label image and returns its ids.
    ///
    /// ```
    /// # use partita::Labels;
    /// assert_eq!(Labels::new(&[1, 3], vec![1, 1, 2])?.into_ids(), vec![1, 1, 2]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    #[must_use]
    pub fn into_ids(self) -> Vec<u32> {
        self.ids
    }

    /// Returns the pixel count of each id, starting with id 0.
    ///
    /// ```
    /// # use partita::Labels;
    /// assert_eq!(Labels::new(&[1, 4], vec![1, 1, 1, 2])?.sizes()?, [0, 3, 1]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an allocation fails.
    pub fn sizes(&self) -> Result<Vec<u32>> {
        let mut sizes = memory::allocate_zeroed::<u32>(self.count + 1)?;
        for run in self.ids.chunk_by(|left, right| left == right) {
            sizes[run[0] as usize] += run.len() as u32;
        }
        Ok(sizes)
    }
}
