// SPDX-License-Identifier: MIT
//! Choosing and loading the C library.

use crate::ffi::text;
use crate::sys::Library;
use crate::{Error, Result};
use std::path::Path;

pub(crate) fn library() -> Result<&'static Library> {
    Library::load().map_err(Error::no_library)
}

/// Loads the library from the loader's search path now, instead of at the first call that needs it.
///
/// It is never unloaded. A failure is not remembered, so a later call can succeed.
pub fn load() -> Result<()> {
    library().map(drop)
}

/// Loads the library from `path`. Call it before anything else in this crate.
///
/// It fails if a library from another file is in use, as the linked one always is with the
/// `pkg-config` or `static` feature.
///
/// # Safety
///
/// Loading a file runs its code. If `path` is a shared library, it must be `libperfattach.so.0`,
/// under any name.
pub unsafe fn load_from(path: impl AsRef<Path>) -> Result<()> {
    // SAFETY: guaranteed by the caller.
    unsafe { Library::load_from(path) }.map(drop).map_err(Error::no_library)
}

/// Loads the library from the contents of its file, such as [`include_bytes!`] provides. Call it
/// before anything else in this crate.
///
/// The file should be the portable build for the program's C library, which needs nothing else
/// installed. Nothing is written to disk, and `/proc` must be mounted. It fails if another library
/// is in use.
///
/// # Safety
///
/// Loading runs the code. If the bytes are a shared library, it must be `libperfattach.so.0`.
pub unsafe fn load_from_bytes(library: &[u8]) -> Result<()> {
    // SAFETY: guaranteed by the caller.
    unsafe { Library::load_from_bytes(library) }.map(drop).map_err(Error::no_library)
}

/// Returns the version of the library, as `MAJOR.MINOR.PATCH`.
pub fn version() -> Result<&'static str> {
    let version = function!(library()?, perfattach_version)?;
    // SAFETY: the string is static, and the library is never unloaded.
    Ok(unsafe { text(version()) })
}
