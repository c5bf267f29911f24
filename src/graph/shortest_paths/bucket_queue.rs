//! Dial's bucket queue, extended to give exact distances for real-valued costs.
//!
//! A bucket is drained in arbitrary order. Entries that this pushes into the same bucket go to a
//! binary heap, which is then drained in order and corrects any node that was scanned too early.
//! No node is therefore scanned more than twice, and the heap receives mostly arcs whose cost is
//! far below or far above the typical cost.

use std::collections::BinaryHeap;

use bytemuck::Zeroable;

use crate::{Error, Result, memory};

/// The number of buckets in the ring buffer.
const RING_LEN: usize = 1 << 10;

/// A distance, encoded so that zeroed memory means infinity and a shorter one compares greater.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Zeroable)]
pub(super) struct DistanceKey(i64);

impl DistanceKey {
    pub(super) const UNREACHED: Self = Self(0);
    const INFINITY_BITS: i64 = f64::INFINITY.to_bits() as i64;

    #[inline(always)]
    pub(super) fn from_distance(distance: f64) -> Self {
        Self(Self::INFINITY_BITS.wrapping_sub(distance.to_bits() as i64))
    }

    #[inline(always)]
    pub(super) fn to_distance(self) -> f64 {
        f64::from_bits(Self::INFINITY_BITS.wrapping_sub(self.0) as u64)
    }

    #[inline(always)]
    pub(super) fn is_shorter_than(self, other: Self) -> bool {
        self > other
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Zeroable)]
pub(crate) struct QueueEntry {
    pub(super) key: DistanceKey,
    pub(super) node: u32,
}

/// Returns a bucket width such that few of `sampled_costs` are smaller than one bucket, and few
/// are larger than the ring.
pub(crate) fn estimate_bucket_width(sampled_costs: impl Iterator<Item = f64>) -> f64 {
    let mut costs: Vec<_> = sampled_costs.filter(|cost| cost.is_normal()).collect();
    costs.sort_unstable_by(f64::total_cmp);
    let get_percentile =
        |percent: usize| costs.get(costs.len() * percent / 100).copied().unwrap_or(1.0);
    (get_percentile(5) / 2.0).max(get_percentile(75) / (RING_LEN / 4) as f64)
}

pub(super) struct BucketQueue {
    inverse_bucket_width: f64,
    /// The index of the bucket that is being drained. All nodes in earlier buckets are settled.
    current_bucket: i64,
    ring: Box<[Vec<QueueEntry>; RING_LEN]>,
    /// One bit per ring slot, set if the slot may be non-empty.
    occupancy_bits: [u64; RING_LEN / 64],
    /// The allocations of drained buckets, which are still in the cache.
    free_buckets: Vec<Vec<QueueEntry>>,
    heap: BinaryHeap<QueueEntry>,
}

impl BucketQueue {
    pub(super) fn new(bucket_width: f64) -> Self {
        Self {
            inverse_bucket_width: (1.0 / bucket_width).clamp(f64::MIN_POSITIVE, f64::MAX),
            current_bucket: -1,
            ring: Box::new([const { Vec::new() }; RING_LEN]),
            occupancy_bits: [0; RING_LEN / 64],
            free_buckets: Vec::new(),
            heap: BinaryHeap::new(),
        }
    }

    /// Returns the bucket index of `distance`, saturating at 10¹⁸.
    #[inline(always)]
    fn get_bucket_index(&self, distance: f64) -> i64 {
        (distance * self.inverse_bucket_width).min(1e18) as i64
    }

    /// Returns whether the bucket of `distance` and all earlier buckets have been drained.
    pub(super) fn is_drained_up_to(&self, distance: f64) -> bool {
        self.get_bucket_index(distance) < self.current_bucket
    }

