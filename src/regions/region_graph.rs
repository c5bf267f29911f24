//! The region adjacency graph (RAG).

use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::Labels;
use crate::numeric::radix_sort::radix_sort_by_key;
use crate::{Connectivity, Control, Result, memory};

/// The boundary between two adjacent regions: an edge of a [`RegionGraph`].
///
/// ```
/// # use partita::{Connectivity, Control, Labels, regions::{Border, RegionGraph}};
/// let labels = Labels::new(&[2, 2], vec![1, 2, 1, 2])?;
/// let graph = RegionGraph::new(&labels, Connectivity::Face, Control::NONE, |_, _| 0.5)?;
/// assert_eq!(graph.borders(), [Border { regions: [1, 2], length: 2, strength: 1.0 }]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Zeroable)]
pub struct Border {
    /// The ids of the two regions, in ascending order.
    pub regions: [u32; 2],
    /// The number of pairs of neighboring pixels that cross the boundary.
    pub length: u32,
    /// The sum of the edge weights of those pairs.
    pub strength: f32,
}

impl Border {
    #[inline(always)]
    fn sort_key(&self) -> u64 {
        u64::from(self.regions[0]) << 32 | u64::from(self.regions[1])
    }
}

/// A region adjacency graph, with boundaries sorted by region ids. Nodata has no boundaries.
///
/// ```
/// # use partita::{Connectivity, Control, Labels, regions::RegionGraph};
/// let labels = Labels::new(&[1, 4], vec![1, 2, 0, 3])?;
/// let graph = RegionGraph::new(&labels, Connectivity::Face, Control::NONE, |_, _| 0.0)?;
/// assert_eq!(graph.borders().len(), 1);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct RegionGraph {
    boundaries: Vec<Border>,
}

impl RegionGraph {
    /// Builds the graph. `edge_weight` receives the indices of each pixel pair across a boundary.
    ///
    /// ```
    /// # use partita::{Connectivity, Control, Labels, regions::RegionGraph};
    /// let labels = Labels::new(&[1, 3], vec![1, 1, 2])?;
    /// let gray = [10.0f32, 20.0, 90.0];
    /// let edge_weight = |pixel: usize, neighbor: usize| (gray[pixel] - gray[neighbor]).abs();
    /// let graph = RegionGraph::new(&labels, Connectivity::Face, Control::NONE, edge_weight)?;
    /// assert_eq!(graph.borders()[0].strength, 70.0);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an allocation fails or the call is canceled.
    pub fn new(
        labels: &Labels,
        connectivity: Connectivity,
        control: Control,
        edge_weight: impl Fn(usize, usize) -> f32 + Sync,
    ) -> Result<Self> {
        Self::from_selected_pairs(labels, connectivity, control, |_, _| true, edge_weight)
    }

    /// Builds the face-connected subgraph of the boundaries of regions smaller than `min_size`,
    /// which is sufficient for merging those regions into their neighbors.
    pub(crate) fn from_small_regions(
        labels: &Labels,
        min_size: usize,
        control: Control,
        edge_weight: impl Fn(usize, usize) -> f32 + Sync,
    ) -> Result<Self> {
        let is_small =
            memory::collect(labels.sizes()?.iter().map(|&size| (size as usize) < min_size))?;
        let is_selected =
            |id: u32, neighbor_id: u32| is_small[id as usize] | is_small[neighbor_id as usize];
        Self::from_selected_pairs(labels, Connectivity::Face, control, is_selected, edge_weight)
    }

