//! Prefix sums, which turn the counts of a counting sort into output positions.

use std::ops::Add;

/// Replaces each of `counts` by the sum of the preceding counts, and returns the total.
#[inline]
pub(crate) fn compute_exclusive_prefix_sums<Count>(counts: &mut [Count]) -> Count
where
    Count: Copy + Default + Add<Output = Count>,
{
    let mut total = Count::default();
    for entry in counts {
        let count = std::mem::replace(entry, total);
        total = total + count;
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_preceding_counts() {
        let mut counts = [2, 0, 3, 1];
        assert_eq!(compute_exclusive_prefix_sums(&mut counts), 6);
        assert_eq!(counts, [0, 2, 2, 5]);
    }
}
