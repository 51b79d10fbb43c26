// SPDX-License-Identifier: MIT
//! The options of a set, and opening it.

use crate::ffi::{set_flag, Argument, Handle};
use crate::library::library;
use crate::{sys, Error, Result, Scope, Set};
use std::mem::size_of;
use std::path::PathBuf;
use std::ptr;

/// The options of a [`Set`], from [`Set::builder`]. They are checked when it is opened.
#[derive(Clone, Debug)]
pub struct SetBuilder {
    scope: Scope,
    flags: u32,
    cpus: Option<String>,
    program: Option<PathBuf>,
    filter: Option<String>,
    sample_hz: u64,
    sample_period: u64,
}

impl SetBuilder {
    pub(crate) fn new(scope: Scope) -> Self {
        Self {
            scope,
            flags: 0,
            cpus: None,
            program: None,
            filter: None,
            sample_hz: 0,
            sample_period: 0,
        }
    }

    /// Counts only on these online CPUs, such as `0-3,8`, instead of all that are or come online.
    pub fn cpus(&mut self, list: impl Into<String>) -> &mut Self {
        self.cpus = Some(list.into());
        self
    }

    /// Says what the target is about to exec. Probes then find its libraries.
    pub fn program(&mut self, program: impl Into<PathBuf>) -> &mut Self {
        self.program = Some(program.into());
        self
    }

    /// Counts only the hits that pass this, of every tracepoint and probe: `prev_pid != 0`.
    pub fn filter(&mut self, filter: impl Into<String>) -> &mut Self {
        self.filter = Some(filter.into());
        self
    }

    /// Makes group leaders overflow this many times per second. 0 is never.
    pub fn sample_hz(&mut self, hz: u64) -> &mut Self {
        self.sample_hz = hz;
        self
    }

    /// Or: makes group leaders overflow after this many events. 0 is never.
    pub fn sample_period(&mut self, period: u64) -> &mut Self {
        self.sample_period = period;
        self
    }

