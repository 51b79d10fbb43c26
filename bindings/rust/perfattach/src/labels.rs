// SPDX-License-Identifier: MIT
//! Labels that a program puts on its own threads' samples.

use crate::ffi::Argument;
use crate::library::library;
use crate::sys::{self, Library};
use crate::Result;
use std::borrow::Cow;
use std::cell::RefCell;
use std::future::Future;
use std::marker::PhantomData;
use std::mem::size_of;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, ptr};

/// A set of labels, such as an endpoint and a tenant. Every profiler in this process puts them on
/// the samples of a thread that has entered the set. It never changes, and a clone is cheap.
#[derive(Clone)]
pub struct Labels(Arc<Set>);

struct Set {
    library: &'static Library,
    id: u64,
    pairs: Vec<(String, String)>,
}

impl Labels {
    /// Makes a set of at most 64 labels. Of two with the same key, the later one counts.
    pub fn new<K: Into<String>, V: Into<String>>(
        labels: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self> {
        Self::open(Vec::new(), labels)
    }

    /// Makes a set with these labels and more, which replace those with the same keys.
    pub fn with<K: Into<String>, V: Into<String>>(
        &self,
        more: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self> {
        Self::open(self.0.pairs.clone(), more)
    }

    /// Gives the calling thread these labels until the guard is dropped. It makes no syscall and
    /// allocates nothing. In async code use [`wrap`](Self::wrap) instead.
    #[inline]
    pub fn enter(&self) -> LabelGuard<'_> {
        LabelGuard::new(Cow::Borrowed(self))
    }

    /// As [`enter`](Self::enter), with a guard that owns the set.
    pub fn entered(self) -> LabelGuard<'static> {
        LabelGuard::new(Cow::Owned(self))
    }

    /// Returns a future that has these labels whenever it is polled, on whichever thread.
    pub fn wrap<F: Future>(&self, future: F) -> Labelled<F> {
        Labelled { labels: self.clone(), future }
    }

    fn open<K: Into<String>, V: Into<String>>(
        mut pairs: Vec<(String, String)>,
        more: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self> {
        for (key, value) in more {
            let key = key.into();
            pairs.retain(|(other, _)| *other != key);
            pairs.push((key, value.into()));
            // The library refuses that many, and an endless list must end too.
            if pairs.len() > sys::PERFATTACH_LABELS_MAX_COUNT as usize {
                break;
            }
        }
        let text = |(key, value): &(String, String)| {
            Ok((Argument::new("a label's key", key)?, Argument::new("a label's value", value)?))
        };
        let texts = pairs.iter().map(text).collect::<Result<Vec<_>>>()?;
        let raw: Vec<_> = texts
            .iter()
            .map(|(key, value)| sys::perfattach_label { key: key.as_ptr(), value: value.as_ptr() })
            .collect();
        let (library, mut id, size) = (library()?, 0, size_of::<sys::perfattach_label>());
        // SAFETY: the labels and their strings outlive the call, which copies them.
        unsafe { call!(library, perfattach_labels_open(raw.as_ptr(), raw.len(), size, &mut id)) }?;
        Ok(Self(Arc::new(Set { library, id, pairs })))
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self.0.pairs.iter().map(|(key, value)| (key, value))).finish()
    }
}

impl Set {
    /// Returns the thread's previous set. If too many threads have labels, the library counts the
    /// thread's samples as lacking theirs, so there is no error to handle.
    #[inline]
    fn apply(&self, id: u64) -> u64 {
        let mut previous = 0;
        if let Some(apply) = self.library.perfattach_labels_apply {
            // SAFETY: any id is safe, and the error may be null.
            unsafe { apply(id, &mut previous, ptr::null_mut()) };
        }
        previous
    }
}

impl Drop for Set {
    fn drop(&mut self) {
        if let Some(close) = self.library.perfattach_labels_close {
            // SAFETY: any id is safe.
            unsafe { close(self.id) }
        }
    }
}

