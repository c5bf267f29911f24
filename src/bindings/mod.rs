//! The C and Python bindings. They convert arguments and results, and call the rest of the crate.

#[cfg(feature = "capi")]
mod c;
#[cfg(any(feature = "capi", feature = "python"))]
mod pool;
#[cfg(feature = "python")]
mod python;
