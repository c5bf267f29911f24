//! The numeric types of capacities and flows.

use std::fmt::{Debug, Display};
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

use bytemuck::Pod;

/// A capacity type: `i32` or `i64`, which are exact, or `f32` or `f64`. `i32` is the fastest.
/// The trait is sealed.
///
/// ```
/// # use partita::{Control, graph::{Capacity, MaxFlow, Network, Run}};
/// # let chain = Network::from_edges(3, vec![[0, 1], [1, 2]])?;
/// # let fill = |run: Run, values: &mut [i32]| values.copy_from_slice(&[5, 2][run.range]);
/// # let mut cut = MaxFlow::new(&chain, fill, Control::NONE)?;
/// // `cut` is a chain of three nodes, with capacities 5 and 2.
/// cut.set_terminal(0, i32::HARD)?;
/// cut.set_terminal(2, -i32::HARD)?;
/// cut.solve(Control::NONE)?;
/// assert_eq!(cut.flow(), 2i128);
/// # Ok::<(), partita::Error>(())
/// ```
#[expect(private_bounds)]
pub trait Capacity:
    Sealed
    + Pod
    + Send
    + Sync
    + Debug
    + Display
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
{
    /// The accumulator type for sums over all nodes or edges: `i128` or `f64`.
    type Total: Copy
        + Send
        + Sync
        + Debug
        + Default
        + PartialOrd
        + Sum
        + Add<Output = Self::Total>
        + Sub<Output = Self::Total>;
    /// The additive identity.
    #[doc(hidden)]
    const ZERO: Self;
    /// The terminal weight of a hard constraint, which forces a node to the source side. Its
    /// negation forces a node to the sink side.
    const HARD: Self;
    /// The largest finite value.
    #[doc(hidden)]
    const MAX: Self;
    /// Whether this is an integer type.
    #[doc(hidden)]
    const EXACT: bool;

    /// Converts to the accumulator type.
    #[doc(hidden)]
    fn to_total(self) -> Self::Total;
    /// Returns the nearest `f64`.
    #[doc(hidden)]
    fn to_f64(self) -> f64;
    /// Rounds toward zero and saturates, as `as` does.
    #[doc(hidden)]
    fn from_f64(value: f64) -> Self;
    /// Returns `self - other`, saturating at the type's limits. Equal infinities give zero.
    #[doc(hidden)]
    #[must_use]
    fn saturating_subtract(self, other: Self) -> Self;
}

/// Prevents other crates from implementing [`Capacity`].
trait Sealed {}

macro_rules! impl_capacity {
    ($type:ty, $total:ty, $hard:ident, $is_exact:expr, $subtract:expr) => {
        impl Sealed for $type {}

        impl Capacity for $type {
            type Total = $total;
            const ZERO: Self = 0 as $type;
            const HARD: Self = <$type>::$hard;
            const MAX: Self = <$type>::MAX;
            const EXACT: bool = $is_exact;

            #[inline(always)]
            fn to_total(self) -> $total {
                self.into()
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $type
            }

            #[inline(always)]
            fn saturating_subtract(self, other: Self) -> Self {
                $subtract(self, other)
            }
        }
    };
}

impl_capacity!(i32, i128, MAX, true, i32::saturating_sub);
impl_capacity!(i64, i128, MAX, true, i64::saturating_sub);
impl_capacity!(f32, f64, INFINITY, false, |left, right| if left == right {
    0.0
} else {
    left - right
});
impl_capacity!(f64, f64, INFINITY, false, |left, right| if left == right {
    0.0
} else {
    left - right
});

/// Returns the minimum of two values, or `left` if they are unordered.
#[inline(always)]
pub(crate) fn partial_min<C: PartialOrd>(left: C, right: C) -> C {
    if right < left { right } else { left }
}

/// Returns the maximum of two values, or `left` if they are unordered.
#[inline(always)]
pub(crate) fn partial_max<C: PartialOrd>(left: C, right: C) -> C {
    if right > left { right } else { left }
}

/// Returns the largest capacity for which no sum overflows at a node with `degree` neighbors.
pub(crate) fn compute_max_capacity<C: Capacity>(degree: usize) -> C {
    C::from_f64(C::MAX.to_f64() / (8 * degree.max(1)) as f64)
}

/// Clamps `value` to the range from `-max_magnitude` to `max_magnitude`.
#[inline(always)]
pub(crate) fn clamp_magnitude<C: Capacity>(value: C, max_magnitude: C) -> C {
    partial_max(partial_min(value, max_magnitude), -max_magnitude)
}
