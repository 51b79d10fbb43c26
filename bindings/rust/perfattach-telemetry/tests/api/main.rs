// SPDX-License-Identifier: MIT
//! The tests are one program, as linking is slow.

#[macro_use]
#[allow(dead_code)]
#[path = "../../../perfattach/tests/api/support.rs"]
mod support;

mod labels;
mod push;