    /// Pushes `entry` if `condition` holds. Pushes to the ring do not branch on `condition`.
    #[inline(always)]
    pub(super) fn push_if(&mut self, condition: bool, entry: QueueEntry) -> Result<()> {
        let bucket_index = self.get_bucket_index(entry.key.to_distance());
        if (1..RING_LEN as i64).contains(&(bucket_index - self.current_bucket)) {
            let slot = bucket_index as usize % RING_LEN;
            let bucket = &mut self.ring[slot];
            if bucket.len() == bucket.capacity() {
                if bucket.is_empty() {
                    *bucket = self.free_buckets.pop().unwrap_or_default();
                }
                memory::reserve(bucket, 16)?;
            }
            bucket.push(entry);
            bucket.truncate(bucket.len() - usize::from(!condition));
            self.occupancy_bits[slot / 64] |= 1 << (slot % 64);
        } else if condition {
            let bytes = size_of_val(self.heap.as_slice());
            self.heap.try_reserve(1).map_err(|_| Error::OutOfMemory { bytes })?;
            self.heap.push(entry);
        }
        Ok(())
    }

    /// Moves entries of the current bucket to `batch`, skipping those that no longer match
    /// `distance_keys`. Returns their count, which is 0 only if the bucket is drained.
    #[inline(always)]
    pub(super) fn pop_batch(
        &mut self,
        batch: &mut [QueueEntry],
        distance_keys: &[DistanceKey],
    ) -> usize {
        let is_up_to_date = |entry: QueueEntry| distance_keys[entry.node as usize] == entry.key;
        let bucket = &mut self.ring[self.current_bucket as usize % RING_LEN];
        let mut batch_len = 0;
        while batch_len == 0 && !bucket.is_empty() {
            for entry in bucket.drain(bucket.len().saturating_sub(batch.len())..) {
                // Branch-free append.
                batch[batch_len] = entry;
                batch_len += usize::from(is_up_to_date(entry));
            }
        }
        while batch_len == 0
            && self.peek_heap_bucket().is_some_and(|index| index <= self.current_bucket)
        {
            batch[0] = self.heap.pop().unwrap_or_default();
            batch_len = usize::from(is_up_to_date(batch[0]));
        }
        batch_len
    }

    /// Returns the bucket index of the shortest distance in the heap.
    fn peek_heap_bucket(&self) -> Option<i64> {
        self.heap.peek().map(|entry| self.get_bucket_index(entry.key.to_distance()))
    }

    /// Advances from a drained bucket to the next occupied one. Returns whether there is one.
    pub(super) fn advance_bucket(&mut self) -> bool {
        let slot = self.current_bucket as usize % RING_LEN;
        self.occupancy_bits[slot / 64] &= !(1 << (slot % 64));
        if self.ring[slot].capacity() > 0 {
            self.free_buckets.push(std::mem::take(&mut self.ring[slot]));
        }
        let candidates = self.find_next_ring_bucket().into_iter().chain(self.peek_heap_bucket());
        self.current_bucket = candidates.min().unwrap_or(i64::MAX);
        self.current_bucket != i64::MAX
    }

    /// Returns the index of the first bucket from the current one whose occupancy bit is set.
    #[inline]
    fn find_next_ring_bucket(&self) -> Option<i64> {
        let current_slot = self.current_bucket as usize % RING_LEN;
        let mut offset = 0;
        while offset < RING_LEN {
            let slot = (current_slot + offset) % RING_LEN;
            let bits = self.occupancy_bits[slot / 64] >> (slot % 64);
            if bits != 0 {
                return Some(
                    self.current_bucket + offset as i64 + i64::from(bits.trailing_zeros()),
                );
            }
            offset += 64 - slot % 64;
        }
        None
    }

    /// Empties the queue, and calls `visit` with the node of every removed entry.
    pub(super) fn clear(&mut self, visit: impl FnMut(u32)) {
        let ring_entries = self.ring.iter_mut().flat_map(|bucket| bucket.drain(..));
        ring_entries.chain(self.heap.drain()).map(|entry| entry.node).for_each(visit);
        self.current_bucket = -1;
        self.occupancy_bits = [0; RING_LEN / 64];
    }
}
