// SPDX-License-Identifier: MIT
//! Attaching BPF programs to a set, and giving them its counters.

use crate::ffi::narrow;
use crate::{sys, Result, Set};
use std::mem::size_of;
use std::os::unix::io::{AsFd, AsRawFd};

open_enum! {
    /// How a program is attached to an event.
    Attachment {
        /// The event has no program.
        None = PERF_SET_ATTACHMENT_NONE,
        /// By BPF link.
        Link = PERF_SET_ATTACHMENT_LINK,
        /// By ioctl, as the kernel has no perf links.
        Ioctl = PERF_SET_ATTACHMENT_IOCTL,
    }
}

/// Programs and maps may come from any loader. The set keeps its own file descriptors for them.
impl Set {
    /// Attaches a loaded program to one event, on all of the set's CPUs and threads or on none.
    ///
    /// The program runs only while the set is running. A `perf_event` program needs an event with a
    /// sample rate or period. The kernel runs a tracepoint or probe program on every CPU for every
    /// task, so such a program needs the system scope and no CPU list; a uprobe may also have the
    /// process scope.
    pub fn attach(&self, event: usize, program: impl AsFd) -> Result<()> {
        self.attach_with_cookie(event, program, 0)
    }

    /// As [`attach`](Self::attach), with a cookie for `bpf_get_attach_cookie()` to return.
    ///
    /// A cookie is refused where sampling events are inherited, as new threads would see 0.
    pub fn attach_with_cookie(&self, event: usize, program: impl AsFd, cookie: u64) -> Result<()> {
        let options = sys::perf_set_attach_opts {
            size: size_of::<sys::perf_set_attach_opts>() as u32,
            event: narrow("event", event)?,
            cookie,
            ..Default::default()
        };
        let program = program.as_fd();
        // SAFETY: the set is open, and the descriptor is borrowed for the call.
        unsafe { call!(self.perf_set_attach_bpf(program.as_raw_fd(), &options)) }.map(drop)
    }

    /// Detaches an event's program. Counting continues, and another program can be attached.
    pub fn detach(&self, event: usize) -> Result<()> {
        let event = narrow("event", event)?;
        // SAFETY: the set is open.
        unsafe { call!(self.perf_set_detach_bpf(event)) }.map(drop)
    }

    /// Puts an event's counters into a `BPF_MAP_TYPE_PERF_EVENT_ARRAY` map, keyed by CPU, and
    /// returns the number of entries filled.
    ///
    /// The map follows CPU hotplug. The kernel refuses inherited events.
    pub fn fill_map(&self, event: usize, map: impl AsFd) -> Result<usize> {
        let event = narrow("event", event)?;
        let map = map.as_fd();
        // SAFETY: the set is open, and the descriptor is borrowed for the call.
        unsafe { call!(self.perf_set_fill_map(event, map.as_raw_fd())) }
    }
}
