// SPDX-License-Identifier: MIT
//! Replaces the loader, with the `static` feature.

use crate::table::BUILT_IN;
use crate::{Library, LoadError};
use std::path::Path;

const IN_USE: &str = "another libperfattach is in use; the static feature has built it in";

pub(crate) fn load() -> Result<&'static Library, LoadError> {
    Ok(&BUILT_IN)
}

pub(crate) unsafe fn load_from(path: &Path) -> Result<&'static Library, LoadError> {
    Err(LoadError::new(format_args!("{path:?}"), IN_USE))
}

pub(crate) unsafe fn load_from_bytes(_: &[u8]) -> Result<&'static Library, LoadError> {
    Err(LoadError::new("the library from memory", IN_USE))
}
