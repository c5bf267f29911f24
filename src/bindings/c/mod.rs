//! The C interface. `include/partita.h` is generated from it, so doc comments use the C names.
//!
//! Every `unsafe fn` here has the safety contract stated at the top of the header: a pointer is
//! null, misaligned, or valid for its type throughout the call. Only `pointers`, `checked_array`
//! and `runner` dereference pointers, and the other modules forward that contract to them.

#![expect(unsafe_code)]
#![expect(unreachable_pub, reason = "the header is generated from the `pub` items")]

mod array;
mod checked_array;
#[cfg(test)]
mod fuzz;
#[expect(unsafe_op_in_unsafe_fn)]
mod guided;
#[expect(unsafe_op_in_unsafe_fn)]
mod hierarchy;
#[expect(unsafe_op_in_unsafe_fn)]
mod image;
#[expect(unsafe_op_in_unsafe_fn)]
mod live_wire;
#[expect(unsafe_op_in_unsafe_fn)]
mod options;
#[expect(unsafe_op_in_unsafe_fn)]
mod partitions;
mod pointers;
mod runner;
mod status;

/// Returns the library's version, such as "0.1.0". It should equal `PARTITA_VERSION`.
#[unsafe(no_mangle)]
pub extern "C" fn partita_version() -> *const std::ffi::c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
