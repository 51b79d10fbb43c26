// SPDX-License-Identifier: MIT
//! Whose events are counted or sampled.

use crate::ffi::Argument;
use crate::{Error, Result};
use std::path::PathBuf;

/// What a [`Set`](crate::Set) counts, or a [`Profiler`](crate::Profiler) samples.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Scope {
    /// Everything that runs.
    System,
    /// The thread that opens it, whichever thread uses it later.
    CurrentThread,
    /// The present and future threads of this process.
    CurrentProcess,
    /// The thread with this id, as from `gettid`.
    Thread(u32),
    /// The present and future threads of the process with this id.
    Process(u32),
    /// The tasks of a cgroup and of those below it: its directory, or its path below the cgroup
    /// mount.
    Cgroup(PathBuf),
}

impl Scope {
    pub(crate) fn pid(&self) -> Result<i32> {
        match *self {
            Self::Thread(id) | Self::Process(id) => {
                i32::try_from(id).map_err(|_| Error::out_of_range("pid", id as usize))
            }
            _ => Ok(0),
        }
    }

    pub(crate) fn cgroup(&self) -> Result<Argument> {
        let path = match self {
            Self::Cgroup(path) => Some(path),
            _ => None,
        };
        Argument::optional("the cgroup's path", path)
    }
}
