// SPDX-License-Identifier: MIT
//! Counting many cgroups at once, and reading counters with no syscall.

use crate::ffi::{fill, narrow, Handle};
use crate::{sys, Count, Error, Event, MeterBuilder, Result, Snapshot};
use std::time::Duration;

const MAX_EVENTS: usize = sys::PERFATTACH_METER_MAX_EVENTS as usize;

open_enum! {
    /// How a meter tells cgroups apart.
    MeterMethod {
        /// Only in options: BPF where that works, else events.
        Auto = PERFATTACH_METER_METHOD_AUTO,
        /// One set of events per CPU, charged at context switches.
        Bpf = PERFATTACH_METER_METHOD_BPF,
        /// Ordinary events: a file descriptor per cgroup, CPU and event.
        Events = PERFATTACH_METER_METHOD_EVENTS,
    }
}

/// One set of events per CPU, which BPF charges to the cgroups that run.
///
/// Dropping it stops it. Its snapshots stay valid.
#[derive(Debug)]
pub struct Meter {
    pub(crate) handle: Handle<sys::perfattach_meter>,
}

// SAFETY: the library ties no meter to the thread that opened it.
unsafe impl Send for Meter {}
// SAFETY: any thread may make any call at any time, except close, which needs ownership.
unsafe impl Sync for Meter {}

/// How to read a [`Meter`].
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[must_use]
pub struct MeterRead(pub(crate) u32);

impl MeterRead {
    /// Reads the current totals since the open, summed over CPUs.
    pub const fn new() -> Self {
        Self(0)
    }

    /// Reads memory only, with no syscall. Values are no older than [`MeterBuilder::max_age`].
    pub const fn cached(self) -> Self {
        Self(self.0 | sys::PERFATTACH_READ_CACHED)
    }

    /// Reads the interval since the last delta read. Totals and cgroups have separate intervals.
    pub const fn delta(self) -> Self {
        Self(self.0 | sys::PERFATTACH_READ_DELTA)
    }

    /// Reads a row per CPU and event, ordered by CPU.
    pub const fn per_cpu(self) -> Self {
        Self(self.0 | sys::PERFATTACH_READ_PER_CPU)
    }
}

/// The size and state of a meter.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct MeterInfo {
    /// The number of events, unsupported ones included.
    pub events: usize,
    /// The CPUs that it has covered, offline ones included.
    pub cpus: usize,
    /// The method in use.
    pub method: MeterMethod,
    /// Whether it is started.
    pub running: bool,
    /// Why it fell back to ordinary events, if it did.
    pub fallback: Option<Error>,
}

impl Meter {
    /// Returns a builder for a meter.
    pub fn builder() -> MeterBuilder {
        MeterBuilder::new()
    }

    /// Starts counting. Counts continue from their current values.
    pub fn start(&self) -> Result<()> {
        // SAFETY: the meter is open.
        unsafe { call!(self.perfattach_meter_start()) }.map(drop)
    }

    /// Stops counting.
    pub fn stop(&self) -> Result<()> {
        // SAFETY: the meter is open.
        unsafe { call!(self.perfattach_meter_stop()) }.map(drop)
    }

    /// Reads the totals of the meter's CPUs, unwatched cgroups included, and returns the
    /// `CLOCK_MONOTONIC` time up to which every CPU is counted.
    ///
    /// It replaces the contents of `counts`, and allocates nothing once `counts` is large enough. A
    /// failure leaves `counts` empty.
    #[inline]
    pub fn read_totals(&self, read: MeterRead, counts: &mut Vec<Count>) -> Result<Duration> {
        let mut time_ns = 0;
        // SAFETY: the meter is open, and a `Count` is a `perf_set_count`.
        unsafe {
            fill(counts, MAX_EVENTS, |first, capacity, size| {
                let first = first.cast();
                call!(self.perfattach_meter_read_totals(
                    read.0,
                    first,
                    capacity,
                    size,
                    &mut time_ns
                ))
            })
        }?;
        Ok(Duration::from_nanos(time_ns))
    }

    /// Reads every watched cgroup into `snapshot`, and reuses its memory. A failure empties it.
    ///
    /// Each cgroup's counts include its descendants'. A removed cgroup appears in one more read.
    pub fn read_cgroups(&self, read: MeterRead, snapshot: &mut Snapshot) -> Result<()> {
        snapshot.refill(self, read)
    }

    /// Returns the meter's size and state.
    pub fn info(&self) -> Result<MeterInfo> {
        // SAFETY: the meter is open.
        let raw: sys::perfattach_meter_info = unsafe { get_info!(self.perfattach_meter_get_info) }?;
        Ok(MeterInfo {
            events: raw.events as usize,
            cpus: raw.cpus as usize,
            method: raw.method.into(),
            running: raw.running != 0,
            fallback: Error::if_any(&raw.fallback),
        })
    }

    /// Describes every event, in order.
    pub fn events(&self) -> Result<Vec<Event<'_>>> {
        // SAFETY: the meter is open, and its strings last until it is closed.
        unsafe {
            let events = get_list!(self.perfattach_meter_get_events(), MAX_EVENTS)?;
            Ok(events.iter().map(|raw| Event::from_raw(raw)).collect())
        }
    }

    /// Says why an event's total is unsupported, not counted or partial, if it is.
    pub fn explain(&self, event: usize) -> Result<Option<Error>> {
        let event = narrow("event", event)?;
        let mut explanation = sys::perfattach_error::default();
        // SAFETY: the meter is open.
        unsafe { call!(self.perfattach_meter_explain(event, &mut explanation)) }?;
        Ok(Error::if_any(&explanation))
    }
}
