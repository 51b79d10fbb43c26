// SPDX-License-Identifier: MIT
//! Counting regions of code, on whichever thread runs them.

use crate::ffi::{narrow, set_flag, Argument, Handle};
use crate::library::library;
use crate::{sys, Count, Error, Event, Result};
use std::future::Future;
use std::marker::PhantomData;
use std::mem::{self, size_of, ManuallyDrop};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

/// Counts regions of code, cheaply enough for every request.
///
/// It opens its events on a thread at that thread's first region, and keeps them until the thread
/// exits or the last clone is dropped. A region then costs two reads of each group.
#[derive(Clone, Debug)]
pub struct Measurer(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    handle: Handle<sys::perfattach_measurer>,
    event_count: usize,
}

// SAFETY: the library finds the calling thread's events at each call, and any thread may close it.
unsafe impl Send for Shared {}
// SAFETY: any thread may make any call at any time, except close, which needs ownership.
unsafe impl Sync for Shared {}

/// The options of a [`Measurer`], from [`Measurer::builder`].
#[derive(Clone, Debug)]
pub struct MeasurerBuilder {
    flags: u32,
}

impl MeasurerBuilder {
    /// Opens what the machine supports, and marks the rest unsupported. It fails if nothing opens.
    pub fn best_effort(&mut self, wanted: bool) -> &mut Self {
        set_flag(&mut self.flags, sys::PERF_SET_BEST_EFFORT, wanted);
        self
    }

    /// As [`SetBuilder::register_reads`](crate::SetBuilder::register_reads).
    pub fn register_reads(&mut self, wanted: bool) -> &mut Self {
        set_flag(&mut self.flags, sys::PERF_SET_REGISTER_READS, wanted);
        self
    }

    /// Opens `events`, which are written as for a set. One group, as in `{cycles,instructions}`, is
    /// cheapest.
    pub fn open(&self, events: &str) -> Result<Measurer> {
        let events = Argument::new("the event string", events)?;
        let size = size_of::<sys::perfattach_measurer_opts>() as u32;
        let options = sys::perfattach_measurer_opts { size, flags: self.flags };
        let library = library()?;
        let mut event_count = 0;
        // SAFETY: the string and the options outlive the call, which copies them.
        let handle = unsafe {
            Handle::open(library, library.perfattach_measurer_close, |measurer| {
                event_count =
                    call!(library, perfattach_measurer_open(events.as_ptr(), &options, measurer))?;
                Ok(event_count)
            })
        }?;
        Ok(Measurer(Arc::new(Shared { handle, event_count })))
    }
}

impl Measurer {
    /// Opens `events` with the default options; see [`MeasurerBuilder::open`].
    pub fn open(events: &str) -> Result<Self> {
        Self::builder().open(events)
    }

    /// Returns a builder, for other options.
    pub fn builder() -> MeasurerBuilder {
        MeasurerBuilder { flags: 0 }
    }

    /// Begins a region on this thread. When the guard is dropped, `counts` gets a row per event.
    ///
    /// It allocates nothing once `counts` is large enough. A failure at either end leaves it empty.
    /// Regions may nest and overlap.
    // Always inlined, because each return that follows a syscall is mispredicted.
    #[inline(always)]
    pub fn enter<'a>(&'a self, counts: &'a mut Vec<Count>) -> Result<Region<'a>> {
        counts.clear();
        self.resume(counts)
    }

    /// Counts `future` only while it is polled, on whichever threads poll it. The result yields the
    /// future's output and its counts. If counting fails, the future still runs to its end.
    pub fn wrap<F: Future>(&self, future: F) -> Measured<F> {
        Measured { measurer: self.clone(), counts: Ok(Vec::new()), future }
    }

