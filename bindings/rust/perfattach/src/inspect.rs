// SPDX-License-Identifier: MIT
//! Asking a set for its events, groups, CPUs and file descriptors.

use crate::ffi::{narrow, text, unless_negative, USUAL_LENGTH};
use crate::{sys, Attachment, CountFlags, Reason, Result, Set};
use std::ops::Range;
use std::os::unix::io::{AsFd, BorrowedFd, FromRawFd, OwnedFd};

/// The size and state of a set. Events and groups never change; the other fields can.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct SetInfo {
    /// The number of events, unsupported ones included.
    pub events: usize,
    /// The number of groups.
    pub groups: usize,
    /// The CPUs that the set has covered, offline ones included.
    pub cpus: usize,
    /// The rows of a per-CPU read of all groups.
    pub per_cpu_rows: usize,
    /// The length of [`Set::descriptors`].
    pub descriptors: usize,
    /// Whether it is started, or waiting for an exec.
    pub running: bool,
    /// The length of [`Set::read_per_thread`].
    pub threads: usize,
}

/// One event of a set or meter, whose strings it borrows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event<'a> {
    /// Its name, in perf's spelling for generic events; or the value of `name=`.
    pub name: &'a str,
    /// The unit of its value times `scale`, such as `ns` or `Joules`, or "".
    pub unit: &'a str,
    /// The path at which its target had a uprobe's or USDT probe's file, or "".
    pub file: &'a str,
    /// What one count is worth, in `unit`. Usually 1.
    pub scale: f64,
    /// `perf_event_attr::type` as opened, on its first PMU.
    pub pmu_type: u32,
    /// `perf_event_attr::config` as opened, on its first PMU.
    pub config: u64,
    /// Its sample rate, or 0.
    pub sample_hz: u64,
    /// Its sample period, or 0.
    pub sample_period: u64,
    /// The index of its group.
    pub group: usize,
    /// The flags that were fixed at open.
    pub flags: CountFlags,
    /// Why it is unsupported, if it is.
    pub unsupported: Option<Reason>,
    /// How its program is attached.
    pub attachment: Attachment,
}

impl Event<'_> {
    /// # Safety
    ///
    /// The owner of the strings stays open for the event's lifetime.
    pub(crate) unsafe fn from_raw(raw: &sys::perf_set_event) -> Self {
        // SAFETY: guaranteed by the caller.
        let (name, unit, file) = unsafe { (text(raw.name), text(raw.unit), text(raw.file)) };
        Self {
            name,
            unit,
            file,
            scale: raw.scale,
            pmu_type: raw.type_,
            config: raw.config,
            sample_hz: raw.sample_hz,
            sample_period: raw.sample_period,
            group: raw.group as usize,
            flags: CountFlags(raw.flags),
            unsupported: Reason::from_raw(raw.reason),
            attachment: raw.attachment.into(),
        }
    }
}

/// One group of a set. Its events count at the same times, and are read together.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Group {
    /// The indices of its events.
    pub events: Range<usize>,
}

/// One CPU of a set.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Cpu {
    /// The CPU's number.
    pub number: u32,
    /// Whether it was online at the set's last check.
    pub online: bool,
    /// How many times since the open it was found to have gone offline, or come online late.
    pub gaps: u32,
}

/// One kernel event of a set.
#[derive(Debug)]
#[non_exhaustive]
pub struct Descriptor {
    /// A duplicate of the set's file descriptor.
    pub fd: OwnedFd,
    /// The event's index in the set.
    pub event: usize,
    /// The CPU that it is bound to.
    pub cpu: Option<u32>,
    /// The thread that it was opened on.
    pub tid: Option<u32>,
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Set {
    /// Returns the set's size and state.
    pub fn info(&self) -> Result<SetInfo> {
        // SAFETY: the set is open.
        let raw: sys::perf_set_info = unsafe { get_info!(self.perf_set_get_info) }?;
        Ok(SetInfo {
            events: raw.events as usize,
            groups: raw.groups as usize,
            cpus: raw.cpus as usize,
            per_cpu_rows: raw.per_cpu_rows as usize,
            descriptors: raw.fds as usize,
            running: raw.running != 0,
            threads: raw.threads as usize,
        })
    }

    /// Describes every event, in order. The descriptions cannot outlive the set:
    ///
    /// ```compile_fail,E0505
    /// # fn check(set: perfattach::Set) -> perfattach::Result<()> {
    /// let name = set.events()?[0].name;
    /// drop(set);
    /// println!("{name}");
    /// # Ok(()) }
    /// ```
    pub fn events(&self) -> Result<Vec<Event<'_>>> {
        // SAFETY: the set is open, and its strings last until it is closed.
        unsafe {
            let events = get_list!(self.perf_set_get_events(), USUAL_LENGTH)?;
            Ok(events.iter().map(|raw| Event::from_raw(raw)).collect())
        }
    }

    /// Describes every group, in order.
    pub fn groups(&self) -> Result<Vec<Group>> {
        // SAFETY: the set is open.
        let groups = unsafe { get_list!(self.perf_set_get_groups(), USUAL_LENGTH) }?;
        let describe = |raw: &sys::perf_set_group| {
            let first = raw.first_event as usize;
            Group { events: first..first + raw.events as usize }
        };
        Ok(groups.iter().map(describe).collect())
    }

    /// Describes every CPU that the set has covered, in ascending order.
    pub fn cpus(&self) -> Result<Vec<Cpu>> {
        // SAFETY: the set is open.
        let cpus = unsafe { get_list!(self.perf_set_get_cpus(), USUAL_LENGTH) }?;
        let describe = |raw: &sys::perf_set_cpu| Cpu {
            number: raw.cpu as u32,
            online: raw.online != 0,
            gaps: raw.gaps,
        };
        Ok(cpus.iter().map(describe).collect())
    }

    /// Duplicates the file descriptors of every event, for example to map their ring buffers.
    ///
    /// CPU hotplug, an attach or a detach can replace the events behind them. Leave starting and
    /// stopping to the set.
    pub fn descriptors(&self) -> Result<Vec<Descriptor>> {
        self.duplicate(sys::PERF_SET_ALL_EVENTS)
    }

    /// As [`descriptors`](Self::descriptors), for one event.
    pub fn descriptors_of(&self, event: usize) -> Result<Vec<Descriptor>> {
        self.duplicate(narrow("event", event)?)
    }

    fn duplicate(&self, event: u32) -> Result<Vec<Descriptor>> {
        // SAFETY: the set is open. A call that fails leaves nothing to close.
        let duplicates = unsafe { get_list!(self.perf_set_get_fds(event), USUAL_LENGTH) }?;
        let own = |raw: sys::perf_set_fd| Descriptor {
            // SAFETY: the file descriptor is open, and has no other owner.
            fd: unsafe { OwnedFd::from_raw_fd(raw.fd) },
            event: raw.event as usize,
            cpu: unless_negative(raw.cpu),
            tid: unless_negative(raw.tid),
        };
        Ok(duplicates.into_iter().map(own).collect())
    }
}
