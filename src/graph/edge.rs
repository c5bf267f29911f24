//! Weighted edges and their sort order.

use std::ops::{Add, Div};

use bytemuck::Zeroable;

use crate::numeric::sort_key::SortKey;

/// An edge weight: `f32` for pixel graphs, to save memory, and `f64` for user-supplied weights.
pub(crate) trait Weight:
    Copy + Send + Sync + Zeroable + PartialOrd + Add<Output = Self> + Div<Output = Self>
{
    /// Returns an integer with the same ordering as the weight.
    fn to_radix_key(self) -> u64;
    fn from_count(count: u32) -> Self;
}

impl Weight for f32 {
    /// The weights of pixel graphs are distances, so the sign bit is clear.
    #[inline(always)]
    fn to_radix_key(self) -> u64 {
        self.to_bits().into()
    }

    #[inline(always)]
    fn from_count(count: u32) -> Self {
        count as f32
    }
}

impl Weight for f64 {
    #[inline(always)]
    fn to_radix_key(self) -> u64 {
        self.to_sort_key()
    }

    #[inline(always)]
    fn from_count(count: u32) -> Self {
        count.into()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Zeroable)]
pub(crate) struct Edge<W> {
    pub weight: W,
    /// Unique within the graph. Edges of equal weight are ordered by ascending id.
    pub id: u32,
    pub endpoints: [u32; 2],
}

impl<W: Weight> Edge<W> {
    /// Returns a key that orders edges by weight, and then by id.
    #[inline(always)]
    pub(crate) fn get_order_key(&self) -> (u64, u32) {
        (self.weight.to_radix_key(), self.id)
    }
}
