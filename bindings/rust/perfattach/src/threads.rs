// SPDX-License-Identifier: MIT
//! Reading a set's counts for each thread.

use crate::ffi::text;
use crate::{sys, Count, Reason, Result, Set};
use std::mem::size_of;

/// One thread of a set with [`per_thread`](crate::SetBuilder::per_thread).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThreadCounts {
    /// Its process.
    pub pid: u32,
    /// Its id. An ended thread and a later one can have the same. 0 is the sum of the ended threads
    /// that there was no room for.
    pub tid: u32,
    /// Its latest name.
    pub name: String,
    /// A row per event. They have [`ENDED`](crate::CountFlags::ENDED) once the thread has ended.
    pub counts: Vec<Count>,
}

impl Set {
    /// Reads each thread's totals since the last reset, in the order in which the threads started.
    /// It needs [`per_thread`](crate::SetBuilder::per_thread).
    ///
    /// A thread that starts while the set runs gets its own events a moment later, so its first
    /// interval is partial. If it ends within that interval, the kernel gives its whole count
    /// instead.
    pub fn read_per_thread(&self) -> Result<Vec<ThreadCounts>> {
        self.read_threads(false)
    }

    /// Reads each thread's interval since the last such call or reset. An ended thread is in one
    /// interval only. The groups' deltas are unaffected.
    pub fn delta_per_thread(&self) -> Result<Vec<ThreadCounts>> {
        self.read_threads(true)
    }

    fn read_threads(&self, delta: bool) -> Result<Vec<ThreadCounts>> {
        let info = self.info()?;
        // Threads can start at any time, so it may take several tries.
        let mut capacity = info.threads + 8;
        loop {
            let mut threads = vec![sys::perf_set_thread::default(); capacity];
            let mut counts = vec![Count::zeroed(); capacity * info.events];
            match self.fill_threads(delta, &mut threads, &mut counts) {
                Ok(length) => {
                    let rows = threads[..length].iter().zip(counts.chunks(info.events));
                    return Ok(rows.map(|(raw, counts)| ThreadCounts::new(raw, counts)).collect());
                }
                Err(error) if error.reason() == Reason::Capacity => capacity *= 2,
                Err(error) => return Err(error),
            }
        }
    }

    fn fill_threads(
        &self,
        delta: bool,
        threads: &mut [sys::perf_set_thread],
        counts: &mut [Count],
    ) -> Result<usize> {
        let (first, length) = (threads.as_mut_ptr(), threads.len());
        let (row, rows) = (counts.as_mut_ptr().cast(), counts.len());
        let (size, row_size) = (size_of::<sys::perf_set_thread>(), size_of::<Count>());
        // SAFETY: the set is open, the arrays have these shapes, and a `Count` is a `perf_set_count`.
        unsafe {
            if delta {
                call!(self.perf_set_delta_per_thread(first, length, size, row, rows, row_size))
            } else {
                call!(self.perf_set_read_per_thread(first, length, size, row, rows, row_size))
            }
        }
    }
}

impl ThreadCounts {
    fn new(raw: &sys::perf_set_thread, counts: &[Count]) -> Self {
        // SAFETY: the library ends the name with a NUL.
        let name = unsafe { text(raw.name.as_ptr()) }.to_owned();
        Self { pid: raw.pid as u32, tid: raw.tid as u32, name, counts: counts.to_vec() }
    }
}
