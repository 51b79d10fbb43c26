// SPDX-License-Identifier: MIT
//! The profiles that are still to be sent, and the state that the two threads share.

use super::server::{Outcome, Request};
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// What became of the profiles. `taken` is the sum of the next four.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// All profiles, except those with nothing to report.
    pub taken: u64,
    /// The server accepted them.
    pub sent: u64,
    /// The server refused them, or a part of them.
    pub rejected: u64,
    /// The queue was full, or the shutdown could not send them.
    pub dropped: u64,
    /// They are still to be sent.
    pub queued: u64,
    /// The attempts that failed and could be repeated.
    pub retries: u64,
    /// The samples in the dropped profiles.
    pub dropped_samples: u64,
    /// The samples that the profiler lost.
    pub lost_samples: u64,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Phase {
    #[default]
    Running,
    /// The last profile is still to be taken.
    Stopping,
    /// No profile will be added.
    Closed,
    /// No profile will be sent.
    Done,
}

#[derive(Default)]
struct State {
    phase: Phase,
    waiting: VecDeque<Request>,
    /// The samples of the request that is being sent.
    sending: Option<u64>,
    bytes: usize,
    stats: Stats,
}

impl State {
    fn pop(&mut self) -> Option<Request> {
        self.waiting.pop_front().inspect(|request| self.bytes -= request.size())
    }

    fn count_dropped(&mut self, samples: u64) {
        self.stats.dropped += 1;
        self.stats.dropped_samples += samples;
    }

    /// Keeps the newest request, even if that alone is over the limit. Returns how many it dropped.
    fn trim(&mut self, limit: usize) -> u64 {
        let before = self.stats.dropped;
        while self.phase == Phase::Done || (self.bytes > limit && self.waiting.len() > 1) {
            let Some(oldest) = self.pop() else { break };
            self.count_dropped(oldest.samples);
        }
        self.stats.dropped - before
    }
}

pub struct Queue {
    limit: usize,
    state: Mutex<State>,
    changed: Condvar,
}

impl Queue {
    pub fn new(limit: usize) -> Self {
        Self { limit, state: Mutex::default(), changed: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether the phase was reached.
    fn wait_for(&self, phase: Phase, timeout: Duration) -> bool {
        let waited = self.changed.wait_timeout_while(self.lock(), timeout, |now| now.phase < phase);
        waited.unwrap_or_else(PoisonError::into_inner).0.phase >= phase
    }

    fn advance(&self, phase: Phase) {
        let mut state = self.lock();
        if state.phase < phase {
            state.phase = phase;
        }
        self.changed.notify_all();
    }

    pub fn stats(&self) -> Stats {
        let stats = self.lock().stats.clone();
        Stats { queued: stats.taken - stats.sent - stats.rejected - stats.dropped, ..stats }
    }

    /// Returns the number of requests that it dropped to stay within the limit.
    pub fn add(&self, request: Request, lost_samples: u64) -> u64 {
        let mut state = self.lock();
        state.stats.taken += 1;
        state.stats.lost_samples += lost_samples;
        state.bytes += request.size();
        state.waiting.push_back(request);
        self.changed.notify_all();
        state.trim(self.limit)
    }

    pub fn count_unwritten(&self, samples: u64) {
        let mut state = self.lock();
        state.stats.taken += 1;
        state.count_dropped(samples);
    }

    /// Waits for the oldest request, and says whether the queue is closed. `None` is the end.
    pub fn begin(&self) -> Option<(Request, bool)> {
        let is_idle = |now: &mut State| now.waiting.is_empty() && now.phase < Phase::Closed;
        let mut state =
            self.changed.wait_while(self.lock(), is_idle).unwrap_or_else(PoisonError::into_inner);
        let request = state.pop()?;
        state.sending = Some(request.samples);
        Some((request, state.phase >= Phase::Closed))
    }

    pub fn end(&self, request: Request, outcome: Outcome) {
        let mut state = self.lock();
        match (state.sending.take(), outcome) {
            (None, _) => {} // The shutdown has counted it as dropped.
            (_, Outcome::Sent) => state.stats.sent += 1,
            (_, Outcome::Rejected) => state.stats.rejected += 1,
            (_, Outcome::Retry(_)) => {
                state.stats.retries += 1;
                state.bytes += request.size();
                state.waiting.push_front(request);
                state.trim(self.limit);
            }
        }
    }

    /// Waits until `time`, and returns whether a shutdown began first.
    pub fn wait_for_shutdown(&self, time: Instant) -> bool {
        self.wait_for(Phase::Stopping, time.saturating_duration_since(Instant::now()))
    }

    pub fn pause(&self, time: Duration, ends_at_close: bool) {
        self.wait_for(if ends_at_close { Phase::Closed } else { Phase::Done }, time);
    }

    pub fn close(&self) {
        self.advance(Phase::Closed);
    }

    /// Drops what is left.
    pub fn give_up(&self) {
        let mut state = self.lock();
        state.phase = Phase::Done;
        state.trim(0);
        if let Some(samples) = state.sending.take() {
            state.count_dropped(samples);
        }
        self.changed.notify_all();
    }

    pub fn shut_down(&self, timeout: Duration) -> Stats {
        self.advance(Phase::Stopping);
        self.wait_for(Phase::Done, timeout);
        self.give_up();
        self.stats()
    }
}
