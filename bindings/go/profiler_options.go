// SPDX-License-Identifier: MIT

package perfattach

import (
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// ProfileScope is whose stacks a profiler samples.
type ProfileScope uint32

// The scopes.
const (
	ProfileSystem       ProfileScope = raw.PERFATTACH_PROFILER_SCOPE_SYSTEM        // Everything that runs.
	ProfileThread       ProfileScope = raw.PERFATTACH_PROFILER_SCOPE_THREAD        // The thread PID.
	ProfileProcess      ProfileScope = raw.PERFATTACH_PROFILER_SCOPE_PROCESS       // The present and future threads of PID.
	ProfileCgroup       ProfileScope = raw.PERFATTACH_PROFILER_SCOPE_CGROUP        // The tasks of Cgroup and of those below it.
	ProfileNamespaces   ProfileScope = raw.PERFATTACH_PROFILER_SCOPE_NAMESPACES    // The mount namespaces passed to SetNamespaces.
	ProfileNamespaceMap ProfileScope = raw.PERFATTACH_PROFILER_SCOPE_NAMESPACE_MAP // The keys of NamespaceMap.
)

func (s ProfileScope) String() string { return nameOf(raw.ProfilerScopeNames, uint32(s)) }

// Source is how samples get from the kernel to the library.
type Source uint32

// The sources.
const (
	SourceAuto Source = raw.PERFATTACH_SOURCE_AUTO // BPF where that works. In a profile, unknown.
	SourceBPF  Source = raw.PERFATTACH_SOURCE_BPF  // A BPF program, which copies only the live stack.
	SourceRing Source = raw.PERFATTACH_SOURCE_RING // The perf ring buffer, which needs no privilege.
)

func (s Source) String() string { return nameOf(raw.SourceNames, uint32(s)) }

// ProfilerOptions are the options of [OpenProfiler]. The zero value profiles the whole system.
type ProfilerOptions struct {
	Scope        ProfileScope
	PID          int        // The thread or process; 0 is the caller.
	Cgroup       string     // A cgroup's directory, or its path below the cgroup mount.
	NamespaceMap Descriptor // A BPF hash map whose keys are 64-bit ids of mount namespaces.
	CPUs         string     // Such as "0-3,8". By default, every CPU.
	Procfs       string     // The host's procfs, for an agent in a pid namespace of its own.

	Event        string // By default, cpu-clock. Of several, as in "{cycles,instructions}", each is a value type.
	SampleHz     uint64 // Samples per second and CPU. With no period either, 49.
	SamplePeriod uint64 // Or: one sample per this many events.
	Source       Source
	MemoryBudget int64 // In bytes: at least 1 MiB. The default is 128 MiB, or 2 MiB a CPU if that is more.
	StackBytes   int   // The limit on user stack bytes per sample: at most 1 MiB, by default 64 KiB.

	Children      bool // Also a process's descendants, now and later.
	UserOnly      bool // Take no kernel stacks.
	KernelOnly    bool // Take no user stacks.
	Idle          bool // In the system scope, also the idle task.
	NoUserNames   bool // Leave user frames as file and offset.
	NoThreads     bool // Merge a process's threads.
	SourceLines   bool // Add source lines and inlined frames.
	FramePointers bool // Copy no stacks; walk frame pointers only.

	KernelAddresses bool // Include kernel frames' addresses, which reveal where the kernel is in memory.

	// Wall profiles wall-clock time: also where threads wait. A parked goroutine is on no thread,
	// and so is not in the profile.
	Wall          bool
	States        ThreadState // With Wall, the states to keep, such as ThreadRunnable | ThreadBlocked. 0 is all.
	NoIdleThreads bool        // With Wall, leave out the threads that never ran.

	Timeline bool // Keep each sample's time.
	NoLabels bool // Leave out the labels of goroutines and threads.

	Title string // What its profiles say was profiled. By default it describes the scope.

	// For FormatOTLP: attributes of every resource, written as in OTEL_RESOURCE_ATTRIBUTES.
	Resource    string
	ServiceName string // It replaces service.name there.
}

func (o *ProfilerOptions) toC(a *arguments) *raw.ProfilerOpts {
	opts := &raw.ProfilerOpts{
		Size: uint32(unsafe.Sizeof(raw.ProfilerOpts{})),
		Flags: flagIf(o.Children, raw.PERFATTACH_PROFILE_CHILDREN) |
			flagIf(o.UserOnly, raw.PERFATTACH_PROFILE_USER_ONLY) |
			flagIf(o.KernelOnly, raw.PERFATTACH_PROFILE_KERNEL_ONLY) |
			flagIf(o.Idle, raw.PERFATTACH_PROFILE_IDLE) |
			flagIf(o.NoUserNames, raw.PERFATTACH_PROFILE_NO_USER_NAMES) |
			flagIf(o.NoThreads, raw.PERFATTACH_PROFILE_NO_THREADS) |
			flagIf(o.SourceLines, raw.PERFATTACH_PROFILE_SOURCE_LINES) |
			flagIf(o.FramePointers, raw.PERFATTACH_PROFILE_FRAME_POINTERS) |
			flagIf(o.KernelAddresses, raw.PERFATTACH_PROFILE_KERNEL_ADDRESSES) |
			flagIf(o.Timeline, raw.PERFATTACH_PROFILER_OPT_TIMELINE) |
			flagIf(o.NoLabels, raw.PERFATTACH_PROFILER_OPT_NO_LABELS) |
			flagIf(o.Wall, raw.PERFATTACH_PROFILER_OPT_WALL) |
			flagIf(o.NoIdleThreads, raw.PERFATTACH_PROFILER_OPT_NO_IDLE_THREADS),
		States:       uint64(o.States),
		Scope:        uint32(o.Scope),
		Pid:          int32(a.number("PID", o.PID)),
		Cgroup:       a.optionalText("Cgroup", o.Cgroup),
		Cpus:         a.optionalText("CPUs", o.CPUs),
		Event:        a.optionalText("Event", o.Event),
		Procfs:       a.optionalText("Procfs", o.Procfs),
		Resource:     a.optionalText("Resource", o.Resource),
		ServiceName:  a.optionalText("ServiceName", o.ServiceName),
		Title:        a.optionalText("Title", o.Title),
		SampleHz:     o.SampleHz,
		SamplePeriod: o.SamplePeriod,
		MemoryBudget: a.amount("MemoryBudget", o.MemoryBudget),
		Source:       uint32(o.Source),
		StackBytes:   a.number("StackBytes", o.StackBytes),
	}
	if o.NamespaceMap != nil || o.Scope == ProfileNamespaceMap {
		opts.NamespaceMapFd = a.descriptor("NamespaceMap", o.NamespaceMap)
	}
	return opts
}
