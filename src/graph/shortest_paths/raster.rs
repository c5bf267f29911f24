//! SIMD relaxation of the eight outgoing arcs of a pixel.

use std::array;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::bucket_queue::{DistanceKey, QueueEntry};
use super::{BatchScan, NODES_PER_BATCH, PathForest};
use crate::Result;
use crate::numeric::simd::vectorized;

/// The arc costs of an 8-connected image. Nodes are in raster order, with padding nodes before and
/// after the image for out-of-bounds neighbors.
pub(crate) trait RasterCosts {
    fn width(&self) -> u32;
    /// Returns the storage index of the arc costs of `node`, computing the costs if necessary.
    fn locate_costs(&mut self, node: u32) -> Result<usize>;
    /// Returns the costs of the arcs to the eight neighbors, in raster order. An infinite cost
    /// means that there is no arc.
    fn get_costs(&self, storage_index: usize) -> [f32; 8];
}

/// An 8-connected image as a graph that Dijkstra's algorithm can scan.
pub(crate) struct RasterGraph<'a, Costs>(pub &'a mut Costs);

impl<Costs: RasterCosts> BatchScan for RasterGraph<'_, Costs> {
    #[inline(always)]
    fn scan_batch(&mut self, batch: &[QueueEntry], forest: &mut PathForest) -> Result<()> {
        // Heap entries arrive one at a time, and should not pay for zeroing large buffers.
        if batch.len() <= 8 {
            self.scan_bounded_batch::<8>(batch, forest)
        } else {
            self.scan_bounded_batch::<NODES_PER_BATCH>(batch, forest)
        }
    }
}

impl<Costs: RasterCosts> RasterGraph<'_, Costs> {
    /// Scans at most `MAX_LEN` nodes. Each loop is short and does not branch on a distance, so its
    /// cache misses overlap.
    #[inline(never)]
    fn scan_bounded_batch<const MAX_LEN: usize>(
        &mut self,
        batch: &[QueueEntry],
        forest: &mut PathForest,
    ) -> Result<()> {
        let mut storage_indices = [0; MAX_LEN];
        let mut arc_costs = [[0.0; 8]; MAX_LEN];
        // One bit for each arc that shortens the distance of its head.
        let mut improvement_masks = [0u8; MAX_LEN];
        for (storage_index, entry) in storage_indices.iter_mut().zip(batch) {
            *storage_index = self.0.locate_costs(entry.node)?;
        }
        for (costs, &storage_index) in arc_costs.iter_mut().zip(&storage_indices[..batch.len()]) {
            *costs = self.0.get_costs(storage_index);
        }
        let width = self.0.width() as usize;
        let distance_keys = forest.distance_keys.as_slice();
        // Relative to the top left neighbor.
        let neighbor_offsets = [0, 1, 2, width, width + 2, 2 * width, 2 * width + 1, 2 * width + 2]
            .map(|offset| offset as u32);
        vectorized!(simd => for ((mask, costs), entry) in improvement_masks.iter_mut().zip(&arc_costs).zip(batch) {
            let top_left = entry.node as usize - width - 1;
            let get_row = |row: usize| &distance_keys[top_left + row * width..][..3];
            let top = get_row(0);
            let middle = get_row(1);
            let bottom = get_row(2);
            let neighbor_keys =
                [top[0], top[1], top[2], middle[0], middle[2], bottom[0], bottom[1], bottom[2]];
            let current: [f64; 8] = array::from_fn(|i| neighbor_keys[i].to_distance());
            let costs: [f64; 8] = array::from_fn(|i| costs[i].into());
            let candidates = f64x8::from_slice(simd, &costs) + entry.key.to_distance();
            *mask = candidates.simd_lt(f64x8::from_slice(simd, &current)).to_bitmask() as u8;
        });
        let mask_groups = (0..batch.len()).step_by(8).zip(improvement_masks.as_chunks().0);
        for (group_start, &masks) in mask_groups {
            let mut pending_bits = u64::from_le_bytes(masks);
            while pending_bits != 0 {
                let bit = pending_bits.trailing_zeros() as usize;
                pending_bits &= pending_bits - 1;
                let batch_index = group_start + bit / 8;
                let direction = bit % 8;
                let QueueEntry { key: tail_key, node: tail } = batch[batch_index];
                let cost = f64::from(arc_costs[batch_index][direction]);
                let key = DistanceKey::from_distance(tail_key.to_distance() + cost);
                let head = tail - width as u32 - 1 + neighbor_offsets[direction];
                forest.relax_arc(QueueEntry { key, node: head }, tail)?;
            }
        }
        Ok(())
    }
}
