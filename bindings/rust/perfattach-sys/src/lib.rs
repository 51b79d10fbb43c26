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

mod load_error;
#[cfg_attr(feature = "static", path = "built_in.rs")]
mod loader;
#[cfg(not(feature = "static"))]
mod memfd;
mod table;

#[allow(missing_docs, non_camel_case_types, clippy::undocumented_unsafe_blocks)]
mod types {
    include!("generated/types.rs");
}

pub use load_error::LoadError;
pub use table::Library;
pub use types::*;

use std::path::Path;

/// The name that the dynamic loader is asked for.
pub const SONAME: &str = "libperfattach.so.0";

impl Library {
    /// Returns the library in use, or else loads [`SONAME`] from the loader's search path.
    ///
    /// It is never unloaded. A failure is not remembered, so a later call can succeed.
    pub fn load() -> Result<&'static Self, LoadError> {
        loader::load()
    }

    /// Loads the library from `path`, for the rest of the process's life.
    ///
    /// It fails if a library from another file is in use, as the linked one always is with the
    /// `pkg-config` or `static` feature.
    ///
    /// # Safety
    ///
    /// Loading a file runs its code. If `path` is a shared library, it must be libperfattach, with
    /// the SONAME of these bindings.
    pub unsafe fn load_from(path: impl AsRef<Path>) -> Result<&'static Self, LoadError> {
        // SAFETY: guaranteed by the caller.
        unsafe { loader::load_from(path.as_ref()) }
    }

    /// Loads the library from the contents of its file. It fails if another library is in use.
    ///
    /// # Safety
    ///
    /// As for [`Library::load_from`].
    pub unsafe fn load_from_bytes(image: &[u8]) -> Result<&'static Self, LoadError> {
        // SAFETY: guaranteed by the caller.
        unsafe { loader::load_from_bytes(image) }
    }
}