    /// Builds the subgraph of the region pairs for which `is_selected` returns true.
    fn from_selected_pairs(
        labels: &Labels,
        connectivity: Connectivity,
        control: Control,
        is_selected: impl Fn(u32, u32) -> bool + Sync,
        edge_weight: impl Fn(usize, usize) -> f32 + Sync,
    ) -> Result<Self> {
        let grid = labels.grid();
        let ids = labels.ids();
        let offsets = grid.list_forward_offsets(connectivity);
        // The strips are independent of the thread count, and so is the order of summation.
        let rows_per_strip = 2 * grid.rows_per_task();
        let counter = control.create_counter(grid.row_count().div_ceil(rows_per_strip));
        let scan_strip = |(edges, scratch): &mut (Vec<Border>, Vec<Border>), rows: Range<usize>| {
            edges.clear();
            for row in rows {
                for &offset in &offsets {
                    let Some(run) = grid.get_in_bounds_run(row, offset) else { continue };
                    memory::reserve(edges, run.len())?;
                    let neighbor_ids = &ids[offset.get_neighbor_run(&run)];
                    for_each_difference(&ids[run.clone()], neighbor_ids, |x, id, neighbor_id| {
                        if id != 0 && neighbor_id != 0 && is_selected(id, neighbor_id) {
                            let pixel = run.start + x;
                            let strength = edge_weight(pixel, offset.get_neighbor(pixel));
                            let regions = [id.min(neighbor_id), id.max(neighbor_id)];
                            edges.push(Border { regions, length: 1, strength });
                        }
                    });
                }
            }
            sort_and_sum_duplicates(edges, scratch)?;
            counter.add(1)?;
            memory::copy_slice(edges)
        };
        let strips = grid
            .par_strips(rows_per_strip)
            .map_init(Default::default, scan_strip)
            .collect::<Result<Vec<_>>>()?;
        let mut boundaries = memory::with_capacity(strips.iter().map(Vec::len).sum())?;
        boundaries.extend(strips.into_iter().flatten());
        sort_and_sum_duplicates(&mut boundaries, &mut Vec::new())?;
        Ok(Self { boundaries })
    }

    /// Returns the boundaries, sorted by region ids.
    ///
    /// ```
    /// # use partita::{Connectivity, Control, Labels, regions::RegionGraph};
    /// let labels = Labels::new(&[1, 3], vec![1, 2, 3])?;
    /// let graph = RegionGraph::new(&labels, Connectivity::Face, Control::NONE, |_, _| 0.0)?;
    /// assert!(graph.borders().iter().map(|boundary| boundary.regions).eq([[1, 2], [2, 3]]));
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn borders(&self) -> &[Border] {
        &self.boundaries
    }

    /// Returns the boundaries, for updating their strengths.
    pub(crate) fn borders_mut(&mut self) -> &mut [Border] {
        &mut self.boundaries
    }

    /// Replaces each region `id` with `id_map[id]`, merging the regions with the same new id.
    pub(crate) fn contract(&mut self, id_map: &[u32]) -> Result<()> {
        // A boundary stays sorted if the new ids of both regions exceed all earlier new ids. That
        // usually holds for most boundaries, so only the rest are sorted again.
        let mut next_id = 0;
        let is_ascending = memory::collect(id_map.iter().map(|&new_id| {
            let is_ascending = new_id >= next_id;
            next_id = next_id.max(new_id.saturating_add(1));
            is_ascending
        }))?;

        // A branch-free partition, which also drops the boundaries inside a merged region.
        let boundaries = &mut self.boundaries;
        let mut unsorted = memory::allocate_zeroed::<Border>(boundaries.len())?;
        let mut sorted_count = 0;
        let mut unsorted_count = 0;
        for index in 0..boundaries.len() {
            let boundary = boundaries[index];
            let [low_id, high_id] = boundary.regions.map(|id| id as usize);
            let [first, second] = [id_map[low_id], id_map[high_id]];
            let stays_sorted = is_ascending[low_id] & is_ascending[high_id];
            let relabeled = Border { regions: [first.min(second), first.max(second)], ..boundary };
            boundaries[sorted_count] = relabeled;
            unsorted[unsorted_count] = relabeled;
            sorted_count += usize::from(stays_sorted);
            unsorted_count += usize::from(!stays_sorted & (first != second));
        }
        unsorted.truncate(unsorted_count);
        sort_and_sum_duplicates(&mut unsorted, &mut Vec::new())?;
        merge_sorted(boundaries, sorted_count, &unsorted);
        sum_duplicates(boundaries);
        Ok(())
    }
}

