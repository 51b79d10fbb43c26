// SPDX-License-Identifier: MIT
//! The measurement.

use crate::formatter::Formatter;
use criterion::measurement::{Measurement, ValueFormatter};
use perfattach::{Count, CountFlags, Scope, Set, SetRead};
use std::cell::RefCell;
use std::fmt;

/// Why a [`Counter`] could not be opened.
#[derive(Debug)]
#[non_exhaustive]
pub enum OpenError {
    /// The event cannot be counted.
    Library(perfattach::Error),
    /// The string names this many events, and criterion measures one.
    SeveralEvents(usize),
}

impl fmt::Display for OpenError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Library(error) => error.fmt(formatter),
            Self::SeveralEvents(count) => {
                write!(formatter, "criterion measures one event, but {count} are named")
            }
        }
    }
}

impl std::error::Error for OpenError {}

impl From<perfattach::Error> for OpenError {
    fn from(error: perfattach::Error) -> Self {
        Self::Library(error)
    }
}

/// One event, for `Criterion::with_measurement`.
///
/// # Panics
///
/// A measurement cannot fail in criterion. So it panics with the cause if the event did not count,
/// or counted only a part, as either would look like an improvement.
#[derive(Debug)]
pub struct Counter {
    set: Set,
    scale: f64,
    formatter: Formatter,
    /// Reused, so that no allocation is measured.
    counts: RefCell<Vec<Count>>,
}

impl Counter {
    /// Opens and starts one event, such as `instructions`. `Scope::CurrentProcess` includes the
    /// threads that a benchmark starts, and `Scope::CurrentThread` is cheaper to read.
    pub fn open(scope: Scope, event: &str) -> Result<Self, OpenError> {
        let set = Set::open(scope, event)?;
        let (scale, formatter) = match &set.events()?[..] {
            [event] => (event.scale, Formatter::new(event.name, event.unit)),
            events => return Err(OpenError::SeveralEvents(events.len())),
        };
        set.start()?;
        let counts = RefCell::new(set.read()?);
        Ok(Self { set, scale, formatter, counts })
    }

    /// A delta, because scaled totals cannot be subtracted.
    fn delta(&self) -> Count {
        let mut counts = self.counts.borrow_mut();
        match self.set.read_into(SetRead::new().delta(), &mut counts) {
            Ok(()) => counts[0],
            Err(error) => panic!("{error}"),
        }
    }

    #[cold]
    fn refuse(&self, count: Count) -> ! {
        let cause = self.set.explain(0).unwrap_or_else(Some);
        let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        panic!("the event has no whole count for a sample, but {count}{cause}")
    }
}

impl Measurement for Counter {
    type Intermediate = ();
    type Value = u64;

    fn start(&self) {
        self.delta();
    }

    fn end(&self, (): ()) -> u64 {
        let count = self.delta();
        let incomplete = count.flags().intersects(CountFlags::PARTIAL | CountFlags::CUT_OFF);
        count.value().filter(|_| !incomplete).unwrap_or_else(|| self.refuse(count))
    }

    fn add(&self, first: &u64, second: &u64) -> u64 {
        first + second
    }

    fn zero(&self) -> u64 {
        0
    }

    fn to_f64(&self, value: &u64) -> f64 {
        *value as f64 * self.scale
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        &self.formatter
    }
}