/// A guard that is alive, with the set that it will give back.
#[derive(Clone, Copy)]
struct Entered {
    guard: u64,
    previous: u64,
}

/// A thread's guards, the oldest first. They are in an array, so that entering never allocates.
struct Guards {
    entered: [Entered; 64],
    count: usize,
    made: u64,
}

thread_local! {
    static GUARDS: RefCell<Guards> = const {
        RefCell::new(Guards { entered: [Entered { guard: 0, previous: 0 }; 64], count: 0, made: 0 })
    };
}

impl Guards {
    /// Returns a number for the guard. One that finds no room must be dropped in order.
    #[inline]
    fn push(&mut self, previous: u64) -> u64 {
        self.made += 1;
        if let Some(free) = self.entered.get_mut(self.count) {
            *free = Entered { guard: self.made, previous };
            self.count += 1;
        }
        self.made
    }

    #[inline]
    fn position(&self, guard: u64) -> Option<usize> {
        self.entered[..self.count].iter().rposition(|each| each.guard == guard)
    }

    /// Puts `id` where the guard at `index` has its own: in the next guard, or else on the thread.
    #[inline]
    fn hand_on(&mut self, index: Option<usize>, id: u64, set: &Set) {
        match index.and_then(|index| self.entered[..self.count].get_mut(index + 1)) {
            Some(next) => next.previous = id,
            None => _ = set.apply(id),
        }
    }
}

/// Gives its thread some labels until it is dropped. The thread has those of its latest guard, and
/// guards may be dropped in any order.
///
/// It stays on its thread, so a task that may move cannot hold it across an `await`:
///
/// ```compile_fail,E0277
/// # fn spawn(_: impl Send) {}
/// # fn check(labels: perfattach::Labels) {
/// spawn(labels.entered());
/// # }
/// ```
#[derive(Debug)]
#[must_use = "the labels end when the guard is dropped"]
pub struct LabelGuard<'a> {
    labels: Cow<'a, Labels>,
    number: u64,
    previous: u64,
    on_one_thread: PhantomData<*const ()>,
}

impl<'a> LabelGuard<'a> {
    #[inline]
    fn new(labels: Cow<'a, Labels>) -> Self {
        let previous = labels.0.apply(labels.0.id);
        let number = GUARDS.with(|guards| guards.borrow_mut().push(previous));
        Self { labels, number, previous, on_one_thread: PhantomData }
    }

    /// Returns the labels that it has given its thread.
    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    /// Has the guard stand for other labels from now on. A later guard's stay in effect.
    pub fn replace(&mut self, labels: Labels) {
        GUARDS.with(|guards| {
            let guards = &mut *guards.borrow_mut();
            guards.hand_on(guards.position(self.number), labels.0.id, &labels.0);
        });
        self.labels = Cow::Owned(labels);
    }
}

impl Drop for LabelGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        GUARDS.with(|guards| {
            let guards = &mut *guards.borrow_mut();
            let index = guards.position(self.number);
            let previous = index.map_or(self.previous, |index| guards.entered[index].previous);
            guards.hand_on(index, previous, &self.labels.0);
            if let Some(index) = index {
                guards.entered.copy_within(index + 1..guards.count, index);
                guards.count -= 1;
            }
        });
    }
}

/// A future with labels, from [`Labels::wrap`].
#[derive(Debug)]
#[must_use = "a future does nothing unless it is polled"]
pub struct Labelled<F> {
    labels: Labels,
    future: F,
}

impl<F: Future> Future for Labelled<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: nothing is moved out of it.
        let Self { labels, future } = unsafe { self.get_unchecked_mut() };
        let _guard = labels.enter();
        // SAFETY: the future is pinned with its owner, which has no `Drop` and never moves it.
        unsafe { Pin::new_unchecked(future) }.poll(context)
    }
}
