// SPDX-License-Identifier: MIT
//! The options of a stream, and opening it.

use crate::ffi::{milliseconds, set_flag, Argument, Handle};
use crate::library::library;
use crate::{sys, Fields, Result, SetBuilder, Stream};
use std::mem::size_of;
use std::time::Duration;

/// The options of a [`Stream`], from [`Stream::builder`]. They are checked when it is opened.
#[derive(Clone, Debug)]
pub struct StreamBuilder {
    set: SetBuilder,
    options: sys::perfattach_stream_opts,
}

impl StreamBuilder {
    pub(crate) fn new(set: &SetBuilder) -> Self {
        let size = size_of::<sys::perfattach_stream_opts>() as u32;
        Self {
            set: set.clone(),
            options: sys::perfattach_stream_opts { size, ..Default::default() },
        }
    }

    /// The members of each sample. By default: time, CPU, task, both addresses, period and payload.
    pub fn fields(&mut self, fields: Fields) -> &mut Self {
        self.options.fields = fields.0;
        self
    }

    /// Delivers each CPU's records as soon as they are read, and does not merge them by time.
    pub fn unordered(&mut self, wanted: bool) -> &mut Self {
        set_flag(&mut self.options.flags, sys::PERFATTACH_STREAM_UNORDERED, wanted);
        self
    }

    /// The longest that a record waits until it can be read: up to a minute, and by default 100 ms.
    pub fn delay(&mut self, delay: Duration) -> &mut Self {
        self.options.delay_ms = milliseconds(delay).max(1) as u32;
        self
    }

    /// The size of each CPU's buffer: up to 1 GiB, and by default 4 MiB.
    pub fn buffer_bytes(&mut self, bytes: u64) -> &mut Self {
        self.options.buffer_bytes = bytes;
        self
    }

    /// Opens `events` as [`SetBuilder::open`] does, with buffers for their records. It opens stopped.
    ///
    /// With no rate or period, clocks and hardware events sample 99 times a second, and others at
    /// each hit.
    pub fn open(&self, events: &str) -> Result<Stream> {
        let events = Argument::new("the event string", events)?;
        let library = library()?;
        // SAFETY: the strings and options outlive the call, which copies them.
        Stream::new(self.set.with_options(|options| unsafe {
            Handle::open(library, library.perfattach_stream_close, |stream| {
                call!(
                    library,
                    perfattach_stream_open(events.as_ptr(), options, &self.options, stream)
                )
            })
        })?)
    }
}
