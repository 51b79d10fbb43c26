// SPDX-License-Identifier: MIT
//! Counts Linux perf events, attaches BPF programs to them and profiles CPU stacks, through
//! libperfattach.
//!
//! | To | Use |
//! |---|---|
//! | Count events, or attach a BPF program to them | [`Set`] |
//! | Count each request, or a future | [`Measurer`] |
//! | Turn counts into answers, such as instructions per cycle | [`Metrics`] |
//! | Count many cgroups at once | [`Meter`] and [`Snapshot`] |
//! | Sample stacks | [`Profiler`] and [`Profile`] |
//! | Read, merge and compare profiles | [`Profile::parse`], [`Profile::merge`], [`Profile::compare`] |
//! | Say which request a sample belongs to | [`Labels`] |
//! | Read samples, or the output of a BPF program | [`Stream`] |
//! | Name addresses | [`Symbolizer`] |
//! | List this machine's events | [`Catalog`] |
//!
//! The first call loads `libperfattach.so.0`. Without it, calls fail with [`Reason::NoLibrary`]. A
//! call that the library is too old to have fails with [`Reason::OldLibrary`], and the others work.
//! [`load_from_bytes`] loads a copy that is embedded in the program. The `pkg-config` feature links
//! to the library instead, and the `static` feature builds it in.
//!
//! ```
//! use perfattach::{Reason, Scope, Set};
//!
//! match Set::open(Scope::CurrentProcess, "task-clock") {
//!     Ok(set) => set.start()?,
//!     Err(error) if error.reason() == Reason::NoLibrary => eprintln!("not counting: {error}"),
//!     Err(error) => return Err(error),
//! }
//! # Ok::<(), perfattach::Error>(())
//! ```
//!
//! Every handle is `Send` and `Sync`, and is closed when dropped. In a forked child, calls on the
//! parent's handles fail with [`Reason::Forked`], and dropping them does not
//! stop them in the parent.
#![warn(missing_docs, missing_debug_implementations, unsafe_op_in_unsafe_fn)]
#![warn(clippy::undocumented_unsafe_blocks)]

#[macro_use]
mod ffi;
#[macro_use]
mod open_enum;

mod attach;
mod catalog;
mod count;
mod error;
mod inspect;
mod labels;
mod library;
mod measurer;
mod meter;
mod meter_builder;
mod metrics;
mod payload;
mod profile;
mod profile_files;
mod profiler;
mod profiler_builder;
mod record;
mod scope;
mod set;
mod set_builder;
mod snapshot;
mod stack;
mod stream;
mod stream_builder;
mod symbolizer;
mod threads;

pub use attach::Attachment;
pub use catalog::{Catalog, CatalogEntry, EventKind};
pub use count::{Count, CountFlags, State};
pub use error::{Error, Reason, Result};
pub use inspect::{Cpu, Descriptor, Event, Group, SetInfo};
pub use labels::{LabelGuard, Labelled, Labels};
pub use library::{load, load_from, load_from_bytes, version};
pub use measurer::{Measured, Measurer, MeasurerBuilder, Region};
pub use meter::{Meter, MeterInfo, MeterMethod, MeterRead};
pub use meter_builder::MeterBuilder;
pub use metrics::{Metric, MetricValue, Metrics};
pub use payload::{PayloadField, Value};
pub use profile::{Format, Profile, ProfileInfo, Sample, Source, ValueType};
pub use profiler::{Profiler, ProfilerInfo};
pub use profiler_builder::{Filter, ProfilerBuilder};
pub use record::{Batch, Branch, Fields, Record, RecordCount, RecordKind};
pub use scope::Scope;
pub use set::{Set, SetRead};
pub use set_builder::SetBuilder;
pub use snapshot::{Cgroup, Snapshot};
pub use stack::{Frame, FrameKind, Label, Stack, StackEnd, ThreadState};
pub use stream::{Records, Stream, StreamInfo};
pub use stream_builder::StreamBuilder;
pub use symbolizer::{AddressKind, AddressSpace, Names, Symbolizer, SymbolizerBuilder};
pub use threads::ThreadCounts;

/// The raw layer.
pub use perfattach_sys as sys;

#[cfg(doctest)]
#[doc = include_str!("../manual/rust.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../manual/README.md")]
struct Readme;