    /// Opens what the machine supports, and marks the rest unsupported. It fails if nothing opens.
    pub fn best_effort(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERF_SET_BEST_EFFORT, wanted)
    }

    /// Also counts descendants: a process's present and future ones, or the threads and processes
    /// that a thread makes from now on.
    pub fn children(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERF_SET_CHILDREN, wanted)
    }

    /// Starts when the target thread or process next calls exec, with no [`Set::start`].
    pub fn start_on_exec(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERF_SET_START_ON_EXEC, wanted)
    }

    /// Opens `cpu-clock` where `cycles` cannot be opened. A period is then in nanoseconds.
    pub fn clock_fallback(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERF_SET_CLOCK_FALLBACK, wanted)
    }

    /// Keeps a thread's or process's counts separate for each CPU. A CPU list implies this.
    pub fn per_cpu(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERF_SET_PER_CPU, wanted)
    }

    /// Also counts each thread of a process by itself, for [`Set::read_per_thread`]. A thread then
    /// has two copies of each event. It takes no CPU list, and no sampling.
    pub fn per_thread(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERF_SET_PER_THREAD, wanted)
    }

    /// Runs a thread that calls [`Set::refresh`] four times a second, for a set that nobody reads.
    pub fn watch_cpus(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERF_SET_WATCH_CPUS, wanted)
    }

    /// Always reads with a syscall. This is the default, and overrides [`Self::register_reads`].
    pub fn syscall_reads(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERF_SET_SYSCALL_READS, wanted)
    }

    /// Lets the calling thread read its own hardware counters from the PMU's registers. If an
    /// administrator revokes that access meanwhile, a read raises `SIGSEGV` or `SIGILL`.
    pub fn register_reads(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERF_SET_REGISTER_READS, wanted)
    }

    /// Opens `events` on all of the scope's CPUs and threads, or on none. The set opens stopped.
    ///
    /// They are written as for `perf stat -e`: `{cycles,instructions},page-faults` is two groups.
    /// Events and groups are numbered from 0 in the order written.
    pub fn open(&self, events: &str) -> Result<Set> {
        let events = Argument::new("the event string", events)?;
        let library = library()?;
        // SAFETY: the strings and options outlive the call, which copies them.
        self.with_options(|options| unsafe {
            Handle::open(library, library.perf_set_close, |set| {
                call!(library, perf_set_open(events.as_ptr(), options, set))
            })
        })
        .map(Set::new)
    }

    /// Opens a set from the kernel's own event descriptions, as any crate declares them.
    ///
    /// Only `disabled`, `read_format`, `inherit` and `inherit_thread` are overridden, besides what
    /// these options ask for. `groups` has each event's group number: the first is 0, and each is
    /// its predecessor's or one more. `None` puts each event in a group of its own.
    ///
    /// # Safety
    ///
    /// - `Attr` has the layout of some version of `struct perf_event_attr`, with every byte
    ///   initialised.
    /// - For a kprobe or uprobe, `config1` is 0 or points to a NUL-terminated string that outlives
    ///   the call. The library reads it.
    /// - The process can handle anything else that the attrs ask of the kernel, such as `sigtrap`.
    pub unsafe fn open_attrs<Attr>(&self, attrs: &[Attr], groups: Option<&[u32]>) -> Result<Set> {
        let count = attrs.len();
        if let Some(numbers) = groups.map(<[u32]>::len).filter(|&numbers| numbers != count) {
            let message = format!("there are {count} events, but {numbers} group numbers");
            return Err(Error::invalid_argument(message));
        }
        let (attrs, size) = (attrs.as_ptr().cast(), size_of::<Attr>());
        let groups = groups.map_or(ptr::null(), <[u32]>::as_ptr);
        let library = library()?;
        // SAFETY: both arrays have `count` elements, and the caller vouches for what is in `attrs`.
        self.with_options(|options| unsafe {
            Handle::open(library, library.perf_set_close, |set| {
                call!(library, perf_set_open_attrs(attrs, groups, count, size, options, set))
            })
        })
        .map(Set::new)
    }

    /// Returns how many file descriptors [`open`](Self::open) would keep, without opening any
    /// event.
    pub fn dry_run(&self, events: &str) -> Result<usize> {
        let events = Argument::new("the event string", events)?;
        let library = library()?;
        // SAFETY: the strings and options outlive the call.
        self.with_options(|options| unsafe {
            call!(library, perf_set_dry_run(events.as_ptr(), options))
        })
    }

    fn flag(&mut self, flag: u32, wanted: bool) -> &mut Self {
        set_flag(&mut self.flags, flag, wanted);
        self
    }

    pub(crate) fn with_options<T>(
        &self,
        call: impl FnOnce(&sys::perf_set_opts) -> Result<T>,
    ) -> Result<T> {
        let cgroup = self.scope.cgroup()?;
        let cpus = Argument::optional("the CPU list", self.cpus.as_ref())?;
        let program = Argument::optional("the program", self.program.as_ref())?;
        let filter = Argument::optional("the filter", self.filter.as_ref())?;
        call(&sys::perf_set_opts {
            size: size_of::<sys::perf_set_opts>() as u32,
            flags: self.flags,
            scope: match self.scope {
                Scope::System => sys::PERF_SET_SCOPE_SYSTEM,
                Scope::CurrentThread | Scope::Thread(_) => sys::PERF_SET_SCOPE_THREAD,
                Scope::CurrentProcess | Scope::Process(_) => sys::PERF_SET_SCOPE_PROCESS,
                Scope::Cgroup(_) => sys::PERF_SET_SCOPE_CGROUP,
            },
            pid: self.scope.pid()?,
            cgroup: cgroup.as_ptr(),
            cpus: cpus.as_ptr(),
            sample_hz: self.sample_hz,
            sample_period: self.sample_period,
            program: program.as_ptr(),
            filter: filter.as_ptr(),
        })
    }
}
