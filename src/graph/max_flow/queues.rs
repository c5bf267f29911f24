//! The node containers of the max-flow algorithms.

use crate::{Result, memory};

/// Larger buckets are freed and not recycled: they would next hold a few nodes of another label
/// while retaining all their pages.
const MAX_RECYCLED_CAPACITY: usize = 512;

/// A double-ended bucket queue of nodes, keyed by distance label.
#[derive(Default)]
pub(super) struct LabelQueue {
    buckets: Vec<Vec<u32>>,
    /// Recycled allocations, so that memory use depends on the queue's length and not its history.
    free_buckets: Vec<Vec<u32>>,
    /// Only the buckets `start..end` may be non-empty.
    start: usize,
    end: usize,
}

impl LabelQueue {
    #[inline(always)]
    pub(super) fn push(&mut self, label: u32, node: usize) -> Result<()> {
        match self.buckets.get_mut(label as usize) {
            Some(bucket) if bucket.len() < bucket.capacity() => bucket.push(node as u32),
            _ => self.grow_bucket(label as usize)?.push(node as u32),
        }
        Ok(())
    }

    /// Returns the bucket of `label`, with capacity for one more node.
    #[inline(never)]
    fn grow_bucket(&mut self, label: usize) -> Result<&mut Vec<u32>> {
        if let Some(gap) = label.checked_sub(self.buckets.len()) {
            memory::reserve(&mut self.buckets, gap + 1)?;
            self.buckets.resize_with(label + 1, Vec::new);
        }
        if self.start < self.end {
            self.start = self.start.min(label);
            self.end = self.end.max(label + 1);
        } else {
            self.start = label;
            self.end = label + 1;
        }
        let bucket = &mut self.buckets[label];
        if bucket.is_empty() {
            *bucket = self.free_buckets.pop().unwrap_or_default();
        }
        memory::reserve(bucket, 1)?;
        Ok(bucket)
    }

    #[inline]
    pub(super) fn find_min_label(&mut self) -> Option<u32> {
        while self.start < self.end && self.buckets[self.start].is_empty() {
            self.start += 1;
        }
        (self.start < self.end).then_some(self.start as u32)
    }

    #[inline]
    pub(super) fn find_max_label(&mut self) -> Option<u32> {
        while self.start < self.end && self.buckets[self.end - 1].is_empty() {
            self.end -= 1;
        }
        (self.start < self.end).then(|| self.end as u32 - 1)
    }

    /// Removes and returns the bucket of `label`. Pass it to [`Self::recycle_bucket`] after use.
    #[inline]
    pub(super) fn take_bucket(&mut self, label: u32) -> Vec<u32> {
        std::mem::take(&mut self.buckets[label as usize])
    }

    #[inline]
    pub(super) fn recycle_bucket(&mut self, mut bucket: Vec<u32>) {
        if bucket.capacity() <= MAX_RECYCLED_CAPACITY {
            bucket.clear();
            self.free_buckets.push(bucket);
        }
    }
}

/// A stack of nodes with a branch-free conditional push, because arc saturation is unpredictable.
#[derive(Default)]
pub(super) struct NodeStack {
    buffer: Vec<u32>,
    len: usize,
}

impl NodeStack {
    /// Reserves space for `additional` calls of [`Self::push_if`], which does not allocate.
    #[inline(always)]
    pub(super) fn reserve(&mut self, additional: usize) -> Result<()> {
        if self.len + additional > self.buffer.len() {
            self.grow_buffer(additional + 256)
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn grow_buffer(&mut self, additional: usize) -> Result<()> {
        memory::reserve(&mut self.buffer, additional)?;
        self.buffer.resize(self.buffer.len() + additional, 0);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn push_if(&mut self, condition: bool, node: usize) {
        self.buffer[self.len] = node as u32;
        self.len += usize::from(condition);
    }

    /// Replaces the contents with the single `node`.
    #[inline(always)]
    pub(super) fn reset_to(&mut self, node: usize) -> Result<()> {
        self.len = 0;
        self.reserve(1)?;
        self.push_if(true, node);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<u32> {
        self.len = self.len.checked_sub(1)?;
        Some(self.buffer[self.len])
    }

    /// Removes and returns all nodes, in insertion order.
    #[inline(always)]
    pub(super) fn drain(&mut self) -> impl Iterator<Item = usize> {
        let len = std::mem::take(&mut self.len);
        self.buffer[..len].iter().map(|&node| node as usize)
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }
}
