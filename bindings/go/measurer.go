// SPDX-License-Identifier: MIT

package perfattach

import (
	"runtime"
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// MeasurerOptions are the options of [OpenMeasurer].
type MeasurerOptions struct {
	BestEffort    bool // Open what the machine supports, and mark the rest unsupported.
	RegisterReads bool // Read the PMU's registers directly. A read crashes if that access is revoked meanwhile.
}

// Measurer counts regions of code, cheaply enough for every request. It opens its events on a thread
// at that thread's first region, and keeps them until the thread exits or it is closed.
type Measurer struct {
	handle handle[raw.Measurer]
	events int
}

// OpenMeasurer opens a measurer. Events are written as for [Open]. A region costs two reads of each
// group, so one group, as in "{cycles,instructions}", is cheapest.
func OpenMeasurer(events string, options *MeasurerOptions) (*Measurer, error) {
	options = orDefault(options)
	var a arguments
	defer a.free()
	text := a.text("the event string", events)
	if a.err != nil {
		return nil, a.err
	}
	opts := raw.MeasurerOpts{
		Size: uint32(unsafe.Sizeof(raw.MeasurerOpts{})),
		Flags: flagIf(options.BestEffort, raw.PERF_SET_BEST_EFFORT) |
			flagIf(options.RegisterReads, raw.PERF_SET_REGISTER_READS),
	}
	var object *raw.Measurer
	count, err := raw.MeasurerOpen(text, &opts, &object)
	if err != nil {
		return nil, public(err)
	}
	return &Measurer{handle[raw.Measurer]{object: object}, count}, nil
}

// Measure calls function with the goroutine locked to its thread, and returns that thread's counts
// meanwhile: a row per event. Other goroutines are not counted, even those that function starts.
// Regions may nest.
//
// The rows replace the contents of reuse, which may be nil. It allocates only if reuse is too small.
//
// If the events cannot be counted, function is still called, and the error says why. That includes
// a nil Measurer, so a program can run on after OpenMeasurer has failed.
func (m *Measurer) Measure(reuse []Count, function func()) ([]Count, error) {
	if function == nil {
		return reuse[:0], invalid("the function is nil")
	}
	if m == nil {
		function()
		return reuse[:0], ErrClosed
	}
	if cap(reuse) < m.events {
		reuse = make([]Count, m.events)
	}
	rows := reuse[:m.events]
	for i := range rows {
		rows[i] = Count{} // The library adds to them.
	}
	first, capacity := firstOf(rows).toC(), uintptr(len(rows))

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// The lock is not held during function, which may nest a region or close the measurer. There is
	// no helper, because each return that follows a syscall is mispredicted.
	err := ErrClosed
	m.handle.lock.RLock()
	if measurer := m.handle.object; measurer != nil {
		_, err = raw.MeasurerBegin(measurer, first, capacity, countSize)
	}
	m.handle.lock.RUnlock()
	function()
	if err != nil {
		return rows[:0], public(err)
	}
	err = ErrClosed
	m.handle.lock.RLock()
	if measurer := m.handle.object; measurer != nil {
		_, err = raw.MeasurerEnd(measurer, first, capacity, countSize)
	}
	m.handle.lock.RUnlock()
	if err != nil {
		return rows[:0], public(err)
	}
	return rows, nil
}

// Events describes every event, in order.
func (m *Measurer) Events() ([]Event, error) {
	return get(&m.handle, func(measurer *raw.Measurer) ([]Event, error) {
		return list(exactly(uint32(m.events)), func(first *raw.SetEvent, capacity, size uintptr) (int, error) {
			return raw.MeasurerGetEvents(measurer, first, capacity, size)
		}, eventFrom)
	})
}

// Explain is [Set.Explain] for the calling thread's copy of an event.
func (m *Measurer) Explain(event int) (explanation *Error, err error) {
	return explain(&m.handle, raw.MeasurerExplain, event)
}

// Close closes every thread's events. It does not wait for the functions that are being measured,
// whose Measure returns [ErrClosed]. Closing again does nothing.
func (m *Measurer) Close() error { return m.handle.close(raw.MeasurerClose) }
