// SPDX-License-Identifier: MIT

package perfattach

import "perfattach.invalid/perfattach/internal/raw"

// StackEnd is why a user stack ends where it does.
type StackEnd uint32

// The ends. A newer library may return others.
const (
	StackNoUser        StackEnd = raw.PERFATTACH_STACK_NO_USER         // There is no user stack.
	StackComplete      StackEnd = raw.PERFATTACH_STACK_COMPLETE        // It reaches its thread's entry point.
	StackFramePointers StackEnd = raw.PERFATTACH_STACK_FRAME_POINTERS  // Its last frames came from frame pointers.
	StackCutByCopy     StackEnd = raw.PERFATTACH_STACK_CUT_BY_COPY     // It is deeper than the bytes copied.
	StackCutByDepth    StackEnd = raw.PERFATTACH_STACK_CUT_BY_DEPTH    // It has more frames than the limit.
	StackCutNoRule     StackEnd = raw.PERFATTACH_STACK_CUT_NO_RULE     // No unwind rule or sound frame pointer.
	StackCutBadFrame   StackEnd = raw.PERFATTACH_STACK_CUT_BAD_FRAME   // It or its unwind rules are garbage.
	StackCutOtherStack StackEnd = raw.PERFATTACH_STACK_CUT_OTHER_STACK // It goes on in another stack than the one copied.
	StackUnsampled     StackEnd = raw.PERFATTACH_STACK_UNSAMPLED       // Its wall-clock time is known, but no user stack was taken.
	StackUnstated      StackEnd = raw.PERFATTACH_STACK_UNSTATED        // It was read from a file, which does not say.
	StackCutUnstated   StackEnd = raw.PERFATTACH_STACK_CUT_UNSTATED    // It is cut, and its file does not say why.
)

func (e StackEnd) String() string { return nameOf(raw.StackEndNames, uint32(e)) }

// ThreadState is what a thread was doing. The states are bits, so that options can have several.
type ThreadState uint32

// The states.
const (
	ThreadRunning  ThreadState = raw.PERFATTACH_THREAD_RUNNING  // It was on a CPU.
	ThreadRunnable ThreadState = raw.PERFATTACH_THREAD_RUNNABLE // It was waiting for a CPU, or throttled by a quota.
	ThreadBlocked  ThreadState = raw.PERFATTACH_THREAD_BLOCKED  // It was waiting for something else, or stopped.
)

func (s ThreadState) String() string { return nameOf(raw.ThreadStateNames, uint32(s)) }

// Stack is one distinct stack of one thread.
type Stack struct {
	Frames []Frame           // Leaf first: the kernel's, and then the user's.
	End    StackEnd          // Why the user's frames end.
	Cut    bool              // Some of its callers are missing. End says why.
	Count  uint64            // The number of samples.
	Weight uint64            // The sum of their periods, or wall-clock nanoseconds.
	Values []uint64          // One for each of Profile.ValueTypes.
	Labels map[string]string // Those of its goroutine or thread, and those set on the profiler; or nil.

	State      ThreadState
	IdleThread bool // Its thread never ran during the profile, except to start or to end.
	// Comm started a folded line, where other programs put the outermost function.
	CommMayBeFunction bool

	PID            int    // 0 for the idle task, and for a process that the profiler cannot see.
	TID            int    // 0 in the same cases, and if threads are merged.
	Comm           string // The thread's name.
	Executable     string
	Cgroup         string // Its path below the cgroup mount.
	CgroupID       uint64
	ContainerID    string // If the cgroup's path contains one.
	MountNamespace uint64
}

// FrameKind is what sort of code a frame is in.
type FrameKind uint32

// The kinds.
const (
	FrameNative      FrameKind = 0                                // It was compiled ahead of time.
	FrameKernel      FrameKind = raw.PERFATTACH_FRAME_KERNEL      // It is in the kernel.
	FrameJIT         FrameKind = raw.PERFATTACH_FRAME_JIT         // It was compiled as the process ran.
	FrameInterpreted FrameKind = raw.PERFATTACH_FRAME_INTERPRETED // An interpreter was running its bytecode.
)

func (k FrameKind) String() string {
	if k == FrameNative {
		return "native"
	}
	return nameOf(raw.FrameFlagNames, uint32(k))
}

// Frame is one frame of a stack. Unknown fields are "" or 0.
type Frame struct {
	Function   string // Demangled.
	File       string // The binary's path, "[kernel]", "[vdso]" or "[MODULE]".
	BuildID    string
	SourceFile string // For Go, Python and Java, or with ProfilerOptions.SourceLines.
	Line       int
	Address    uint64 // As sampled; 0 in Python and Java. In the kernel, only with ProfilerOptions.KernelAddresses.
	Offset     uint64 // From the start of the function.
	FileOffset uint64 // From the start of the file.
	Kernel     bool
	Inlined    bool // It was inlined into the next frame.
	Kind       FrameKind
	Runtime    string // What runs its code: "cpython" or "jvm".
}

