// SPDX-License-Identifier: MIT

package perfattach

import (
	"encoding/json"
	"strconv"
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// State tells whether a count holds a number.
type State uint32

// The states. A newer library may return others.
const (
	StateNotCounted  State = raw.PERF_SET_STATE_NOT_COUNTED // The counter never ran.
	StateExact       State = raw.PERF_SET_STATE_EXACT       // It ran all the time that it was enabled.
	StateScaled      State = raw.PERF_SET_STATE_SCALED      // It was multiplexed, so the value is an estimate.
	StateUnsupported State = raw.PERF_SET_STATE_UNSUPPORTED // The event could not be opened.
)

func (s State) String() string { return nameOf(raw.SetStateNames, uint32(s)) }

func (s State) hasValue() bool { return s == StateExact || s == StateScaled }

// CountFlags qualify a count.
type CountFlags uint32

// The bits of CountFlags. A newer library may return others.
const (
	CountUserOnly    CountFlags = raw.PERF_SET_COUNT_USER_ONLY   // Kernel mode is left out.
	CountPartial     CountFlags = raw.PERF_SET_COUNT_PARTIAL     // A CPU or thread is missing, or there was a gap.
	CountSubstituted CountFlags = raw.PERF_SET_COUNT_SUBSTITUTED // cpu-clock was counted instead of cycles.
	CountEnded       CountFlags = raw.PERF_SET_COUNT_ENDED       // The thread, process or cgroup is gone.
	CountCutOff      CountFlags = raw.PERF_SET_COUNT_CUT_OFF     // Counting stopped at a privileged exec.
	CountStarved     CountFlags = raw.PERF_SET_COUNT_STARVED     // It got no hardware counter on some CPU or thread.
	CountMixed       CountFlags = raw.PERF_SET_COUNT_MIXED       // It may include another cgroup's work or, before Linux 5.13, a child's.
	CountLevel       CountFlags = raw.PERF_SET_COUNT_LEVEL       // The value is a gauge at the time of the read, not a running total.
	CountPerCore     CountFlags = raw.PERF_SET_COUNT_PER_CORE    // The event has the term percore: sum the rows of each core's CPUs.
)

func (f CountFlags) String() string { return namesOfBits(raw.SetCountFlagNames, uint32(f)) }

// Count is one event's count. Raw and the times never decrease between resets; a scaled value may.
type Count struct {
	value     uint64
	Raw       uint64 // The count before scaling.
	EnabledNS uint64 // How long the target ran with the set started, summed over CPUs.
	RunningNS uint64 // For how much of that time the event had a counter.
	State     State
	Flags     CountFlags
	Event     uint32 // The event's index.
	CPU       int32  // The CPU, or -1 for a sum over CPUs.
}

// The library writes straight into a Count. These compile only if Count has the C layout.
var (
	_ [unsafe.Sizeof(Count{})]byte             = [unsafe.Sizeof(raw.SetCount{})]byte{}
	_ [unsafe.Offsetof(Count{}.Raw)]byte       = [unsafe.Offsetof(raw.SetCount{}.Raw)]byte{}
	_ [unsafe.Offsetof(Count{}.EnabledNS)]byte = [unsafe.Offsetof(raw.SetCount{}.EnabledNs)]byte{}
	_ [unsafe.Offsetof(Count{}.RunningNS)]byte = [unsafe.Offsetof(raw.SetCount{}.RunningNs)]byte{}
	_ [unsafe.Offsetof(Count{}.State)]byte     = [unsafe.Offsetof(raw.SetCount{}.State)]byte{}
	_ [unsafe.Offsetof(Count{}.Flags)]byte     = [unsafe.Offsetof(raw.SetCount{}.Flags)]byte{}
	_ [unsafe.Offsetof(Count{}.Event)]byte     = [unsafe.Offsetof(raw.SetCount{}.Event)]byte{}
	_ [unsafe.Offsetof(Count{}.CPU)]byte       = [unsafe.Offsetof(raw.SetCount{}.Cpu)]byte{}
)

const countSize = unsafe.Sizeof(Count{})

func (c *Count) toC() *raw.SetCount { return (*raw.SetCount)(unsafe.Pointer(c)) }

// Value returns the best estimate. If counted is false there is no value, not even 0.
func (c Count) Value() (value uint64, counted bool) {
	if !c.State.hasValue() {
		return 0, false
	}
	return c.value, true
}

// String returns the value, or the state if there is no value, and any qualifiers: "12",
// "12 (scaled|partial)", "not_counted".
func (c Count) String() string {
	text := c.State.String()
	if value, counted := c.Value(); counted {
		text = strconv.FormatUint(value, 10)
	}
	return qualified(text, c.State, c.Flags)
}

func qualified(text string, state State, flags CountFlags) string {
	notes := flags.String()
	if state == StateScaled && notes == "" {
		notes = "scaled"
	} else if state == StateScaled {
		notes = "scaled|" + notes
	}
	if notes == "" {
		return text
	}
	return text + " (" + notes + ")"
}

// MarshalJSON encodes the fields and a Value, which is null if the event was not counted.
func (c Count) MarshalJSON() ([]byte, error) {
	type fields Count
	encoded := struct {
		Value *uint64
		fields
	}{fields: fields(c)}
	if value, counted := c.Value(); counted {
		encoded.Value = &value
	}
	return json.Marshal(encoded)
}

// UnmarshalJSON decodes the output of MarshalJSON.
func (c *Count) UnmarshalJSON(data []byte) error {
	type fields Count
	return json.Unmarshal(data, &struct {
		Value *uint64
		*fields
	}{&c.value, (*fields)(c)})
}
