// SPDX-License-Identifier: MIT
//! Lets [`criterion`] measure a perf event in place of time.
//!
//! ```no_run
#![doc = include_str!("../benches/faults.rs")]
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

mod counter;
mod formatter;

pub use counter::{Counter, OpenError};
pub use perfattach::Scope;
