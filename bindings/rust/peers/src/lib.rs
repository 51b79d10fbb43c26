// SPDX-License-Identifier: MIT
//! The manual's samples that need libbpf-rs are marked `ignore`, and run here with `--ignored`.

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/rust.md")]
struct Manual;
