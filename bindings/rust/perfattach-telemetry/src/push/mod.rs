// SPDX-License-Identifier: MIT
//! A profiler that sends its profiles.

mod builder;
mod queue;
mod server;
mod variables;

pub use builder::{Protocol, PusherBuilder};
pub use queue::Stats;

use perfattach::Profiler;
use queue::Queue;
use server::{Outcome, Server};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, thread};

/// Why profiling could not start, or what went wrong with a profile.
#[derive(Debug)]
#[non_exhaustive]
pub enum PushError {
    /// The profiler failed.
    Profiler(perfattach::Error),
    /// An option or a variable is wrong.
    Setting(String),
    /// A profile was not sent or not accepted, or the server has a warning.
    Send(String),
}

impl fmt::Display for PushError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Profiler(error) => error.fmt(formatter),
            Self::Setting(text) | Self::Send(text) => formatter.write_str(text),
        }
    }
}

impl std::error::Error for PushError {}

impl From<perfattach::Error> for PushError {
    fn from(error: perfattach::Error) -> Self {
        Self::Profiler(error)
    }
}

type OnError = Arc<dyn Fn(&PushError) + Send + Sync>;

/// A running profiler that sends a profile every interval, from two threads of its own. A slow or
/// absent server costs a bounded queue, and never blocks the service or the sampling.
///
/// Dropping it is a [`shutdown`](Self::shutdown).
#[must_use = "profiling ends when it is dropped"]
pub struct Pusher(Option<Arc<Shared>>);

struct Shared {
    profiler: Profiler,
    server: Server,
    queue: Queue,
    on_error: OnError,
}

impl Pusher {
    /// Profiles this process, and sends by OTLP as the `OTEL_*` variables say. With
    /// `OTEL_SDK_DISABLED=true` or `OTEL_PROFILES_EXPORTER=none`, the result does nothing.
    pub fn start() -> Result<Self, PushError> {
        Self::builder().start()
    }

    /// Returns a builder, for other options.
    pub fn builder<'fd>() -> PusherBuilder<'fd> {
        PusherBuilder::new()
    }

    /// Returns the profiler, for its labels and its filter, unless profiling is disabled. Do not
    /// take from it.
    pub fn profiler(&self) -> Option<&Profiler> {
        self.0.as_ref().map(|shared| &shared.profiler)
    }

    /// Returns the counts so far.
    pub fn stats(&self) -> Stats {
        self.0.as_ref().map_or_else(Stats::default, |shared| shared.queue.stats())
    }

    /// Stops profiling, sends the last profile and the queue, and returns the final counts. It gives
    /// up after the timeout, or when an attempt fails and the server names no time for the next.
    pub fn shutdown(mut self) -> Stats {
        self.finish()
    }

    fn finish(&mut self) -> Stats {
        self.0.take().map_or_else(Stats::default, |shared| {
            // A forked child has none of the threads, and the profiler refuses it.
            if matches!(shared.profiler.info(), Err(error) if error.reason() == perfattach::Reason::Forked) {
                return Stats::default();
            }
            shared.queue.shut_down(shared.server.timeout)
        })
    }

    fn spawn(
        shared: Shared,
        interval: Duration,
        warnings: Vec<PushError>,
    ) -> Result<Self, PushError> {
        let shared = Arc::new(shared);
        let (taker, sender) = (shared.clone(), shared.clone());
        let named = |name: &str| thread::Builder::new().name(name.into());
        let spawned = named("profile-taker")
            .spawn(move || {
                warnings.iter().for_each(|warning| (taker.on_error)(warning));
                taker.take_all(interval)
            })
            .and_then(|_| named("profile-sender").spawn(move || sender.send_all()));
        if let Err(error) = spawned {
            shared.queue.shut_down(Duration::ZERO);
            return Err(PushError::Setting(format!("cannot start a thread: {error}")));
        }
        Ok(Self(Some(shared)))
    }
}

impl Drop for Pusher {
    fn drop(&mut self) {
        self.finish();
    }
}

impl fmt::Debug for Pusher {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Pusher").field(&self.stats()).finish()
    }
}

impl Shared {
    fn report(&self, result: Result<(), PushError>) {
        if let Err(error) = result {
            (self.on_error)(&error);
        }
    }

    fn take_all(&self, interval: Duration) {
        let mut due = Instant::now() + interval;
        while !self.queue.wait_for_shutdown(due) {
            self.report(self.take());
            due = (due + interval).max(Instant::now());
        }
        self.report(self.profiler.stop().map_err(Into::into));
        self.report(self.take());
        self.queue.close();
    }

    fn take(&self) -> Result<(), PushError> {
        let profile = self.profiler.take()?;
        let info = profile.info()?;
        if info.stacks == 0 && info.lost == 0 {
            return Ok(());
        }
        let request = self.server.request_for(&profile, &info);
        if request.is_err() {
            self.queue.count_unwritten(info.reported);
        }
        match self.queue.add(request?, info.lost) {
            0 => Ok(()),
            count => {
                Err(PushError::Send(format!("the queue is full, so {count} profiles were dropped")))
            }
        }
    }

    fn send_all(&self) {
        const FIRST_BACKOFF: Duration = Duration::from_secs(1);
        const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
        let mut backoff = FIRST_BACKOFF;
        while let Some((request, is_closed)) = self.queue.begin() {
            let (outcome, message) = self.server.send(&request);
            self.report(message.map_or(Ok(()), |text| Err(PushError::Send(text))));
            self.queue.end(request, outcome);
            match outcome {
                Outcome::Sent | Outcome::Rejected => backoff = FIRST_BACKOFF,
                Outcome::Retry(Some(delay)) => self.queue.pause(delay, false),
                Outcome::Retry(None) if is_closed => break,
                Outcome::Retry(None) => {
                    self.queue.pause(backoff.mul_f64(0.5 + fastrand::f64()), true);
                    backoff = LONGEST_BACKOFF.min(2 * backoff);
                }
            }
        }
        self.queue.give_up();
    }
}
