//! Run-time SIMD dispatch. No other module depends on the instruction set.
//!
//! A kernel is written once, as a plain loop that the compiler vectorizes or with the fixed-width
//! types of [`fearless_simd`]. Kernels sum in a fixed order and avoid fused multiply-add, so their
//! results are bit-identical on every instruction set. So is `reduce_sum`, which sums the lanes of
//! a vector.

pub(crate) mod load;
pub(crate) mod math;
pub(crate) mod transpose;

/// The number of lanes in the vector type of the kernels, [`fearless_simd::f32x16`].
pub(crate) const LANES: usize = 16;

/// Compiles an expression for every instruction set, and runs the best version that the processor
/// supports. Functions that it calls must be `#[inline(always)]` to be compiled with it.
///
/// The form `vectorized!(simd => ...)` binds the token that explicit vector types require.
macro_rules! vectorized {
    ($simd:ident => $kernel:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $kernel)
    };
    ($kernel:expr) => {
        $crate::numeric::simd::vectorized!(_simd => $kernel)
    };
}
pub(crate) use vectorized;
