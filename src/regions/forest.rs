//! Conversion of a union-find forest to region ids, in place.

use std::hint::select_unpredictable;

/// Sets each of `ids` to the id of its tree, from 1 in order of the roots, and returns the count.
///
/// `get_parent` receives an index and the old value of `ids` there, and returns that index for a
/// root and otherwise a lower one. A tree whose root fails `is_valid` gets 0.
#[inline(always)]
pub(super) fn number_trees(
    ids: &mut [u32],
    get_parent: impl Fn(usize, u32) -> u32,
    is_valid: impl Fn(usize) -> bool,
) -> usize {
    let mut count = 0;
    // Branch-free. A parent precedes its child, so it already holds its id.
    for index in 0..ids.len() {
        let parent = get_parent(index, ids[index]) as usize;
        let is_root = parent == index;
        let valid_bit = u32::from(is_valid(index));
        count += u32::from(is_root) & valid_bit;
        ids[index] = select_unpredictable(is_root, count * valid_bit, ids[parent]);
    }
    count as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skips_invalid_trees() {
        let mut ids = [0, 1, 0, 1, 4, 2];
        let count = number_trees(&mut ids, |_, parent| parent, |index| index != 1 && index != 3);
        assert_eq!(count, 2);
        assert_eq!(ids, [1, 0, 1, 0, 2, 1]);
    }
}
