// SPDX-License-Identifier: MIT

package perfattach

import (
	"encoding/binary"
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// Presets, which stand for lists of events in an event string. Each is opened best effort.
const (
	PresetHardware = raw.PERF_SET_PRESET_HARDWARE // The ten generic hardware events.
	PresetCache    = raw.PERF_SET_PRESET_CACHE    // Loads and misses of the caches and TLBs.
	PresetSoftware = raw.PERF_SET_PRESET_SOFTWARE // CPU time, context switches, migrations and faults.
)

// The limits of a set.
const (
	MaxEvents       = raw.PERF_SET_MAX_EVENTS        // Events, once presets and wildcards are expanded.
	MaxEventsLength = raw.PERF_SET_MAX_EVENTS_LENGTH // Bytes of the event string.
)

// Scope is what a set counts.
type Scope uint32

// The scopes. Goroutines move between threads, so to count the caller's own thread use [Measure], or
// hold runtime.LockOSThread from the open to the last read.
const (
	ScopeSystem  Scope = raw.PERF_SET_SCOPE_SYSTEM  // Everything that runs.
	ScopeThread  Scope = raw.PERF_SET_SCOPE_THREAD  // The thread PID.
	ScopeProcess Scope = raw.PERF_SET_SCOPE_PROCESS // The present and future threads of PID.
	ScopeCgroup  Scope = raw.PERF_SET_SCOPE_CGROUP  // The tasks of Cgroup and of those below it.
)

func (s Scope) String() string { return nameOf(raw.SetScopeNames, uint32(s)) }

// SetOptions are the options of [Open]. The zero value counts the whole system.
type SetOptions struct {
	Scope  Scope
	PID    int    // The thread or process; 0 is the caller.
	Cgroup string // A cgroup's directory, or its path below the cgroup mount.
	CPUs   string // Such as "0-3,8". By default, every CPU that is or comes online.

	Program string // What the target is about to exec. Probes then find its libraries.
	Filter  string // Only the hits that pass this count, of every tracepoint and probe: "prev_pid != 0".

	SampleHz     uint64 // Group leaders overflow this many times per second.
	SamplePeriod uint64 // Or: after this many events.

	BestEffort    bool // Open what the machine supports, and mark the rest unsupported.
	Children      bool // Also count descendants.
	StartOnExec   bool // Start when the target next calls exec.
	ClockFallback bool // Open cpu-clock where cycles cannot be opened.
	PerCPU        bool // Keep a thread's or process's counts separate for each CPU.
	PerThread     bool // Also count each thread of a process by itself, for ReadPerThread.
	WatchCPUs     bool // Follow CPU hotplug on a thread of the library, for a set that nobody reads.
	SyscallReads  bool // Always read with a syscall. This is the default, and overrides RegisterReads.
	RegisterReads bool // Read the PMU's registers directly. A read crashes if that access is revoked meanwhile.
}

func (o *SetOptions) toC(a *arguments) *raw.SetOpts {
	o = orDefault(o)
	return &raw.SetOpts{
		Size: uint32(unsafe.Sizeof(raw.SetOpts{})),
		Flags: flagIf(o.BestEffort, raw.PERF_SET_BEST_EFFORT) |
			flagIf(o.Children, raw.PERF_SET_CHILDREN) |
			flagIf(o.StartOnExec, raw.PERF_SET_START_ON_EXEC) |
			flagIf(o.ClockFallback, raw.PERF_SET_CLOCK_FALLBACK) |
			flagIf(o.PerCPU, raw.PERF_SET_PER_CPU) |
			flagIf(o.PerThread, raw.PERF_SET_PER_THREAD) |
			flagIf(o.WatchCPUs, raw.PERF_SET_WATCH_CPUS) |
			flagIf(o.SyscallReads, raw.PERF_SET_SYSCALL_READS) |
			flagIf(o.RegisterReads, raw.PERF_SET_REGISTER_READS),
		Scope:        uint32(o.Scope),
		Pid:          int32(a.number("PID", o.PID)),
		Cgroup:       a.optionalText("Cgroup", o.Cgroup),
		Cpus:         a.optionalText("CPUs", o.CPUs),
		Program:      a.optionalText("Program", o.Program),
		Filter:       a.optionalText("Filter", o.Filter),
		SampleHz:     o.SampleHz,
		SamplePeriod: o.SamplePeriod,
	}
}

// Set holds groups of perf events, opened on every CPU or thread of a scope.
type Set struct{ handle handle[raw.Set] }

// Open opens a set, stopped. Events are written as for perf stat -e, and numbered from 0:
// "{cycles,instructions},page-faults" is three events in two groups.
func Open(events string, options *SetOptions) (*Set, error) {
	var a arguments
	defer a.free()
	text, opts := a.text("the event string", events), options.toC(&a)
	if a.err != nil {
		return nil, a.err
	}
	var object *raw.Set
	if _, err := raw.SetOpen(text, opts, &object); err != nil {
		return nil, public(err)
	}
	return &Set{handle[raw.Set]{object: object}}, nil
}

// OpenAttrs opens a set from groups of the kernel's own event descriptions. Attr must be laid out
// as struct perf_event_attr, as is PerfEventAttr of golang.org/x/sys/unix.
func OpenAttrs[Attr any](groups [][]Attr, options *SetOptions) (*Set, error) {
	var attrs []Attr
	var numbers []uint32
	for number, group := range groups {
		if len(group) == 0 {
			return nil, invalid("group %d is empty", number)
		}
		for _, attr := range group {
			attrs, numbers = append(attrs, attr), append(numbers, uint32(number))
		}
	}
	if len(attrs) == 0 {
		return nil, invalid("there are no groups")
	}
	size := unsafe.Sizeof(attrs[0])
	if binary.Size(attrs[:1]) != int(size) {
		return nil, invalid("%T has pointers or padding, so it is no perf_event_attr", attrs[0])
	}
	var a arguments
	defer a.free()
	opts := options.toC(&a)
	if a.err != nil {
		return nil, a.err
	}
	var object *raw.Set
	_, err := raw.SetOpenAttrs(unsafe.Pointer(&attrs[0]), &numbers[0], uintptr(len(attrs)), size, opts, &object)
	if err != nil {
		return nil, public(err)
	}
	return &Set{handle[raw.Set]{object: object}}, nil
}

// DryRun returns how many file descriptors [Open] would keep, without opening any event.
func DryRun(events string, options *SetOptions) (int, error) {
	var a arguments
	defer a.free()
	text, opts := a.text("the event string", events), options.toC(&a)
	if a.err != nil {
		return 0, a.err
	}
	descriptors, err := raw.SetDryRun(text, opts)
	return descriptors, public(err)
}

// Start starts counting, and lets attached programs run. Counts continue from their current
// values.
func (s *Set) Start() error { return s.handle.use(raw.SetStart) }

// Stop stops counting, and stops attached programs from running.
func (s *Set) Stop() error { return s.handle.use(raw.SetStop) }

// Reset restarts values, times and deltas from zero. A running set keeps running.
func (s *Set) Reset() error { return s.handle.use(raw.SetReset) }

// Refresh checks now for CPUs that came online or went offline, and returns their number. Reads
// check automatically.
func (s *Set) Refresh() (int, error) { return get(&s.handle, raw.SetRefresh) }

// Close stops the set, detaches its programs and frees it. Closing again does nothing.
func (s *Set) Close() error { return s.handle.close(raw.SetClose) }
