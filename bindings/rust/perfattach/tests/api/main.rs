// SPDX-License-Identifier: MIT
//! Tests of the safe crate against the running kernel. They are one program, as linking is slow.

#[macro_use]
mod support;

mod attach;
#[path = "../../examples/attach/bpf.rs"]
mod bpf;
mod catalog;
mod errors;
mod loading;
mod measurer;
mod meter;
mod metrics;
mod ownership;
mod profile_files;
mod profiler;
mod set;
mod stream;
mod threads;
