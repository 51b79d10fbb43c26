// SPDX-License-Identifier: MIT
//! A finished profile, and writing it in standard formats.

use crate::ffi::{collect, text, Handle};
use crate::{sys, Error, Result, Stack};
use std::os::unix::io::{AsFd, AsRawFd};
use std::time::{Duration, SystemTime};
use std::{io, ptr, slice};

/// Only a profile from a file can have more.
pub(crate) const USUAL_VALUE_TYPES: usize = sys::PERFATTACH_PROFILER_MAX_EVENTS as usize + 1;

open_enum! {
    /// How samples get from the kernel to the library.
    Source {
        /// BPF where that works, else the perf ring. In a profile, unknown.
        Auto = PERFATTACH_SOURCE_AUTO,
        /// A BPF program, which copies only the live stack.
        Bpf = PERFATTACH_SOURCE_BPF,
        /// The perf ring buffer, which needs no privilege.
        Ring = PERFATTACH_SOURCE_RING,
    }
}

open_enum! {
    /// The output formats.
    Format {
        /// Gzipped protobuf, for `go tool pprof`, Parca and Pyroscope.
        Pprof = PERFATTACH_FORMAT_PPROF,
        /// Lines of `comm;root;...;leaf count`.
        Folded = PERFATTACH_FORMAT_FOLDED,
        /// An array of stacks, in ascending order of count.
        Json = PERFATTACH_FORMAT_JSON,
        /// A self-contained, interactive flame graph.
        Svg = PERFATTACH_FORMAT_SVG,
        /// An `ExportProfilesServiceRequest` of OpenTelemetry's protocol 1.11, in protobuf.
        Otlp = PERFATTACH_FORMAT_OTLP,
        /// speedscope's JSON, with a lane for each thread.
        Speedscope = PERFATTACH_FORMAT_SPEEDSCOPE,
        /// Folded stacks with a suffix, such as `_[k]`, on every frame that is not native.
        Annotated = PERFATTACH_FORMAT_ANNOTATED,
    }
}

/// The stacks that a profiler sampled between two takes, or that a file holds. It never changes.
///
/// What is borrowed from it cannot outlive it:
///
/// ```compile_fail,E0505
/// # fn check(profile: perfattach::Profile) -> perfattach::Result<()> {
/// let leaf = profile.stacks()?.next().unwrap().frames()?.next().unwrap().function;
/// drop(profile);
/// println!("{leaf}");
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Profile {
    pub(crate) handle: Handle<sys::perfattach_profile>,
}

// SAFETY: it is plain memory, tied to no thread and not to its profiler.
unsafe impl Send for Profile {}
// SAFETY: it never changes, except that the library caches each rendering, once and atomically.
unsafe impl Sync for Profile {}

/// A profile's size and sample counts. `taken` is `reported` plus `lost`.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct ProfileInfo<'a> {
    /// What was profiled, such as `process 42 (nginx)`.
    pub title: &'a str,
    /// The name of the sampled event; of several, the first.
    pub event: &'a str,
    /// The unit of weights: `ns` for the clocks, else "".
    pub unit: &'a str,
    /// When it began.
    pub time: SystemTime,
    /// When it ended. While the profiler runs on, that is when the next profile begins.
    pub end: SystemTime,
    /// How long the profiler was running.
    pub duration: Duration,
    /// The events per sample; their mean, if it is weighted.
    pub period: u64,
    /// The samples that passed the filter.
    pub taken: u64,
    /// The sum of the stacks' counts.
    pub reported: u64,
    /// The sum of the stacks' weights.
    pub weight: u64,
    /// All lost samples, whatever the cause.
    pub lost: u64,
    /// Of those: the kernel's buffer was full.
    pub lost_buffer: u64,
    /// Of those: the memory budget was used up.
    pub lost_memory: u64,
    /// Events that led to no sample: the kernel skipped or throttled, or a thread ended within a
    /// period. The BPF source counts these for all the CPUs' work, before the filter.
    pub unsampled: u64,
    /// Reported samples that may lack their labels. A note says why.
    pub lost_labels: u64,
    /// The number of samples whose times it has.
    pub timeline: usize,
    /// The number of distinct stacks.
    pub stacks: usize,
    /// The number of notes.
    pub notes: usize,
    /// The source of its samples.
    pub source: Source,
    /// The limit on user stack bytes copied per sample.
    pub stack_bytes: usize,
    /// Samples stand for different numbers of events, so outputs use weights and not counts.
    pub weighted: bool,
    /// The caller may not sample kernel mode, so time in the kernel is not in the profile.
    pub kernel_dropped: bool,
    /// Weights are wall-clock time, and each thread's add up to the time that it existed.
    pub wall: bool,
    /// Waits were found by polling, so runnable time has no stacks.
    pub polled: bool,
    /// It is from [`Profile::compare`].
    pub comparison: bool,
    /// Its counts came from folded stacks, which do not say whether they are samples or weights.
    pub unknown_unit: bool,
}

/// What one of each stack's [`values`](Stack::values) measures.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct ValueType<'a> {
    /// `samples`, `wall`, an event's name, or what a file calls it.
    pub name: &'a str,
    /// `ns`, "" for a count, or what a file says, such as `bytes`.
    pub unit: &'a str,
    /// The sum over all stacks.
    pub total: u64,
}

/// One sample of a timeline.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// When it was taken. For a wait, that is its end.
    pub time: SystemTime,
    /// Its part of its stack's weight.
    pub weight: u64,
    /// Its stack's index in [`Profile::stacks`].
    pub stack: usize,
}