/// Calls `visit` with the index and both values wherever `ids` and `neighbor_ids` differ.
///
/// Most neighbors are equal, so 32 pairs at a time are compared into a bit mask.
#[inline(always)]
pub(crate) fn for_each_difference(
    ids: &[u32],
    neighbor_ids: &[u32],
    mut visit: impl FnMut(usize, u32, u32),
) {
    let chunks = ids.chunks(32).zip(neighbor_ids.chunks(32));
    for (chunk_index, (ids, neighbor_ids)) in chunks.enumerate() {
        let pairs = ids.iter().zip(neighbor_ids).enumerate();
        let mut difference_bits = pairs
            .fold(0u32, |bits, (x, (id, neighbor_id))| bits | u32::from(id != neighbor_id) << x);
        while difference_bits != 0 {
            let x = difference_bits.trailing_zeros() as usize;
            visit(32 * chunk_index + x, ids[x], neighbor_ids[x]);
            difference_bits &= difference_bits - 1;
        }
    }
}

/// Merges the sorted `additions` into the sorted prefix `boundaries[..prefix_len]`.
///
/// `boundaries` must be long enough for both. Merging from the back then needs no extra buffer.
fn merge_sorted(boundaries: &mut Vec<Border>, mut prefix_len: usize, additions: &[Border]) {
    boundaries.truncate(prefix_len + additions.len());
    let mut write_index = boundaries.len();
    for addition in additions.iter().rev() {
        while prefix_len > 0 && boundaries[prefix_len - 1].sort_key() > addition.sort_key() {
            prefix_len -= 1;
            write_index -= 1;
            boundaries[write_index] = boundaries[prefix_len];
        }
        write_index -= 1;
        boundaries[write_index] = *addition;
    }
}

/// Sorts `boundaries` by region ids, and sums those between the same two regions.
fn sort_and_sum_duplicates(boundaries: &mut Vec<Border>, scratch: &mut Vec<Border>) -> Result<()> {
    let id_limit =
        boundaries.iter().map(|boundary| u64::from(boundary.regions[1]) + 1).max().unwrap_or(0);
    radix_sort_by_key(boundaries, scratch, |boundary| {
        u64::from(boundary.regions[0]) * id_limit + u64::from(boundary.regions[1])
    })?;
    sum_duplicates(boundaries);
    Ok(())
}

/// Replaces consecutive boundaries between the same two regions with their sum.
fn sum_duplicates(boundaries: &mut Vec<Border>) {
    boundaries.dedup_by(|next, total| {
        let is_duplicate = next.regions == total.regions;
        if is_duplicate {
            total.length = total.length.saturating_add(next.length);
            total.strength += next.strength;
        }
        is_duplicate
    });
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Grid;

    /// Builds the face-connected graph whose edge weights are the index of the first pixel.
    fn build_graph(labels: &Labels) -> Result<RegionGraph> {
        RegionGraph::new(labels, Connectivity::Face, Control::NONE, |pixel, _| pixel as f32)
    }

    proptest! {
        #![proptest_config(crate::testing::create_proptest_config())]

        #[test]
        fn contract_matches_rebuild(
            keys in prop::collection::vec(0..40u32, 120),
            new_ids in prop::collection::vec(1..30u32, 40),
        ) {
            let labels = Labels::from_keys(&Grid::new(&[10, 12])?, keys, 40)?;
            let id_map = [&[0], &new_ids[..]].concat();
            let mut contracted = build_graph(&labels)?;
            contracted.contract(&id_map)?;
            prop_assert_eq!(contracted, build_graph(&labels.relabel(&id_map, 29)?)?);
        }
    }

    #[test]
    fn boundary_lengths_and_strengths() {
        #[rustfmt::skip]
        let labels = Labels::new(&[3, 3], vec![
            1, 1, 2,
            1, 0, 2,
            3, 3, 3,
        ]).unwrap();
        let mut graph = build_graph(&labels).unwrap();
        let expected = [
            Border { regions: [1, 2], length: 1, strength: 1.0 },
            Border { regions: [1, 3], length: 1, strength: 3.0 },
            Border { regions: [2, 3], length: 1, strength: 5.0 },
        ];
        assert_eq!(graph.borders(), expected);
        graph.contract(&[0, 1, 1, 2]).unwrap();
        assert_eq!(graph.borders(), [Border { regions: [1, 2], length: 2, strength: 8.0 }]);
    }

    #[test]
    fn single_region_has_no_boundaries() {
        let labels = Labels::new(&[2, 2], vec![1; 4]).unwrap();
        let graph =
            RegionGraph::new(&labels, Connectivity::Full, Control::NONE, |_, _| 0.0).unwrap();
        assert_eq!(graph.borders(), []);
    }
}
