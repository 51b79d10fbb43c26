// SPDX-License-Identifier: MIT

// Package perfattach counts Linux perf events, attaches BPF programs to them and profiles CPU
// stacks, through libperfattach.
//
// [Measure] counts one function, and a [Measurer] counts every request. A [Set] counts a thread,
// process, cgroup or the system, and takes BPF programs. A [Meter] counts many cgroups at once.
// [Metrics] turn counts into answers. [Record] and [Profiler] sample stacks, and [ReadProfile] reads them.
// A [Stream] reads samples and the output of BPF programs, and a [Symbolizer] names addresses.
//
// A program builds and starts without the library. The first call loads libperfattach.so.0, or
// returns [ErrUnavailable]. [LoadBytes] loads a copy that is embedded in the program. The build tag
// perfattach_pkgconfig links the library instead, and perfattach_static makes the program one static file.
//
// Any goroutine may call any method at any time. Close waits for calls in progress, and later
// calls return [ErrClosed]. The garbage collector closes nothing. Options may be nil, and their zero
// values are the defaults.
package perfattach
