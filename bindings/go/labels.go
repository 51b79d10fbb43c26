// SPDX-License-Identifier: MIT

package perfattach

import (
	"runtime"
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// Labels is a set of labels for a thread. Most programs want runtime/pprof's Do instead, whose
// labels a profiler finds by itself. But that takes the BPF source, and these need no privilege.
type Labels struct{ handle handle[uint64] }

// OpenLabels makes a set of at most 64 labels, which any number of goroutines may use.
func OpenLabels(labels map[string]string) (*Labels, error) {
	var a arguments
	defer a.free()
	list := allocate[raw.Label](&a, len(labels)+1)[:0]
	for key, value := range labels {
		list = append(list, raw.Label{Key: a.text("a label's key", key), Value: a.text("a label's value", value)})
	}
	if a.err != nil {
		return nil, a.err
	}
	id := new(uint64)
	if _, err := raw.LabelsOpen(&list[:1][0], uintptr(len(list)), unsafe.Sizeof(raw.Label{}), id); err != nil {
		return nil, public(err)
	}
	return &Labels{handle[uint64]{object: id}}, nil
}

// Do calls work with the goroutine locked to its thread, whose samples get the labels meanwhile.
// Goroutines that work starts do not inherit them. It calls work even if it returns an error.
func (l *Labels) Do(work func()) error {
	if work == nil {
		return invalid("the function is nil")
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var previous uint64
	err := l.handle.use(func(id *uint64) (int, error) { return raw.LabelsApply(*id, &previous) })
	if err == nil {
		defer raw.LabelsApply(previous, nil)
	}
	work()
	return err
}

// Close frees the set. Call it when no call of Do is under way. Closing again does nothing.
func (l *Labels) Close() error {
	return l.handle.close(func(id *uint64) error { return raw.LabelsClose(*id) })
}
