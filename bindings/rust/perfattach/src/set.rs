// SPDX-License-Identifier: MIT
//! Starting, stopping and reading a set of events.

use crate::ffi::{fill, narrow, outcome, Handle};
use crate::{sys, Count, Error, Result, Scope, SetBuilder};
use std::mem::MaybeUninit;

/// Groups of perf events, opened on every CPU or thread of a scope.
///
/// Dropping it stops it, detaches its programs and empties the maps that it filled.
#[derive(Debug)]
pub struct Set {
    pub(crate) handle: Handle<sys::perf_set>,
    /// The capacity to reserve before a read, whose counts would otherwise include a failed first
    /// try.
    event_count: usize,
}

// SAFETY: the library ties no set to a thread. It uses the PMU's registers only after checking that
// the reader is the thread that is measured.
unsafe impl Send for Set {}
// SAFETY: any thread may make any call at any time, except close, which needs ownership.
unsafe impl Sync for Set {}

/// What [`Set::read_into`] reads. By default: every group, since the last reset, summed over CPUs.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[must_use]
pub struct SetRead {
    group: Option<usize>,
    delta: bool,
    per_cpu: bool,
}

impl SetRead {
    /// The totals of every group: a row per event, in order.
    #[inline]
    pub const fn new() -> Self {
        Self { group: None, delta: false, per_cpu: false }
    }

    /// Only the group with this index.
    #[inline]
    pub const fn group(self, index: usize) -> Self {
        Self { group: Some(index), ..self }
    }

    /// The interval since each group's last delta or reset. Totals are unaffected, and a read that
    /// fails does not end the interval.
    #[inline]
    pub const fn delta(self) -> Self {
        Self { delta: true, ..self }
    }

    /// A row per CPU and event, ordered by group, then CPU, then event. A group that is not counted
    /// per CPU still has one row per event.
    #[inline]
    pub const fn per_cpu(self) -> Self {
        Self { per_cpu: true, ..self }
    }
}

impl Set {
    /// Opens `events` with the default options; see [`SetBuilder::open`]. The set opens stopped.
    pub fn open(scope: Scope, events: &str) -> Result<Self> {
        Self::builder(scope).open(events)
    }

    /// Returns a builder for a set on `scope`.
    pub fn builder(scope: Scope) -> SetBuilder {
        SetBuilder::new(scope)
    }

    pub(crate) fn new(handle: Handle<sys::perf_set>) -> Self {
        let mut set = Self { handle, event_count: 0 };
        set.event_count = set.info().map_or(0, |info| info.events);
        set
    }

    /// Starts counting and lets attached programs run. Counts continue from their current values.
    pub fn start(&self) -> Result<()> {
        // SAFETY: the set is open.
        unsafe { call!(self.perf_set_start()) }.map(drop)
    }

    /// Stops counting and attached programs, and cancels a start that waits for an exec.
    pub fn stop(&self) -> Result<()> {
        // SAFETY: the set is open.
        unsafe { call!(self.perf_set_stop()) }.map(drop)
    }

    /// Restarts values, times and deltas from zero. A running set keeps running.
    pub fn reset(&self) -> Result<()> {
        // SAFETY: the set is open.
        unsafe { call!(self.perf_set_reset()) }.map(drop)
    }

    /// Checks now for CPUs that came online or went offline, and returns their number. Reads check
    /// automatically.
    pub fn refresh(&self) -> Result<usize> {
        // SAFETY: the set is open.
        unsafe { call!(self.perf_set_refresh()) }
    }

    /// Reads the totals since the last reset: a row per event, in order.
    pub fn read(&self) -> Result<Vec<Count>> {
        let mut counts = Vec::new();
        self.read_into(SetRead::new(), &mut counts).map(|()| counts)
    }

    /// Replaces the contents of `counts`, and allocates nothing once it is large enough. A failure
    /// leaves it empty.
    // Always inlined, because each return that follows a syscall is mispredicted.
    #[inline(always)]
    pub fn read_into(&self, read: SetRead, counts: &mut Vec<Count>) -> Result<()> {
        counts.clear();
        let group = match read.group {
            Some(index) => narrow("group", index)?,
            None => sys::PERF_SET_ALL_GROUPS,
        };
        let library = self.handle.library;
        let function = match (read.delta, read.per_cpu) {
            (false, false) => function!(library, perf_set_group_read),
            (false, true) => function!(library, perf_set_group_read_per_cpu),
            (true, false) => function!(library, perf_set_group_delta),
            (true, true) => function!(library, perf_set_group_delta_per_cpu),
        }?;
        let set = self.handle.as_ptr();
        // SAFETY: the set is open, and a `Count` is a `perf_set_count`.
        unsafe {
            fill(counts, self.event_count, |first, capacity, size| {
                let mut error = MaybeUninit::uninit();
                let result = function(set, group, first.cast(), capacity, size, error.as_mut_ptr());
                outcome(result, &error)
            })
        }
    }

    /// Says why an event's total is unsupported, not counted, partial or cut off, if it is.
    pub fn explain(&self, event: usize) -> Result<Option<Error>> {
        let event = narrow("event", event)?;
        let mut explanation = sys::perfattach_error::default();
        // SAFETY: the set is open.
        unsafe { call!(self.perf_set_explain(event, &mut explanation)) }?;
        Ok(Error::if_any(&explanation))
    }
}