    /// Describes every event, in order.
    pub fn events(&self) -> Result<Vec<Event<'_>>> {
        let shared = &*self.0;
        // SAFETY: the measurer is open, and its strings last until it is closed.
        unsafe {
            let events = get_list!(shared.perfattach_measurer_get_events(), shared.event_count)?;
            Ok(events.iter().map(|raw| Event::from_raw(raw)).collect())
        }
    }

    /// As [`Set::explain`](crate::Set::explain), for this thread's copy of an event.
    pub fn explain(&self, event: usize) -> Result<Option<Error>> {
        let (shared, event) = (&*self.0, narrow("event", event)?);
        let mut explanation = sys::perfattach_error::default();
        // SAFETY: the measurer is open.
        unsafe { call!(shared.perfattach_measurer_explain(event, &mut explanation)) }?;
        Ok(Error::if_any(&explanation))
    }

    /// Adds a region to `counts`, which is empty or as this measurer's last region left it.
    #[inline(always)]
    fn resume<'a>(&'a self, counts: &'a mut Vec<Count>) -> Result<Region<'a>> {
        let shared = &*self.0;
        counts.resize(shared.event_count, Count::zeroed());
        // The rows are no counts until the end, so they stay hidden even if the guard is leaked.
        // SAFETY: the vector only gets shorter, and its memory is unchanged.
        unsafe { counts.set_len(0) };
        let (rows, size) = (counts.as_mut_ptr().cast(), size_of::<Count>());
        // SAFETY: the measurer is open, and the vector's memory has that many `perf_set_count`.
        unsafe { call!(shared.perfattach_measurer_begin(rows, shared.event_count, size)) }?;
        Ok(Region { shared, counts, on_one_thread: PhantomData })
    }
}

/// Counts its thread's events until it is dropped, from [`Measurer::enter`].
///
/// It stays on its thread, so a task that may move cannot hold it across an `await`, and uses
/// [`Measurer::wrap`]:
///
/// ```compile_fail,E0277
/// # fn spawn(_: impl Send) {}
/// # fn check(measurer: perfattach::Measurer) {
/// spawn(measurer.enter(&mut Vec::new()).unwrap());
/// # }
/// ```
#[derive(Debug)]
#[must_use = "the region ends when the guard is dropped"]
pub struct Region<'a> {
    shared: &'a Shared,
    counts: &'a mut Vec<Count>,
    on_one_thread: PhantomData<*const ()>,
}

impl Region<'_> {
    /// Ends the region as dropping it does, but reports a failure.
    #[inline(always)]
    pub fn end(self) -> Result<()> {
        ManuallyDrop::new(self).read()
    }

    #[inline(always)]
    fn read(&mut self) -> Result<()> {
        let shared = self.shared;
        let (rows, size) = (self.counts.as_mut_ptr().cast(), size_of::<Count>());
        // SAFETY: the measurer is open, and this thread began the region with these rows.
        unsafe {
            call!(shared.perfattach_measurer_end(rows, shared.event_count, size))?;
            self.counts.set_len(shared.event_count);
        }
        Ok(())
    }
}

impl Drop for Region<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let _ = self.read(); // The vector is empty after a failure.
    }
}

/// A future that is counted while it is polled, from [`Measurer::wrap`].
#[derive(Debug)]
#[must_use = "a future does nothing unless it is polled"]
pub struct Measured<F> {
    measurer: Measurer,
    counts: Result<Vec<Count>>,
    future: F,
}

impl<F: Future> Future for Measured<F> {
    type Output = (F::Output, Result<Vec<Count>>);

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        // SAFETY: the future is not moved out of it.
        let Self { measurer, counts, future } = unsafe { self.get_unchecked_mut() };
        // SAFETY: the future is pinned with its owner, which has no `Drop` and never moves it.
        let future = unsafe { Pin::new_unchecked(future) };
        let poll = match counts {
            Ok(rows) => {
                let region = measurer.resume(rows);
                let poll = future.poll(context);
                if let Err(error) = region.and_then(Region::end) {
                    *counts = Err(error);
                }
                poll
            }
            Err(_) => future.poll(context),
        };
        poll.map(|output| (output, mem::replace(counts, Ok(Vec::new()))))
    }
}
