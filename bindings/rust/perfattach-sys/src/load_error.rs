// SPDX-License-Identifier: MIT
//! Why the library could not be loaded.

use std::{error, fmt};

/// Why the library could not be loaded, and what to do about it.
#[derive(Clone, Debug)]
pub struct LoadError(String);

impl LoadError {
    pub(crate) fn new(what: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self(format!("cannot load {what}: {cause}"))
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl error::Error for LoadError {}
