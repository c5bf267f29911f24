//! Fallible allocation, for buffers whose size depends on the input. These functions return an
//! error where `vec!` would abort.

use bytemuck::Zeroable;

use crate::{Error, Result};

/// Allocates `len` zeros. Large blocks are not written here, so that their page faults can occur
/// on several threads in parallel.
pub(crate) fn allocate_zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let buffer = bytemuck::try_zeroed_vec(len).map_err(|()| create_allocation_error::<T>(len))?;
    advise_huge_pages(&buffer);
    Ok(buffer)
}

/// Allocates `plane_count` separate vectors of `len` zeros.
pub(crate) fn allocate_planes<T: Zeroable>(plane_count: usize, len: usize) -> Result<Vec<Vec<T>>> {
    (0..plane_count).map(|_| allocate_zeroed(len)).collect()
}

/// Allocates an empty vector that holds `capacity` elements without reallocating.
pub(crate) fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(capacity).map_err(|_| create_allocation_error::<T>(capacity))?;
    advise_huge_pages(&buffer);
    Ok(buffer)
}

/// Allocates `len` clones of `value`.
pub(crate) fn allocate_filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    collect(std::iter::repeat_n(value, len))
}

/// Collects `items` into a vector with a single allocation.
pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut buffer = with_capacity(items.len())?;
    buffer.extend(items);
    Ok(buffer)
}

/// Copies `items` into a new vector.
pub(crate) fn copy_slice<T: Copy>(items: &[T]) -> Result<Vec<T>> {
    collect(items.iter().copied())
}

/// Reserves capacity for `additional` more elements.
pub(crate) fn reserve<T>(buffer: &mut Vec<T>, additional: usize) -> Result<()> {
    buffer
        .try_reserve(additional)
        .map_err(|_| create_allocation_error::<T>(buffer.len().saturating_add(additional)))
}

fn create_allocation_error<T>(len: usize) -> Error {
    Error::OutOfMemory { bytes: len.saturating_mul(size_of::<T>()) }
}

/// Requests transparent huge pages for `buffer`. Without them, page faults on large images cost as
/// much as the arithmetic: see the `allocate` kernel benchmark.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
fn advise_huge_pages<T>(buffer: &Vec<T>) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let start = buffer.as_ptr().cast::<u8>().cast_mut();
    let alignment_offset = start.align_offset(HUGE_PAGE_BYTES);
    let aligned_bytes = (buffer.capacity() * size_of::<T>()).saturating_sub(alignment_offset);
    let advised_bytes = aligned_bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if advised_bytes > 0 {
        // SAFETY: the range is inside the vector's allocation, and this advice changes neither its
        // contents nor its protection. A failure is harmless.
        unsafe {
            libc::madvise(start.add(alignment_offset).cast(), advised_bytes, libc::MADV_HUGEPAGE)
        };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages<T>(_: &[T]) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn oversized_allocations_return_errors() {
        assert_eq!(allocate_zeroed::<u32>(1 << 60), Err(Error::OutOfMemory { bytes: 1 << 62 }));
        assert_eq!(
            allocate_filled(1u64, usize::MAX),
            Err(Error::OutOfMemory { bytes: usize::MAX })
        );
    }
}
