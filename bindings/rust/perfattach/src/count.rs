// SPDX-License-Identifier: MIT
//! The rows that sets and meters read.

use crate::ffi::unless_negative;
use crate::sys;
use std::fmt;
use std::ops::BitOr;
use std::time::Duration;

open_enum! {
    /// Whether a [`Count`] holds a number.
    State {
        /// The counter never ran: there is no value, not even 0.
        NotCounted = PERF_SET_STATE_NOT_COUNTED,
        /// The counter ran all the time that it was enabled.
        Exact = PERF_SET_STATE_EXACT,
        /// The counter was multiplexed, so the value is an estimate.
        Scaled = PERF_SET_STATE_SCALED,
        /// The event could not be opened: there is no value.
        Unsupported = PERF_SET_STATE_UNSUPPORTED,
    }
}

impl State {
    #[inline]
    pub(crate) fn has_value(self) -> bool {
        matches!(self, Self::Exact | Self::Scaled)
    }
}

/// Flags that qualify a [`Count`]. Unknown bits from a newer library are kept.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct CountFlags(pub(crate) u32);

impl CountFlags {
    /// Kernel mode is left out, by request or for lack of permission.
    pub const USER_ONLY: Self = Self(sys::PERF_SET_COUNT_USER_ONLY);
    /// A CPU or thread is missing, or there was a gap.
    pub const PARTIAL: Self = Self(sys::PERF_SET_COUNT_PARTIAL);
    /// `cpu-clock` was counted instead of `cycles`.
    pub const SUBSTITUTED: Self = Self(sys::PERF_SET_COUNT_SUBSTITUTED);
    /// The thread, process or cgroup is gone.
    pub const ENDED: Self = Self(sys::PERF_SET_COUNT_ENDED);
    /// The kernel stopped counting at a privileged exec.
    pub const CUT_OFF: Self = Self(sys::PERF_SET_COUNT_CUT_OFF);
    /// On some CPU or thread it got no hardware counter.
    pub const STARVED: Self = Self(sys::PERF_SET_COUNT_STARVED);
    /// It may include another cgroup's work in a meter or, before Linux 5.13, a child's.
    pub const MIXED: Self = Self(sys::PERF_SET_COUNT_MIXED);
    /// The value is a gauge at the time of the read, such as cache occupancy, not a running total.
    pub const LEVEL: Self = Self(sys::PERF_SET_COUNT_LEVEL);
    /// The event has the term `percore`: when rows are shown, sum those of each core's CPUs.
    pub const PER_CORE: Self = Self(sys::PERF_SET_COUNT_PER_CORE);

    /// Whether all of `flags` are set.
    pub const fn contains(self, flags: Self) -> bool {
        self.0 & flags.0 == flags.0
    }

    /// Whether any of `flags` is set.
    pub const fn intersects(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }

    /// Whether none is set.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The library's bits.
    pub const fn bits(self) -> u32 {
        self.0
    }
}

impl BitOr for CountFlags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// One event's count. The raw count and the times never decrease between resets, but a scaled
/// value may.
///
/// It displays as its value, or as the reason that it has none.
#[derive(Clone, Copy)]
#[repr(transparent)] // The library writes straight into the caller's vector.
pub struct Count(sys::perf_set_count);

impl Count {
    #[inline]
    pub(crate) fn zeroed() -> Self {
        Self(Default::default())
    }

    /// The best estimate, if the state is exact or scaled.
    #[inline]
    pub fn value(&self) -> Option<u64> {
        self.state().has_value().then_some(self.0.value)
    }

    /// The count before scaling. It is meaningless if [`value`](Self::value) is `None`.
    #[inline]
    pub fn raw(&self) -> u64 {
        self.0.raw
    }

    /// How long the target ran while counting was started, summed over CPUs.
    #[inline]
    pub fn enabled(&self) -> Duration {
        Duration::from_nanos(self.0.enabled_ns)
    }

    /// For how much of that time the event had a counter.
    #[inline]
    pub fn running(&self) -> Duration {
        Duration::from_nanos(self.0.running_ns)
    }

    /// Whether there is a value, and of what kind.
    #[inline]
    pub fn state(&self) -> State {
        self.0.state.into()
    }

    /// The flags that qualify the count.
    #[inline]
    pub fn flags(&self) -> CountFlags {
        CountFlags(self.0.flags)
    }

    /// The event's index in its set or meter.
    #[inline]
    pub fn event(&self) -> usize {
        self.0.event as usize
    }

    /// The CPU, or `None` for a sum over CPUs.
    #[inline]
    pub fn cpu(&self) -> Option<u32> {
        unless_negative(self.0.cpu)
    }
}

/// The value, and then any qualifiers, as in `12 (scaled, partial)`.
impl fmt::Display for Count {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(self.value(), self.state(), self.flags(), formatter)
    }
}

pub(crate) fn show(
    value: Option<impl fmt::Display>,
    state: State,
    flags: CountFlags,
    formatter: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let doubts = [
        (state == State::Scaled, "scaled"),
        (flags.contains(CountFlags::PARTIAL), "partial"),
        (flags.contains(CountFlags::MIXED), "mixed"),
    ];
    let doubts: Vec<_> = doubts.iter().filter(|doubt| doubt.0).map(|doubt| doubt.1).collect();
    let text = match (value, state) {
        (Some(value), _) if doubts.is_empty() => return value.fmt(formatter),
        (Some(value), _) => match formatter.precision() {
            Some(digits) => format!("{value:.digits$} ({})", doubts.join(", ")),
            None => format!("{value} ({})", doubts.join(", ")),
        },
        (None, State::NotCounted) => "<not counted>".into(),
        (None, State::Unsupported) => "<unsupported>".into(),
        (None, _) => "<unknown>".into(),
    };
    // A precision is the number's. `pad` would cut the text to it.
    match (formatter.precision(), formatter.width().unwrap_or(0)) {
        (None, _) => formatter.pad(&text),
        (Some(_), width) => write!(formatter, "{text:>width$}"),
    }
}

impl fmt::Debug for Count {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Count")
            .field("event", &self.event())
            .field("cpu", &self.cpu())
            .field("value", &self.value())
            .field("raw", &self.raw())
            .field("enabled", &self.enabled())
            .field("running", &self.running())
            .field("state", &self.state())
            .field("flags", &self.flags())
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_doubtful_count_is_not_shown_as_a_bare_number() {
        let (state, flags) = (sys::PERF_SET_STATE_SCALED, sys::PERF_SET_COUNT_PARTIAL);
        let count = Count(sys::perf_set_count { value: 12, state, flags, ..Default::default() });
        assert_eq!(count.to_string(), "12 (scaled, partial)");
    }
}
