// SPDX-License-Identifier: MIT
//! Raw bindings to libperfattach. Most programs want the safe `perfattach` crate.
//!
//! Types and constants have their C names, and the C headers are their reference. Functions are
//! members of [`Library`], and are `None` if the library that was loaded is too old to have them.
//! Any release may append members to a struct, so end its literals with `..Default::default()`.
//!
//! ```
//! let library = perfattach_sys::Library::load()?;
//! let reason_name = library.perfattach_reason_name.ok_or("the library is too old")?;
//! // SAFETY: it takes any number, and returns a static string.
//! let name = unsafe {
//!     std::ffi::CStr::from_ptr(reason_name(perfattach_sys::PERFATTACH_REASON_NO_PMU))
//! };
//! assert_eq!(name.to_str()?, "no_pmu");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![warn(missing_docs, unsafe_op_in_unsafe_fn, clippy::undocumented_unsafe_blocks)]

mod loader;
mod table;

#[allow(missing_docs, non_camel_case_types, clippy::undocumented_unsafe_blocks)]
mod types {
    include!("generated/types.rs");
}

pub use loader::{LoadError, SONAME};
pub use table::Library;
pub use types::*;
