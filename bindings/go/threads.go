// SPDX-License-Identifier: MIT

package perfattach

import (
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// MaxEndedThreads is the most ended threads that are kept apart. Earlier ones are summed, with TID 0.
const MaxEndedThreads = raw.PERF_SET_MAX_ENDED_THREADS

// Thread is one thread of a set with SetOptions.PerThread.
type Thread struct {
	PID    int
	TID    int     // An ended thread and a later one can have the same.
	Name   string  // Its latest name.
	Counts []Count // A row per event. They have CountEnded once the thread has ended.
}

// ReadPerThread returns each thread's totals since the last reset, in the order in which the threads
// started. It needs SetOptions.PerThread.
//
// A thread that starts while the set runs gets its own events a moment later, so its first interval
// is partial. If it ends within that interval, the kernel gives its whole count instead.
func (s *Set) ReadPerThread() ([]Thread, error) { return s.readThreads(raw.SetReadPerThread) }

// DeltaPerThread is [Set.ReadPerThread] for the interval since the last such call or reset. An ended
// thread is in one interval only. The groups' deltas are unaffected.
func (s *Set) DeltaPerThread() ([]Thread, error) { return s.readThreads(raw.SetDeltaPerThread) }

type threadReader func(set *raw.Set, threads *raw.SetThread, threadCapacity, threadSize uintptr,
	counts *raw.SetCount, countCapacity, countSize uintptr) (int, error)

func (s *Set) readThreads(call threadReader) ([]Thread, error) {
	return get(&s.handle, func(set *raw.Set) ([]Thread, error) {
		info, err := describe(set, raw.SetGetInfo)
		if err != nil {
			return nil, err
		}
		events := int(info.Events)
		// Threads can start at any time, so it may take several tries.
		for capacity := int(info.Threads) + 8; ; capacity *= 2 {
			found, counts := make([]raw.SetThread, capacity), make([]Count, capacity*events)
			written, err := call(set, &found[0], uintptr(capacity), unsafe.Sizeof(found[0]),
				firstOf(counts).toC(), uintptr(len(counts)), countSize)
			if lacksCapacity(err) {
				continue
			} else if err != nil {
				return nil, err
			}
			threads := make([]Thread, written)
			for i := range threads {
				from, end := &found[i], (i+1)*events
				threads[i] = Thread{int(from.Pid), int(from.Tid), raw.String(&from.Name[0]), counts[end-events : end : end]}
			}
			return threads, nil
		}
	})
}
