// SPDX-License-Identifier: MIT
//! Named formulas over counts.

use crate::count::show;
use crate::ffi::{text, Argument, Handle};
use crate::library::library;
use crate::{sys, Count, CountFlags, Result, Scope, Set, State};
use std::fmt;
use std::mem::size_of;
use std::time::Duration;

/// Some metrics, as this machine computes them. They say which events to open, and turn the counts
/// of a set, a thread, a cgroup or a region into values. They open no event themselves.
#[derive(Debug)]
pub struct Metrics {
    handle: Handle<sys::perfattach_metrics>,
    info: sys::perfattach_metrics_info,
    list: Vec<sys::perfattach_metric>,
}

// SAFETY: it is plain memory, tied to no thread.
unsafe impl Send for Metrics {}
// SAFETY: it never changes.
unsafe impl Sync for Metrics {}

/// One of some [`Metrics`], whose strings it borrows.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Metric<'a> {
    /// Such as `ipc`, or `topdown-retiring`.
    pub name: &'a str,
    /// Such as `%` or `GHz`, or "".
    pub unit: &'a str,
    /// What it means; "" for the caller's own.
    pub description: &'a str,
    /// Its formula on this machine, or "" if there is none.
    pub formula: &'a str,
    /// Why there is no formula, if there is none.
    pub unsupported: Option<&'a str>,
}

/// One metric's value. It displays as a [`Count`] does, and takes a precision.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MetricValue<'a> {
    /// The metric's name.
    pub name: &'a str,
    /// Its unit, or "".
    pub unit: &'a str,
    /// The number, if the state is exact or scaled.
    pub value: Option<f64>,
    /// The worst of its events' states. Dividing by 0 makes it not counted.
    pub state: State,
    /// The flags of all its events.
    pub flags: CountFlags,
    /// An event whose count is missing or partial, for [`Set::explain`].
    pub event: Option<usize>,
}

impl fmt::Display for MetricValue<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(self.value, self.state, self.flags, formatter)
    }
}

impl Metrics {
    /// Looks up or parses names and formulas, with commas between:
    /// `ipc,topdown,faults-per-ms=page-faults / (task-clock / 1e6)`. It fails if none has a formula
    /// on this machine.
    pub fn open(list: &str) -> Result<Self> {
        let list = Argument::new("the list of metrics", list)?;
        let library = library()?;
        // SAFETY: the string outlives the call, and the metrics are open for the later ones.
        unsafe {
            let handle = Handle::open(library, library.perfattach_metrics_close, |metrics| {
                call!(library, perfattach_metrics_open(list.as_ptr(), metrics))
            })?;
            let mut metrics = Self { handle, info: Default::default(), list: Vec::new() };
            metrics.info = get_info!(metrics.perfattach_metrics_get_info)?;
            let length = metrics.info.metrics as usize;
            metrics.list = get_list!(metrics.perfattach_metrics_get_list(), length)?;
            Ok(metrics)
        }
    }

    /// Returns the event string for a set, a meter or a measurer, best opened with best effort. The
    /// caller's own events may follow it, after a comma.
    pub fn events(&self) -> &str {
        // SAFETY: the string lasts until the metrics are closed.
        unsafe { text(self.info.events) }
    }

    /// Returns the number of events in [`events`](Self::events).
    pub fn event_count(&self) -> usize {
        self.info.event_count as usize
    }

    /// Describes every metric, in order.
    pub fn list(&self) -> impl ExactSizeIterator<Item = Metric<'_>> + DoubleEndedIterator {
        // SAFETY: the strings last until the metrics are closed.
        self.list.iter().map(|raw| unsafe {
            Metric {
                name: text(raw.name),
                unit: text(raw.unit),
                description: text(raw.description),
                formula: text(raw.formula),
                unsupported: Some(text(raw.unsupported)).filter(|why| !why.is_empty()),
            }
        })
    }

    /// Opens the metrics' events on `scope`, with best effort. The set opens stopped.
    pub fn open_set(&self, scope: Scope) -> Result<Set> {
        Set::builder(scope).best_effort(true).open(self.events())
    }

    /// Returns every metric's value, in order.
    ///
    /// `counts` are rows of what was opened with [`events`](Self::events), in any order. Rows of one
    /// event are summed, and those of later events are ignored. `elapsed` is the wall-clock time that
    /// they cover. With zero, a metric that needs it, such as `cpus-utilised`, is not counted.
    pub fn compute(&self, counts: &[Count], elapsed: Duration) -> Result<Vec<MetricValue<'_>>> {
        let (rows, length, size) = (counts.as_ptr().cast(), counts.len(), size_of::<Count>());
        let elapsed = elapsed.as_nanos().try_into().unwrap_or(u64::MAX);
        // SAFETY: the metrics are open, and a `Count` is a `perf_set_count`.
        let values = unsafe {
            get_list!(self.perfattach_metrics_compute(rows, length, size, elapsed), self.list.len())
        }?;
        let values = self.list().zip(values).map(|(metric, raw)| {
            let state = State::from(raw.state);
            MetricValue {
                name: metric.name,
                unit: metric.unit,
                value: state.has_value().then_some(raw.value),
                state,
                flags: CountFlags(raw.flags),
                event: raw.event.try_into().ok(),
            }
        });
        Ok(values.collect())
    }
}
