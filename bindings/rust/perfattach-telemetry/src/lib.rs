// SPDX-License-Identifier: MIT
//! Connects [`perfattach`] to a service's other telemetry.
//!
//! | Feature | Has |
//! |---|---|
//! | `push`, the default | `Pusher`, which sends a profile every interval by OTLP or to Pyroscope |
//! | `tracing` | `LabelLayer`, which labels samples with the span that they were taken in |
#![forbid(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

#[cfg(feature = "tracing")]
mod layer;
#[cfg(feature = "push")]
mod push;

#[cfg(feature = "tracing")]
pub use layer::LabelLayer;
#[cfg(feature = "push")]
pub use push::{Protocol, PushError, Pusher, PusherBuilder, Stats};

#[cfg(all(doctest, feature = "push", feature = "tracing"))]
#[doc = include_str!("../manual/continuous.md")]
struct Manual;