// Stacks returns every stack, the one with the highest count, or wall-clock time, first.
func (p *Profile) Stacks() ([]Stack, error) {
	var stacks []Stack
	err := p.EachStack(func(stack Stack) bool {
		stacks = append(stacks, stack)
		return true
	})
	return stacks, err
}

// EachStack calls visit with each stack of [Profile.Stacks], until visit returns false. So a large
// profile need not be copied whole.
func (p *Profile) EachStack(visit func(Stack) bool) error {
	if visit == nil {
		return invalid("the function is nil")
	}
	var valueTypes uint32
	headers, err := get(&p.handle, func(profile *raw.Profile) ([]raw.Stack, error) {
		return fill(nil, func() (uint32, error) {
			info, err := describe(profile, raw.ProfileGetInfo)
			valueTypes = uint32(info.ValueTypes)
			return info.Stacks, err
		}, func(first *raw.Stack, capacity, size uintptr) (int, error) {
			return raw.ProfileGetStacks(profile, first, capacity, size)
		})
	})
	if err != nil {
		return err
	}
	names := interned{}
	for index := range headers {
		// The lock is not held during a visit, which may close the profile.
		stack, err := get(&p.handle, func(profile *raw.Profile) (Stack, error) {
			return names.stack(profile, uint32(index), &headers[index], valueTypes)
		})
		if err != nil || !visit(stack) {
			return err
		}
	}
	return nil
}

// interned copies each of a profile's strings once, however many frames share it.
type interned map[*byte]string

func (names interned) of(text *byte) string {
	name, seen := names[text]
	if !seen {
		name = raw.String(text)
		names[text] = name
	}
	return name
}

func (names interned) stack(profile *raw.Profile, index uint32, s *raw.Stack, valueTypes uint32) (stack Stack, err error) {
	stack = Stack{
		End: StackEnd(s.End), Count: s.Count, Weight: s.Weight, PID: int(s.Pid), TID: int(s.Tid),
		Comm: names.of(s.Comm), Executable: names.of(s.Executable), Cgroup: names.of(s.Cgroup),
		CgroupID: s.CgroupId, ContainerID: names.of(s.ContainerId), MountNamespace: s.MountNamespace,
		Cut: s.Flags&raw.PERFATTACH_STACK_FLAG_CUT != 0, State: ThreadState(s.State),
		IdleThread:        s.Flags&raw.PERFATTACH_STACK_FLAG_IDLE_THREAD != 0,
		CommMayBeFunction: s.Flags&raw.PERFATTACH_STACK_FLAG_COMM_MAY_BE_FUNCTION != 0,
	}
	stack.Frames, err = list(exactly(s.KernelFrames+s.UserFrames), func(first *raw.Frame, capacity, size uintptr) (int, error) {
		return raw.ProfileGetFrames(profile, index, first, capacity, size)
	}, names.frame)
	if err == nil && valueTypes > 0 { // An older library has none.
		stack.Values, err = fill(nil, exactly(valueTypes), func(first *uint64, capacity, _ uintptr) (int, error) {
			return raw.ProfileGetValues(profile, index, first, capacity)
		})
	}
	if err != nil || s.Labels == 0 {
		return stack, err
	}
	labels, err := fill(nil, exactly(s.Labels), func(first *raw.Label, capacity, size uintptr) (int, error) {
		return raw.ProfileGetLabels(profile, index, first, capacity, size)
	})
	stack.Labels = make(map[string]string, len(labels))
	for _, label := range labels {
		stack.Labels[names.of(label.Key)] = names.of(label.Value)
	}
	return stack, err
}

func (names interned) frame(f *raw.Frame) Frame {
	return Frame{
		Function: names.of(f.Function), File: names.of(f.File), BuildID: names.of(f.BuildId),
		SourceFile: names.of(f.SourceFile), Line: int(f.Line),
		Address: f.Address, Offset: f.Offset, FileOffset: f.FileOffset,
		Kernel:  f.Flags&raw.PERFATTACH_FRAME_KERNEL != 0,
		Inlined: f.Flags&raw.PERFATTACH_FRAME_INLINED != 0,
		Kind:    FrameKind(f.Flags) & (FrameKernel | FrameJIT | FrameInterpreted),
		Runtime: names.of(f.Runtime),
	}
}
