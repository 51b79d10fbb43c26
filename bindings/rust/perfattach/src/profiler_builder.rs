// SPDX-License-Identifier: MIT
//! The options of a profiler, and opening it.

use crate::ffi::{narrow, set_flag, Argument, Handle};
use crate::library::library;
use crate::{sys, Profiler, Result, Scope, Source, ThreadState};
use std::mem::size_of;
use std::os::unix::io::{AsRawFd, BorrowedFd};
use std::path::PathBuf;

/// Whose stacks a profiler samples. The kernel applies it. A [`Scope`] converts into one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Filter<'fd> {
    /// The system, a thread, a process or a cgroup.
    Scope(Scope),
    /// The mount namespaces of [`Profiler::set_namespaces`]; at first, none.
    Namespaces,
    /// The mount namespaces whose 64-bit ids are keys of this BPF hash map. The profiler keeps its
    /// own file descriptor for the map.
    NamespaceMap(BorrowedFd<'fd>),
}

impl From<Scope> for Filter<'_> {
    fn from(scope: Scope) -> Self {
        Self::Scope(scope)
    }
}

/// The options of a [`Profiler`], from [`Profiler::builder`]. They are checked when it is opened.
#[derive(Clone, Debug)]
pub struct ProfilerBuilder<'fd> {
    filter: Filter<'fd>,
    flags: u32,
    cpus: Option<String>,
    event: Option<String>,
    procfs: Option<PathBuf>,
    sample_hz: u64,
    sample_period: u64,
    memory_budget: u64,
    source: Source,
    stack_bytes: usize,
    states: u32,
    resource: Option<String>,
    service_name: Option<String>,
    title: Option<String>,
}

impl<'fd> ProfilerBuilder<'fd> {
    pub(crate) fn new(filter: Filter<'fd>) -> Self {
        Self {
            filter,
            flags: 0,
            cpus: None,
            event: None,
            procfs: None,
            sample_hz: 0,
            sample_period: 0,
            memory_budget: 0,
            source: Source::Auto,
            stack_bytes: 0,
            states: 0,
            resource: None,
            service_name: None,
            title: None,
        }
    }

    /// Samples only on these online CPUs, such as `0-3,8`.
    pub fn cpus(&mut self, list: impl Into<String>) -> &mut Self {
        self.cpus = Some(list.into());
        self
    }

    /// Samples this event, such as `page-faults`, instead of `cpu-clock`. Of several, as in
    /// `{cycles,instructions}`, each is sampled, and is a [value type](crate::Profile::value_types).
    pub fn event(&mut self, name: impl Into<String>) -> &mut Self {
        self.event = Some(name.into());
        self
    }

    /// The host's procfs, for an agent in a pid namespace of its own. Pids in options and in
    /// profiles are then as that procfs shows them. It needs the BPF source.
    pub fn procfs(&mut self, path: impl Into<PathBuf>) -> &mut Self {
        self.procfs = Some(path.into());
        self
    }

    /// Samples per second and CPU. With 0 and no period, 49.
    pub fn sample_hz(&mut self, hz: u64) -> &mut Self {
        self.sample_hz = hz;
        self
    }

    /// Or: one sample per this many events.
    pub fn sample_period(&mut self, period: u64) -> &mut Self {
        self.sample_period = period;
        self
    }

    /// Bytes for buffers, stacks and caches: at least 1 MiB. 0 is the default: 128 MiB, or 2 MiB
    /// for each CPU if that is more.
    pub fn memory_budget(&mut self, bytes: u64) -> &mut Self {
        self.memory_budget = bytes;
        self
    }

    /// How samples get from the kernel to the library.
    pub fn source(&mut self, source: Source) -> &mut Self {
        self.source = source;
        self
    }

    /// The limit on user stack bytes per sample: at most 1 MiB. 0 is the default, 64 KiB.
    pub fn stack_bytes(&mut self, bytes: usize) -> &mut Self {
        self.stack_bytes = bytes;
        self
    }

