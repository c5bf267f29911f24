//! Integer keys that sort in the same order as floating-point numbers.

/// A floating-point type that has an order-preserving integer encoding.
pub(crate) trait SortKey {
    type Key;

    /// Returns an integer with the same order as the number. Both zeros have the same key.
    fn to_sort_key(self) -> Self::Key;
}

macro_rules! impl_sort_key {
    ($($float:ty => $key:ty),*) => {$(
        impl SortKey for $float {
            type Key = $key;

            #[inline(always)]
            fn to_sort_key(self) -> $key {
                const SIGN_BIT: $key = 1 << (<$key>::BITS - 1);
                if self < 0.0 { !self.to_bits() } else { self.to_bits() | SIGN_BIT }
            }
        }
    )*};
}
impl_sort_key!(f32 => u32, f64 => u64);

/// Returns a key that orders by the non-negative `cost`, and then by `index`, which it stores in
/// its low 32 bits.
#[inline(always)]
pub(crate) fn pack_cost_key(cost: f32, index: usize) -> u64 {
    u64::from(cost.to_bits()) << 32 | index as u64
}

/// Returns the cost and the index in a key from [`pack_cost_key`].
#[inline(always)]
pub(crate) fn unpack_cost_key(key: u64) -> (f32, u32) {
    (f32::from_bits((key >> 32) as u32), key as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_preserve_order() {
        let values = [f32::NEG_INFINITY, -2.5, -1e-40, -0.0, 0.0, 1e-40, 2.5, f32::INFINITY];
        for left in values {
            for right in values {
                let expected = left.partial_cmp(&right);
                assert_eq!(left.to_sort_key().partial_cmp(&right.to_sort_key()), expected);
                let wide_keys = [left, right].map(|value| f64::from(value).to_sort_key());
                assert_eq!(wide_keys[0].partial_cmp(&wide_keys[1]), expected);
            }
        }
    }

    #[test]
    fn cost_key_round_trip() {
        assert_eq!(unpack_cost_key(pack_cost_key(1.5, 7)), (1.5, 7));
        assert!(pack_cost_key(1.5, 7) < pack_cost_key(2.0, 0));
    }
}
