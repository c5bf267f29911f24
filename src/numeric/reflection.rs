//! Symmetric boundary extension, `c b a | a b c | c b a`, which SciPy calls `reflect`.

/// Reflects `index` into `0..len`.
#[inline(always)]
pub(crate) fn reflect_index(index: isize, len: usize) -> usize {
    let non_negative = index.max(-1 - index) as usize;
    if non_negative < len {
        return non_negative;
    }
    let phase = non_negative % (2 * len);
    phase.min(2 * len - 1 - phase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reflects_repeatedly() {
        let indices: Vec<_> = (-4..8).map(|index| reflect_index(index, 3)).collect();
        assert_eq!(indices, [2, 2, 1, 0, 0, 1, 2, 2, 1, 0, 0, 1]);
    }
}
