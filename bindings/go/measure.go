// SPDX-License-Identifier: MIT

package perfattach

import (
	"runtime"
	"strings"
)

// Measurement is what [Measure] found for one event.
type Measurement struct {
	Event       Event
	Count       Count
	Explanation *Error // Why the count is missing or partial, or nil.
}

// String returns text such as "task-clock: 1200 ns" and "cycles: unsupported".
func (m Measurement) String() string {
	count := m.Count.String()
	if _, counted := m.Count.Value(); counted && m.Event.Unit != "" && m.Event.Scale == 1 {
		value, notes, _ := strings.Cut(count, " ")
		count = strings.TrimSpace(value + " " + m.Event.Unit + " " + notes)
	}
	return m.Event.Name + ": " + count
}

// Measure calls function on the caller's goroutine, locked to its thread, and counts that thread's
// events meanwhile. Other goroutines are not counted, even those that function starts. If the events
// cannot be counted, function is still called, and the error says why.
//
// Each call opens the events. A [Measurer] reuses them.
func Measure(events string, function func()) ([]Measurement, error) {
	if function == nil {
		return nil, invalid("the function is nil")
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	set, err := Open(events, &SetOptions{Scope: ScopeThread})
	if err == nil {
		defer set.Close()
		err = set.Start()
	}
	function()
	if err != nil {
		return nil, err
	}
	if err := set.Stop(); err != nil {
		return nil, err
	}
	return set.measurements()
}

func (s *Set) measurements() ([]Measurement, error) {
	counts, err := s.Read(AllGroups, nil)
	if err != nil {
		return nil, err
	}
	events, err := s.Events()
	if err != nil {
		return nil, err
	}
	measurements := make([]Measurement, len(events))
	for i, event := range events {
		explanation, err := s.Explain(i)
		if err != nil {
			return nil, err
		}
		measurements[i] = Measurement{event, counts[i], explanation}
	}
	return measurements, nil
}
