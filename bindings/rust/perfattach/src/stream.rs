// SPDX-License-Identifier: MIT
//! Reading the records of a set of events from all CPUs.

use crate::ffi::{milliseconds, Handle};
use crate::{sys, Batch, Record, RecordKind, Result, Scope, Set, SetBuilder, StreamBuilder};
use std::mem::{size_of, size_of_val};
use std::os::unix::io::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// A set of events, with a buffer on each CPU for their records.
///
/// Its descriptor is readable when a read is due. Before waiting for an edge on it, as tokio does,
/// read until a batch is empty.
#[derive(Debug)]
pub struct Stream {
    set: Set,
    pub(crate) handle: Handle<sys::perfattach_stream>,
    fd: RawFd,
    /// What iterators have read from the library, and how much of it they have returned. It is
    /// kept here so that dropping an iterator loses nothing.
    iterated: Mutex<Option<(Batch, usize)>>,
}

// SAFETY: the library ties no stream to a thread.
unsafe impl Send for Stream {}
// SAFETY: any thread may make any call at any time, except close, which needs ownership.
unsafe impl Sync for Stream {}

/// The state of a [`Stream`].
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct StreamInfo {
    /// The samples that have been read, in batches.
    pub delivered: u64,
    /// The sum of the losses that have been read.
    pub lost: u64,
    /// The size of each CPU's buffer.
    pub buffer_bytes: u64,
}

impl Stream {
    /// Opens `events` with the default options; see [`StreamBuilder::open`].
    pub fn open(scope: Scope, events: &str) -> Result<Self> {
        Self::builder(&Set::builder(scope)).open(events)
    }

    /// Returns a builder for a stream whose set has these options.
    pub fn builder(set: &SetBuilder) -> StreamBuilder {
        StreamBuilder::new(set)
    }

    pub(crate) fn new(handle: Handle<sys::perfattach_stream>) -> Result<Self> {
        let (library, stream) = (handle.library, handle.as_ptr());
        let mut info = sys::perfattach_stream_info::default();
        // SAFETY: the stream is open. It owns its set, which is only ever borrowed from it.
        let set = unsafe {
            call!(library, perfattach_stream_get_info(stream, &mut info, size_of_val(&info)))?;
            Handle::open(library, None, |set| {
                call!(library, perfattach_stream_get_set(stream, set))
            })?
        };
        Ok(Self { set: Set::new(set), handle, fd: info.fd, iterated: Mutex::new(None) })
    }

    /// Its set, to read its counts, attach programs or fill maps.
    pub fn set(&self) -> &Set {
        &self.set
    }

    /// Starts its set.
    pub fn start(&self) -> Result<()> {
        // SAFETY: the stream is open.
        unsafe { call!(self.perfattach_stream_start()) }.map(drop)
    }

    /// Stops its set. Reads then give all that is left, and [`RecordKind::Stopped`].
    pub fn stop(&self) -> Result<()> {
        // SAFETY: the stream is open.
        unsafe { call!(self.perfattach_stream_stop()) }.map(drop)
    }

    /// Replaces the records of `batch`, and allocates nothing. It waits for a record for `timeout`,
    /// or with `None` for ever. The batch is empty after the timeout, a signal or a failure.
    pub fn read(&self, batch: &mut Batch, timeout: Option<Duration>) -> Result<()> {
        let Batch { records, data } = batch;
        records.clear();
        // SAFETY: the stream is open, and the library initialises as many records as it says.
        unsafe {
            let length = call!(self.perfattach_stream_read(
                records.as_mut_ptr(),
                records.capacity(),
                size_of::<sys::perfattach_record>(),
                data.as_mut_ptr().cast(),
                data.len() * size_of::<u64>(),
                timeout.map_or(-1, milliseconds),
            ))?;
            records.set_len(length);
        }
        Ok(())
    }

    /// Returns an iterator that waits for records. It ends once the stream has been stopped, from
    /// any thread, and all its records have been returned.
    pub fn records(&self) -> Records<'_> {
        Records(self)
    }

    /// Returns the state of the stream.
    pub fn info(&self) -> Result<StreamInfo> {
        // SAFETY: the stream is open.
        let raw: sys::perfattach_stream_info =
            unsafe { get_info!(self.perfattach_stream_get_info) }?;
        Ok(StreamInfo { delivered: raw.delivered, lost: raw.lost, buffer_bytes: raw.buffer_bytes })
    }
}

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the descriptor lasts until the stream is closed.
        unsafe { BorrowedFd::borrow_raw(self.fd) }
    }
}

impl AsRawFd for Stream {
    fn as_raw_fd(&self) -> RawFd {
        self.fd
    }
}

/// The iterator of [`Stream::records`]. Dropping it loses no record, as the next one continues there.
#[derive(Debug)]
pub struct Records<'a>(&'a Stream);

impl Iterator for Records<'_> {
    type Item = Result<Record<'static>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut iterated = self.0.iterated.lock().unwrap_or_else(PoisonError::into_inner);
        let (batch, returned) = iterated.get_or_insert_with(Default::default);
        while *returned == batch.records.len() {
            *returned = 0;
            if let Err(error) = self.0.read(batch, None) {
                return Some(Err(error));
            }
        }
        let record = batch.record(*returned);
        *returned += 1;
        (record.kind() != RecordKind::Stopped).then(|| Ok(record.into_owned()))
    }
}
