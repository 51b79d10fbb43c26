// SPDX-License-Identifier: MIT
//! The options of a meter, and opening it.

use crate::ffi::{narrow, set_flag, Argument, Handle};
use crate::library::library;
use crate::{sys, Meter, MeterMethod, Result};
use std::mem::size_of;
use std::path::PathBuf;
use std::ptr;
use std::time::Duration;

/// The options of a [`Meter`], from [`Meter::builder`]. They are checked when it is opened.
///
/// With no root and no cgroups, the meter has only totals.
#[derive(Clone, Debug)]
pub struct MeterBuilder {
    flags: u32,
    root: Option<PathBuf>,
    cgroups: Vec<PathBuf>,
    cpus: Option<String>,
    max_age_ns: u64,
    max_cgroups: usize,
    method: MeterMethod,
}

impl MeterBuilder {
    pub(crate) fn new() -> Self {
        Self {
            flags: 0,
            root: None,
            cgroups: Vec::new(),
            cpus: None,
            max_age_ns: 0,
            max_cgroups: 0,
            method: MeterMethod::Auto,
        }
    }

    /// Watches this cgroup and its present and future descendants. `cgroup` is a cgroup's
    /// directory, or a path below the mount of the hierarchy that has the `perf_event` controller.
    pub fn root(&mut self, cgroup: impl Into<PathBuf>) -> &mut Self {
        self.root = Some(cgroup.into());
        self
    }

    /// Or: watches only these cgroups, each named as for `root`. It replaces an earlier list.
    pub fn cgroups(&mut self, cgroups: impl IntoIterator<Item = impl Into<PathBuf>>) -> &mut Self {
        self.cgroups = cgroups.into_iter().map(Into::into).collect();
        self
    }

    /// Counts only on these online CPUs, such as `0-3,8`, instead of all that are or come online.
    pub fn cpus(&mut self, list: impl Into<String>) -> &mut Self {
        self.cpus = Some(list.into());
        self
    }

    /// The maximum age of a cached read: at least 1 ms, by default 1 s.
    pub fn max_age(&mut self, age: Duration) -> &mut Self {
        // At least 1, as the library reads 0 as the default, which is far longer.
        self.max_age_ns = age.as_nanos().clamp(1, i64::MAX as u128) as u64;
        self
    }

    /// With a root, the size of the table of cgroups. 0 is the default, 2,048.
    pub fn max_cgroups(&mut self, count: usize) -> &mut Self {
        self.max_cgroups = count;
        self
    }

    /// How to tell cgroups apart.
    pub fn method(&mut self, method: MeterMethod) -> &mut Self {
        self.method = method;
        self
    }

    /// Opens what the machine supports, and marks the rest unsupported. It fails if nothing opens.
    pub fn best_effort(&mut self, wanted: bool) -> &mut Self {
        set_flag(&mut self.flags, sys::PERFATTACH_METER_BEST_EFFORT, wanted);
        self
    }

    /// Opens `events`, which are written as for a set. The meter opens stopped.
    pub fn open(&self, events: &str) -> Result<Meter> {
        let events = Argument::new("the event string", events)?;
        let root = Argument::optional("the root's path", self.root.as_ref())?;
        let cpus = Argument::optional("the CPU list", self.cpus.as_ref())?;
        let cgroups = self.cgroups.iter().map(|path| Argument::new("a cgroup's path", path));
        let cgroups = cgroups.collect::<Result<Vec<_>>>()?;
        let pointers: Vec<_> = cgroups.iter().map(Argument::as_ptr).collect();
        let options = sys::perfattach_meter_opts {
            size: size_of::<sys::perfattach_meter_opts>() as u32,
            flags: self.flags,
            root: root.as_ptr(),
            cgroups: if pointers.is_empty() { ptr::null() } else { pointers.as_ptr() },
            cgroup_count: pointers.len(),
            cpus: cpus.as_ptr(),
            max_age_ns: self.max_age_ns,
            max_cgroups: narrow("max_cgroups", self.max_cgroups)?,
            method: self.method.into(),
        };
        let library = library()?;
        // SAFETY: the strings and options outlive the call, which copies them.
        let handle = unsafe {
            Handle::open(library, library.perfattach_meter_close, |meter| {
                call!(library, perfattach_meter_open(events.as_ptr(), &options, meter))
            })
        }?;
        Ok(Meter { handle })
    }
}
