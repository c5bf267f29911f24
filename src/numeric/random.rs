//! The SplitMix64 pseudorandom number generator (Steele, Lea and Flood, OOPSLA 2014).

use crate::{Result, memory};

/// The generator's state, initialized with a seed. The generator is implemented here so that no
/// dependency update can change its sequence, and with it the results.
pub(crate) struct SplitMix64(pub u64);

/// 2⁶⁴ divided by the golden ratio.
const INCREMENT: u64 = 0x9e37_79b9_7f4a_7c15;

impl SplitMix64 {
    /// Returns the output at `index` of the sequence for seed 0, in constant time.
    #[inline]
    pub(crate) fn hash_index(index: u64) -> u64 {
        Self(index.wrapping_mul(INCREMENT)).next_u64()
    }

    #[inline]
    pub(crate) fn next_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(INCREMENT);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// Returns a uniformly distributed number in `[0, 1)`.
    pub(crate) fn next_f64(&mut self) -> f64 {
        (self.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Returns a uniformly distributed index in `0..len`.
    pub(crate) fn next_index(&mut self, len: usize) -> usize {
        ((u128::from(self.next_u64()) * len as u128) >> 64) as usize
    }

    /// Returns one index from each of `sample_size` equal strata of `0..len`, in ascending order.
    /// Returns all indices if `len <= sample_size`.
    pub(crate) fn sample_stratified(
        &mut self,
        len: usize,
        sample_size: usize,
    ) -> Result<Vec<usize>> {
        let stratum_count = sample_size.min(len);
        let get_start =
            |stratum: usize| (stratum as u64 * len as u64 / stratum_count as u64) as usize;
        memory::collect((0..stratum_count).map(|stratum| {
            let start = get_start(stratum);
            let end = get_start(stratum + 1);
            start + self.next_index(end - start)
        }))
    }
}
