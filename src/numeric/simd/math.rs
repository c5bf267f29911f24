//! Elementary functions without branches or library calls, so that loops over them vectorize and
//! are bit-identical on every platform. The error is a few ULP.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::iter::Sum;
use std::ops::{Add, Mul, Sub};

/// Returns eˣ, with `x` clamped so that the result is a normal number.
///
/// With x = k ln 2 + r for an integer k, the result is 2ᵏ times the Taylor series of eʳ.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    // Adding 1.5 * 2²³ leaves the nearest integer in the low bits of the mantissa.
    const ROUNDING_BIAS: f32 = 12_582_912.0;
    // ln 2 as a sum of two terms. The first has few enough bits that its products are exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
    let x = x.clamp(-87.0, 88.0);
    let biased_k = x * LOG2_E + ROUNDING_BIAS;
    let k = biased_k - ROUNDING_BIAS;
    let r = x - k * LN_2_HIGH - k * LN_2_LOW;
    let high_order_terms = 1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0)));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * high_order_terms));
    let power_of_two = f32::from_bits(biased_k.to_bits().wrapping_add(127) << 23);
    series * power_of_two
}

/// Returns the natural logarithm of a positive normal number.
///
/// The logarithm of the mantissa m is the series of 2 artanh(s), where s = (m − 1) / (m + 1).
#[inline(always)]
pub(crate) fn ln(x: f32) -> f32 {
    let exponent = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let mantissa = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let s2 = s * s;
    exponent as f32 * LN_2 + s * (2.0 + s2 * (2.0 / 3.0 + s2 * (2.0 / 5.0 + s2 * (2.0 / 7.0))))
}

/// Returns `base` to the power of `exponent`, for a positive normal `base`.
#[inline(always)]
pub(crate) fn pow(base: f32, exponent: f32) -> f32 {
    exp(exponent * ln(base))
}

/// Returns the minimum in one instruction. `f32::min` takes three, because it handles NaN.
#[inline(always)]
pub(crate) fn fast_min<T: PartialOrd>(left: T, right: T) -> T {
    if left < right { left } else { right }
}

/// Returns the maximum in one instruction. `f32::max` takes three, because it handles NaN.
#[inline(always)]
pub(crate) fn fast_max<T: PartialOrd>(left: T, right: T) -> T {
    if left > right { left } else { right }
}

/// Returns the dot product a · b of short vectors, such as one pixel's bands, summed in order.
#[inline(always)]
pub(crate) fn dot<T: Copy + Mul<Output = T> + Sum>(a: &[T], b: &[T]) -> T {
    a.iter().zip(b).map(|(&a, &b)| a * b).sum()
}

/// Returns the squared Euclidean distance ‖a − b‖² of short vectors, summed in order.
#[inline(always)]
pub(crate) fn compute_squared_distance<T>(a: &[T], b: &[T]) -> T
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Sum,
{
    let square_difference = |a: T, b: T| (a - b) * (a - b);
    match (a, b) {
        (&[a0], &[b0]) => square_difference(a0, b0),
        (&[a0, a1, a2], &[b0, b1, b2]) => {
            square_difference(a0, b0) + square_difference(a1, b1) + square_difference(a2, b2)
        }
        _ => a.iter().zip(b).map(|(&a, &b)| square_difference(a, b)).sum(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_match_std() {
        for x in (-8600..8700).map(|i| i as f32 / 100.0) {
            let expected = f64::from(x).exp();
            assert!((f64::from(exp(x)) / expected - 1.0).abs() < 4e-7, "exp({x})");
            assert!((ln(expected as f32) - x).abs() <= 3e-7 * x.abs().max(1.0), "ln(exp({x}))");
        }
    }
}