impl Profile {
    /// Returns the profile's size and sample counts.
    pub fn info(&self) -> Result<ProfileInfo<'_>> {
        // SAFETY: the profile is open.
        let raw: sys::perfattach_profile_info =
            unsafe { get_info!(self.perfattach_profile_get_info) }?;
        // SAFETY: its strings last until it is closed.
        let (title, event, unit) = unsafe { (text(raw.title), text(raw.event), text(raw.unit)) };
        Ok(ProfileInfo {
            title,
            event,
            unit,
            time: SystemTime::UNIX_EPOCH + Duration::from_nanos(raw.time_ns),
            end: SystemTime::UNIX_EPOCH + Duration::from_nanos(raw.end_ns),
            duration: Duration::from_nanos(raw.duration_ns),
            period: raw.period,
            taken: raw.taken,
            reported: raw.reported,
            weight: raw.weight,
            lost: raw.lost,
            lost_buffer: raw.lost_buffer,
            lost_memory: raw.lost_memory,
            unsampled: raw.unsampled,
            lost_labels: raw.lost_labels,
            timeline: raw.timeline as usize,
            stacks: raw.stacks as usize,
            notes: raw.notes as usize,
            source: raw.source.into(),
            stack_bytes: raw.stack_bytes as usize,
            weighted: raw.flags & sys::PERFATTACH_PROFILE_WEIGHTED != 0,
            kernel_dropped: raw.flags & sys::PERFATTACH_PROFILE_KERNEL_DROPPED != 0,
            wall: raw.flags & sys::PERFATTACH_INFO_FLAG_WALL != 0,
            polled: raw.flags & sys::PERFATTACH_INFO_FLAG_POLLED != 0,
            comparison: raw.flags & sys::PERFATTACH_INFO_FLAG_COMPARISON != 0,
            unknown_unit: raw.flags & sys::PERFATTACH_INFO_FLAG_UNKNOWN_UNIT != 0,
        })
    }

    /// Returns the samples, the first event, and then the wall-clock time or the other events.
    pub fn value_types(&self) -> Result<Vec<ValueType<'_>>> {
        // SAFETY: the profile is open, and its strings last until it is closed.
        unsafe {
            let types = get_list!(self.perfattach_profile_get_value_types(), USUAL_VALUE_TYPES)?;
            let describe = |raw: &sys::perfattach_value_type| ValueType {
                name: text(raw.name),
                unit: text(raw.unit),
                total: raw.total,
            };
            Ok(types.iter().map(describe).collect())
        }
    }

    /// Returns the profile's caveats, such as why kernel frames lack names.
    pub fn notes(&self) -> Result<Vec<Error>> {
        let expected = self.info().map_or(0, |info| info.notes);
        // SAFETY: the profile is open, and the size of an error never changes.
        let notes = unsafe {
            collect(expected, |first, capacity, _| {
                call!(self.perfattach_profile_get_notes(first, capacity))
            })
        }?;
        Ok(notes.iter().map(Error::from_raw).collect())
    }

    /// Returns every stack, the one with the highest count, or wall-clock time, first.
    pub fn stacks(&self) -> Result<impl ExactSizeIterator<Item = Stack<'_>> + DoubleEndedIterator> {
        let expected = self.info().map_or(0, |info| info.stacks);
        // SAFETY: the profile is open.
        let stacks = unsafe { get_list!(self.perfattach_profile_get_stacks(), expected) }?;
        // SAFETY: each stack came from this profile.
        let describe = |(index, raw)| unsafe { Stack::from_raw(self, index as u32, &raw) };
        Ok(stacks.into_iter().enumerate().map(describe))
    }

    /// Returns the samples in time order. There are none without
    /// [`timeline`](crate::ProfilerBuilder::timeline).
    pub fn timeline(&self) -> Result<impl ExactSizeIterator<Item = Sample>> {
        let expected = self.info().map_or(0, |info| info.timeline);
        // SAFETY: the profile is open.
        let samples = unsafe { get_list!(self.perfattach_profile_get_timeline(), expected) }?;
        Ok(samples.into_iter().map(|raw: sys::perfattach_sample| Sample {
            time: SystemTime::UNIX_EPOCH + Duration::from_nanos(raw.time_ns),
            weight: raw.weight,
            stack: raw.stack as usize,
        }))
    }

    /// Returns the profile in `format`. The profile keeps the bytes until it is dropped.
    pub fn render(&self, format: Format) -> Result<&[u8]> {
        let (mut data, mut size) = (ptr::null(), 0);
        // SAFETY: the profile is open. The bytes are never null, and last until it is closed.
        unsafe {
            call!(self.perfattach_profile_render(format.into(), &mut data, &mut size))?;
            Ok(slice::from_raw_parts(data.cast(), size))
        }
    }

    /// Writes what [`render`](Self::render) returns, and flushes. A library [`Error`] is wrapped in
    /// the `io::Error`.
    pub fn write_to(&self, format: Format, mut writer: impl io::Write) -> io::Result<()> {
        writer.write_all(self.render(format)?)?;
        writer.flush()
    }

    /// Writes to a file descriptor, and keeps no copy. A closed pipe is `EPIPE`, and raises no
    /// signal.
    pub fn write_to_fd(&self, format: Format, file: impl AsFd) -> Result<()> {
        let file = file.as_fd();
        // SAFETY: the profile is open, and the descriptor is borrowed for the call.
        unsafe { call!(self.perfattach_profile_write(format.into(), file.as_raw_fd())) }.map(drop)
    }
}
