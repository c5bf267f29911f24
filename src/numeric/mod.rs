//! Numerical building blocks that are independent of images.

pub(crate) mod cholesky;
pub(crate) mod prefix_sum;
pub(crate) mod radix_sort;
pub(crate) mod random;
pub(crate) mod reflection;
pub(crate) mod simd;
pub(crate) mod sort_key;
pub(crate) mod task_chunks;