    /// Also samples a process's descendants, now and later.
    pub fn children(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERFATTACH_PROFILE_CHILDREN, wanted)
    }

    /// Takes no kernel stacks.
    pub fn user_only(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERFATTACH_PROFILE_USER_ONLY, wanted)
    }

    /// Takes no user stacks.
    pub fn kernel_only(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERFATTACH_PROFILE_KERNEL_ONLY, wanted)
    }

    /// In the system scope, also samples the idle task.
    pub fn idle(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERFATTACH_PROFILE_IDLE, wanted)
    }

    /// Names user frames, as it does by default. Otherwise they are left as file and offset.
    pub fn user_names(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERFATTACH_PROFILE_NO_USER_NAMES, !wanted)
    }

    /// Merges a process's threads. Each stack's `tid` is then 0.
    pub fn merge_threads(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERFATTACH_PROFILE_NO_THREADS, wanted)
    }

    /// Adds source lines and inlined frames.
    pub fn source_lines(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERFATTACH_PROFILE_SOURCE_LINES, wanted)
    }

    /// Copies no stacks, and walks frame pointers only.
    pub fn frame_pointers(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERFATTACH_PROFILE_FRAME_POINTERS, wanted)
    }

    /// Includes kernel frames' addresses, which reveal where the kernel is in memory.
    pub fn kernel_addresses(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERFATTACH_PROFILE_KERNEL_ADDRESSES, wanted)
    }

    /// Profiles wall-clock time: also where threads wait. An async task that is pending is on no
    /// thread, and so is not in the profile.
    pub fn wall(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERFATTACH_PROFILER_OPT_WALL, wanted)
    }

    /// With [`wall`](Self::wall), keeps only these states. An empty list keeps all.
    pub fn states(&mut self, states: impl IntoIterator<Item = ThreadState>) -> &mut Self {
        self.states = states.into_iter().fold(0, |bits, state| bits | u32::from(state));
        self
    }

    /// With [`wall`](Self::wall), keeps the threads that never ran, as it does by default.
    pub fn idle_threads(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERFATTACH_PROFILER_OPT_NO_IDLE_THREADS, !wanted)
    }

    /// Keeps each sample's time.
    pub fn timeline(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERFATTACH_PROFILER_OPT_TIMELINE, wanted)
    }

    /// Keeps the [`Labels`](crate::Labels) of threads and goroutines, as it does by default.
    pub fn labels(&mut self, wanted: bool) -> &mut Self {
        self.flag(sys::PERFATTACH_PROFILER_OPT_NO_LABELS, !wanted)
    }

    /// For OTLP: attributes of every resource, written as in `OTEL_RESOURCE_ATTRIBUTES`.
    pub fn resource(&mut self, attributes: impl Into<String>) -> &mut Self {
        self.resource = Some(attributes.into());
        self
    }

    /// For OTLP: it replaces `service.name` in the [`resource`](Self::resource), unless it is "".
    pub fn service_name(&mut self, name: impl Into<String>) -> &mut Self {
        self.service_name = Some(name.into());
        self
    }

    /// What its profiles say was profiled. By default that describes the scope.
    pub fn title(&mut self, title: impl Into<String>) -> &mut Self {
        self.title = Some(title.into());
        self
    }

    /// Returns what [`resource`](Self::resource) has set.
    pub fn get_resource(&self) -> Option<&str> {
        self.resource.as_deref()
    }

    /// Returns what [`service_name`](Self::service_name) has set.
    pub fn get_service_name(&self) -> Option<&str> {
        self.service_name.as_deref()
    }

    /// Opens the profiler. It opens stopped.
    pub fn open(&self) -> Result<Profiler> {
        let (scope, namespace_map_fd) = match &self.filter {
            Filter::Scope(scope) => (scope, 0),
            Filter::Namespaces => (&Scope::System, 0),
            Filter::NamespaceMap(map) => (&Scope::System, map.as_raw_fd()),
        };
        let cgroup = scope.cgroup()?;
        let cpus = Argument::optional("the CPU list", self.cpus.as_ref())?;
        let event = Argument::optional("the event's name", self.event.as_ref())?;
        let procfs = Argument::optional("the path of procfs", self.procfs.as_ref())?;
        let resource = Argument::optional("the resource", self.resource.as_ref())?;
        let service_name = Argument::optional("the service's name", self.service_name.as_ref())?;
        let title = Argument::optional("the title", self.title.as_ref())?;
        let options = sys::perfattach_profiler_opts {
            size: size_of::<sys::perfattach_profiler_opts>() as u32,
            flags: self.flags,
            scope: self.raw_scope(),
            pid: scope.pid()?,
            cgroup: cgroup.as_ptr(),
            cpus: cpus.as_ptr(),
            event: event.as_ptr(),
            procfs: procfs.as_ptr(),
            sample_hz: self.sample_hz,
            sample_period: self.sample_period,
            memory_budget: self.memory_budget,
            source: self.source.into(),
            stack_bytes: narrow("stack_bytes", self.stack_bytes)?,
            namespace_map_fd,
            reserved: 0,
            states: self.states.into(),
            resource: resource.as_ptr(),
            service_name: service_name.as_ptr(),
            title: title.as_ptr(),
            reserved2: 0,
        };
        let library = library()?;
        // SAFETY: the strings, the map and the options outlive the call, which copies them.
        let handle = unsafe {
            Handle::open(library, library.perfattach_profiler_close, |profiler| {
                call!(library, perfattach_profiler_open(&options, profiler))
            })
        }?;
        Ok(Profiler { handle })
    }

    fn flag(&mut self, flag: u32, wanted: bool) -> &mut Self {
        set_flag(&mut self.flags, flag, wanted);
        self
    }

    fn raw_scope(&self) -> u32 {
        match &self.filter {
            Filter::Scope(scope) => match scope {
                Scope::System => sys::PERFATTACH_PROFILER_SCOPE_SYSTEM,
                Scope::CurrentThread | Scope::Thread(_) => sys::PERFATTACH_PROFILER_SCOPE_THREAD,
                Scope::CurrentProcess | Scope::Process(_) => sys::PERFATTACH_PROFILER_SCOPE_PROCESS,
                Scope::Cgroup(_) => sys::PERFATTACH_PROFILER_SCOPE_CGROUP,
            },
            Filter::Namespaces => sys::PERFATTACH_PROFILER_SCOPE_NAMESPACES,
            Filter::NamespaceMap(_) => sys::PERFATTACH_PROFILER_SCOPE_NAMESPACE_MAP,
        }
    }
}
