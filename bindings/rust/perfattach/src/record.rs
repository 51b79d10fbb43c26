// SPDX-License-Identifier: MIT
//! The records that a stream delivers.

use crate::ffi::unless_negative;
use crate::sys;
use std::borrow::Cow;
use std::mem::size_of;
use std::ops::BitOr;
use std::time::Duration;
use std::{fmt, slice};

open_enum! {
    /// What a [`Record`] says.
    RecordKind {
        /// An event overflowed, or a BPF program sent output.
        Sample = PERFATTACH_RECORD_SAMPLE,
        /// Samples found no room in their CPU's buffer.
        Lost = PERFATTACH_RECORD_LOST,
        /// The event sampled too fast, so the kernel paused it.
        Throttle = PERFATTACH_RECORD_THROTTLE,
        /// The kernel resumed it.
        Unthrottle = PERFATTACH_RECORD_UNTHROTTLE,
        /// An unknown number of samples may be missing on this CPU.
        Gap = PERFATTACH_RECORD_GAP,
        /// The stream was stopped, and all earlier samples and losses have been delivered.
        Stopped = PERFATTACH_RECORD_STOPPED,
        /// The process began to run another program. Only the event `dummy` gives these.
        Exec = PERFATTACH_RECORD_EXEC,
    }
}

/// The members of a sample.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Fields(pub(crate) u32);

impl Fields {
    /// The time.
    pub const TIME: Self = Self(sys::PERFATTACH_FIELD_TIME);
    /// The CPU, which costs nothing and is always there.
    pub const CPU: Self = Self(sys::PERFATTACH_FIELD_CPU);
    /// The process and thread.
    pub const TASK: Self = Self(sys::PERFATTACH_FIELD_TASK);
    /// The instruction's address.
    pub const IP: Self = Self(sys::PERFATTACH_FIELD_IP);
    /// The address of the data: of faults, breakpoints and precise events.
    pub const ADDRESS: Self = Self(sys::PERFATTACH_FIELD_ADDRESS);
    /// The period.
    pub const PERIOD: Self = Self(sys::PERFATTACH_FIELD_PERIOD);
    /// The counts of the event's group. Only the first event of each group then samples.
    pub const COUNTS: Self = Self(sys::PERFATTACH_FIELD_COUNTS);
    /// The call chain, by frame pointers.
    pub const CHAIN: Self = Self(sys::PERFATTACH_FIELD_CHAIN);
    /// The payload of a tracepoint, probe or BPF program.
    pub const RAW: Self = Self(sys::PERFATTACH_FIELD_RAW);
    /// The weight, where the PMU gives it.
    pub const WEIGHT: Self = Self(sys::PERFATTACH_FIELD_WEIGHT);
    /// The data source, where the PMU gives it.
    pub const DATA_SOURCE: Self = Self(sys::PERFATTACH_FIELD_DATA_SOURCE);
    /// The last branches, where the PMU gives them.
    pub const BRANCHES: Self = Self(sys::PERFATTACH_FIELD_BRANCHES);

    /// Whether all of `fields` are set.
    pub const fn contains(self, fields: Self) -> bool {
        self.0 & fields.0 == fields.0
    }
}

impl BitOr for Fields {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A counter at the time of a sample, on its CPU, unscaled.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct RecordCount {
    /// The event's index.
    pub event: usize,
    /// What it has counted since it was opened.
    pub raw: u64,
    /// For how long it has been enabled.
    pub enabled: Duration,
    /// For how much of that time it had a counter.
    pub running: Duration,
}

/// A branch that was taken.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Branch {
    /// The address of the branch.
    pub from: u64,
    /// The address of its target.
    pub to: u64,
    /// The cycles since the branch before it, or 0.
    pub cycles: u32,
    /// Whether the CPU had predicted another target, if the PMU says.
    pub mispredicted: Option<bool>,
}

