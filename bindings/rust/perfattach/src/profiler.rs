// SPDX-License-Identifier: MIT
//! Sampling the stacks of a process, a container or the whole machine.

use crate::ffi::{Argument, Handle};
use crate::{sys, Filter, Profile, ProfilerBuilder, Result, Source};
use std::path::Path;

/// Collects samples on a thread of its own, until they are taken as a [`Profile`].
///
/// Dropping it stops it, and frees the samples not yet taken. Its profiles stay valid.
#[derive(Debug)]
pub struct Profiler {
    pub(crate) handle: Handle<sys::perfattach_profiler>,
}

// SAFETY: the library ties no profiler to the thread that opened it.
unsafe impl Send for Profiler {}
// SAFETY: any thread may make any call at any time, except close, which needs ownership.
unsafe impl Sync for Profiler {}

/// A profiler's current state.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct ProfilerInfo {
    /// The samples that the next profile holds so far.
    pub reported: u64,
    /// The samples lost so far.
    pub lost: u64,
    /// The bytes of the memory budget in use.
    pub memory: u64,
    /// The source in use.
    pub source: Source,
    /// The limit on user stack bytes per sample, which can be less than requested.
    pub stack_bytes: usize,
    /// Whether it is started.
    pub running: bool,
}

impl Profiler {
    /// Opens a profiler with the default options. It opens stopped.
    pub fn open<'fd>(filter: impl Into<Filter<'fd>>) -> Result<Self> {
        Self::builder(filter).open()
    }

    /// Returns a builder for a profiler on a [`Scope`](crate::Scope) or another [`Filter`].
    pub fn builder<'fd>(filter: impl Into<Filter<'fd>>) -> ProfilerBuilder<'fd> {
        ProfilerBuilder::new(filter.into())
    }

    /// Starts sampling.
    pub fn start(&self) -> Result<()> {
        // SAFETY: the profiler is open.
        unsafe { call!(self.perfattach_profiler_start()) }.map(drop)
    }

    /// Stops sampling. The samples so far are kept for the next take.
    pub fn stop(&self) -> Result<()> {
        // SAFETY: the profiler is open.
        unsafe { call!(self.perfattach_profiler_stop()) }.map(drop)
    }

    /// Returns the samples since the last take as a profile, with its frames named. Sampling does
    /// not pause.
    pub fn take(&self) -> Result<Profile> {
        let library = self.handle.library;
        // SAFETY: the profiler is open, and the profile does not depend on it.
        let handle = unsafe {
            Handle::open(library, library.perfattach_profile_close, |profile| {
                call!(self.perfattach_profiler_take(profile))
            })
        }?;
        Ok(Profile { handle })
    }

    /// Replaces the mount namespaces of a [`Filter::Namespaces`] profiler, at any time. An id is
    /// the inode number of `/proc/PID/ns/mnt`.
    pub fn set_namespaces(&self, ids: &[u64]) -> Result<()> {
        // SAFETY: the profiler is open, and it copies the ids.
        unsafe { call!(self.perfattach_profiler_set_namespaces(ids.as_ptr(), ids.len())) }.map(drop)
    }

    /// Labels a mount namespace's stacks in the profiles taken from now on.
    /// `None` removes the label.
    ///
    /// The label overrides a cgroup's label with the same key.
    pub fn label_namespace(&self, id: u64, key: &str, value: Option<&str>) -> Result<()> {
        let (key, value) = label(key, value)?;
        // SAFETY: the profiler is open, and it copies the strings.
        unsafe { call!(self.perfattach_profiler_label_namespace(id, key.as_ptr(), value.as_ptr())) }
            .map(drop)
    }

    /// Labels the stacks of a cgroup and of those below it, in the profiles taken from now on.
    /// `None` removes the label.
    ///
    /// The cgroup need not exist. A deeper cgroup's label overrides an ancestor's with the same
    /// key.
    pub fn label_cgroup(
        &self,
        cgroup: impl AsRef<Path>,
        key: &str,
        value: Option<&str>,
    ) -> Result<()> {
        let cgroup = Argument::new("the cgroup's path", cgroup.as_ref())?;
        let (key, value) = label(key, value)?;
        let (cgroup, key, value) = (cgroup.as_ptr(), key.as_ptr(), value.as_ptr());
        // SAFETY: the profiler is open, and it copies the strings.
        unsafe { call!(self.perfattach_profiler_label_cgroup(cgroup, key, value)) }.map(drop)
    }

    /// Returns the profiler's current state.
    pub fn info(&self) -> Result<ProfilerInfo> {
        // SAFETY: the profiler is open.
        let raw: sys::perfattach_profiler_info =
            unsafe { get_info!(self.perfattach_profiler_get_info) }?;
        Ok(ProfilerInfo {
            reported: raw.reported,
            lost: raw.lost,
            memory: raw.memory,
            source: raw.source.into(),
            stack_bytes: raw.stack_bytes as usize,
            running: raw.running != 0,
        })
    }
}

fn label(key: &str, value: Option<&str>) -> Result<(Argument, Argument)> {
    Ok((Argument::new("the label's key", key)?, Argument::optional("the label's value", value)?))
}