/// Room for the records of one [`Stream::read`](crate::Stream::read), to be used again and again.
pub struct Batch {
    pub(crate) records: Vec<sys::perfattach_record>,
    pub(crate) data: Vec<u64>,
}

impl Batch {
    /// Allocates a batch.
    pub fn new() -> Self {
        let words = sys::PERFATTACH_STREAM_MAX_DATA as usize / size_of::<u64>();
        Self { records: Vec::with_capacity(512), data: vec![0; words] }
    }

    /// Whether the last read gave no record.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The records of the last read.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> + DoubleEndedIterator {
        (0..self.records.len()).map(|index| self.record(index))
    }

    #[inline]
    pub(crate) fn record(&self, index: usize) -> Record<'_> {
        Record { raw: self.records[index], data: Cow::Borrowed(&self.data), start: 0 }
    }
}

impl Default for Batch {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

/// One record. It borrows from its [`Batch`], until [`into_owned`](Self::into_owned).
#[derive(Clone)]
pub struct Record<'a> {
    pub(crate) raw: sys::perfattach_record,
    /// The batch's data, from the word `start` on.
    data: Cow<'a, [u64]>,
    start: usize,
}

impl Record<'_> {
    /// What it says.
    #[inline]
    pub fn kind(&self) -> RecordKind {
        self.raw.kind.into()
    }

    /// The members that it has.
    #[inline]
    pub fn fields(&self) -> Fields {
        Fields(self.raw.fields)
    }

    /// The event's index, unless the record is of no one event.
    #[inline]
    pub fn event(&self) -> Option<usize> {
        (self.raw.event != sys::PERFATTACH_NO_EVENT).then_some(self.raw.event as usize)
    }

    /// The CPU.
    #[inline]
    pub fn cpu(&self) -> Option<u32> {
        unless_negative(self.raw.cpu)
    }

    /// The process, unless it is idle, gone or in another pid namespace.
    #[inline]
    pub fn pid(&self) -> Option<u32> {
        unless_negative(self.raw.pid).filter(|&id| id != 0)
    }

    /// The thread, likewise.
    #[inline]
    pub fn tid(&self) -> Option<u32> {
        unless_negative(self.raw.tid).filter(|&id| id != 0)
    }

    /// On `CLOCK_MONOTONIC`. A loss, gap or stop has the latest time that came before it.
    #[inline]
    pub fn time(&self) -> Option<Duration> {
        self.fields().contains(Fields::TIME).then_some(Duration::from_nanos(self.raw.time_ns))
    }

    /// The instruction's address.
    #[inline]
    pub fn ip(&self) -> Option<u64> {
        self.fields().contains(Fields::IP).then_some(self.raw.ip)
    }

    /// The address of the data.
    #[inline]
    pub fn address(&self) -> Option<u64> {
        self.fields().contains(Fields::ADDRESS).then_some(self.raw.address)
    }

    /// The number of events that the sample stands for.
    #[inline]
    pub fn period(&self) -> Option<u64> {
        self.fields().contains(Fields::PERIOD).then_some(self.raw.period)
    }

    /// The PMU's measure of its cost, such as a load's latency.
    #[inline]
    pub fn weight(&self) -> Option<u64> {
        self.fields().contains(Fields::WEIGHT).then_some(self.raw.weight)
    }

    /// Where the data came from, as a `union perf_mem_data_src`.
    #[inline]
    pub fn data_source(&self) -> Option<u64> {
        self.fields().contains(Fields::DATA_SOURCE).then_some(self.raw.data_source)
    }

    /// For [`RecordKind::Lost`], the number of samples; else 0.
    #[inline]
    pub fn lost(&self) -> u64 {
        self.raw.lost
    }

    /// Whether the CPU was in kernel mode.
    #[inline]
    pub fn is_kernel(&self) -> bool {
        self.raw.flags & sys::PERFATTACH_RECORD_FLAG_KERNEL != 0
    }

    /// Whether [`ip`](Self::ip) is the very instruction of the event.
    #[inline]
    pub fn has_exact_ip(&self) -> bool {
        self.raw.flags & sys::PERFATTACH_RECORD_FLAG_EXACT_IP != 0
    }

    /// Whether it is older than a record that came before it, in a stream that is in time order.
    #[inline]
    pub fn is_late(&self) -> bool {
        self.raw.flags & sys::PERFATTACH_RECORD_FLAG_LATE != 0
    }

    /// The payload, with up to 7 bytes of padding at the end. It is aligned to 8 bytes.
    #[inline]
    pub fn payload(&self) -> &[u8] {
        // SAFETY: any bytes are a `u8`.
        unsafe { self.elements(self.raw.raw_offset, self.raw.raw_size) }
    }

    /// The call chain, leaf first.
    #[inline]
    pub fn chain(&self) -> &[u64] {
        // SAFETY: any bytes are a `u64`.
        unsafe { self.elements(self.raw.chain_offset, self.raw.chain_length) }
    }

    /// How many addresses, at the start of the chain, are the kernel's.
    #[inline]
    pub fn kernel_frames(&self) -> usize {
        self.raw.kernel_frames as usize
    }

    /// The counts of the event's group.
    pub fn counts(&self) -> impl ExactSizeIterator<Item = RecordCount> + '_ {
        // SAFETY: it has only integers.
        let counts: &[sys::perfattach_record_count] =
            unsafe { self.elements(self.raw.counts_offset, self.raw.counts_length) };
        counts.iter().map(|count| RecordCount {
            event: count.event as usize,
            raw: count.raw,
            enabled: Duration::from_nanos(count.enabled_ns),
            running: Duration::from_nanos(count.running_ns),
        })
    }

    /// The last branches, the latest first.
    pub fn branches(&self) -> impl ExactSizeIterator<Item = Branch> + '_ {
        const KNOWN: u32 = sys::PERFATTACH_BRANCH_MISPREDICTED | sys::PERFATTACH_BRANCH_PREDICTED;
        // SAFETY: it has only integers.
        let branches: &[sys::perfattach_branch] =
            unsafe { self.elements(self.raw.branches_offset, self.raw.branches_length) };
        branches.iter().map(|&sys::perfattach_branch { from, to, cycles, flags }| Branch {
            from,
            to,
            cycles,
            mispredicted: (flags & KNOWN != 0)
                .then_some(flags & sys::PERFATTACH_BRANCH_MISPREDICTED != 0),
        })
    }

    /// Copies its part of the batch. It allocates only if it has a payload, chain, counts or branches.
    pub fn into_owned(self) -> Record<'static> {
        let raw = self.raw;
        let parts = [
            words_of::<u8>(raw.raw_offset, raw.raw_size),
            words_of::<u64>(raw.chain_offset, raw.chain_length),
            words_of::<sys::perfattach_record_count>(raw.counts_offset, raw.counts_length),
            words_of::<sys::perfattach_branch>(raw.branches_offset, raw.branches_length),
        ];
        let used = parts.into_iter().filter(|words| !words.is_empty());
        let words = used
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
            .unwrap_or(self.start..self.start);
        let data = self.data[words.start - self.start..words.end - self.start].to_vec();
        Record { raw, data: Cow::Owned(data), start: words.start }
    }

    /// # Safety
    ///
    /// Any bytes are a `T`, which is aligned to at most 8.
    #[inline]
    unsafe fn elements<T>(&self, offset: u32, length: u32) -> &[T] {
        if length == 0 {
            return &[];
        }
        let words = words_of::<T>(offset, length);
        let words = &self.data[words.start - self.start..words.end - self.start];
        // SAFETY: the words hold `length` elements.
        unsafe { slice::from_raw_parts(words.as_ptr().cast(), length as usize) }
    }
}

fn words_of<T>(offset: u32, length: u32) -> std::ops::Range<usize> {
    let start = offset as usize / size_of::<u64>();
    start..start + (length as usize * size_of::<T>() + 7) / size_of::<u64>()
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(formatter)
    }
}
