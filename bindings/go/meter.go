// SPDX-License-Identifier: MIT

package perfattach

import (
	"sync"
	"time"
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// The limits of a meter.
const (
	MaxMeterEvents  = raw.PERFATTACH_METER_MAX_EVENTS
	MaxMeterCgroups = raw.PERFATTACH_METER_MAX_CGROUPS
)

// Method is how a meter tells cgroups apart.
type Method uint32

// The methods.
const (
	MethodAuto   Method = raw.PERFATTACH_METER_METHOD_AUTO   // Only in options: BPF where that works.
	MethodBPF    Method = raw.PERFATTACH_METER_METHOD_BPF    // One set of events per CPU.
	MethodEvents Method = raw.PERFATTACH_METER_METHOD_EVENTS // A file descriptor per cgroup, CPU and event.
)

func (m Method) String() string { return nameOf(raw.MeterMethodNames, uint32(m)) }

// ReadFlags say how to read a meter. With none, a read returns current totals since the open,
// summed over CPUs.
type ReadFlags uint32

// The bits of ReadFlags.
const (
	ReadCached ReadFlags = raw.PERFATTACH_READ_CACHED  // No syscall; values are no older than MaxAge.
	ReadDelta  ReadFlags = raw.PERFATTACH_READ_DELTA   // The interval since the last ReadDelta read.
	ReadPerCPU ReadFlags = raw.PERFATTACH_READ_PER_CPU // A row per CPU and event, ordered by CPU.
)

// MeterOptions are the options of [OpenMeter]. The zero value watches no cgroup: only totals.
type MeterOptions struct {
	Root       string        // Watch this cgroup (a directory or path) and its present and future descendants.
	Cgroups    []string      // Or: watch just these.
	CPUs       string        // Such as "0-3,8". By default, every CPU that is or comes online.
	MaxAge     time.Duration // The maximum age of a cached read: at least 1 ms, by default 1 s.
	MaxCgroups int           // With Root, the size of the table: by default 2,048.
	Method     Method
	BestEffort bool // Open what the machine supports, and mark the rest unsupported.
}

func (o *MeterOptions) toC(a *arguments) *raw.MeterOpts {
	o = orDefault(o)
	return &raw.MeterOpts{
		Size:        uint32(unsafe.Sizeof(raw.MeterOpts{})),
		Flags:       flagIf(o.BestEffort, raw.PERFATTACH_METER_BEST_EFFORT),
		Root:        a.optionalText("Root", o.Root),
		Cgroups:     a.texts("Cgroups", o.Cgroups),
		CgroupCount: uintptr(len(o.Cgroups)),
		Cpus:        a.optionalText("CPUs", o.CPUs),
		MaxAgeNs:    a.amount("MaxAge", int64(o.MaxAge)),
		MaxCgroups:  a.number("MaxCgroups", o.MaxCgroups),
		Method:      uint32(o.Method),
	}
}

// MeterInfo is the size and state of a meter.
type MeterInfo struct {
	Events   int // Unsupported ones included.
	CPUs     int // The CPUs covered so far, offline ones included.
	Method   Method
	Running  bool
	Fallback *Error // Why it fell back to ordinary events, or nil.
}

// Meter counts many cgroups with one set of events per CPU, and can be read with no syscall.
type Meter struct {
	handle  handle[raw.Meter]
	staging staging
}

// OpenMeter opens a meter, stopped. Events are written as for [Open].
func OpenMeter(events string, options *MeterOptions) (*Meter, error) {
	var a arguments
	defer a.free()
	text, opts := a.text("the event string", events), options.toC(&a)
	if a.err != nil {
		return nil, a.err
	}
	var object *raw.Meter
	if _, err := raw.MeterOpen(text, opts, &object); err != nil {
		return nil, public(err)
	}
	return &Meter{handle: handle[raw.Meter]{object: object}}, nil
}

// Start starts counting. Counts continue from their current values.
func (m *Meter) Start() error { return m.handle.use(raw.MeterStart) }

// Stop stops counting.
func (m *Meter) Stop() error { return m.handle.use(raw.MeterStop) }

// Memory that C writes to escapes to the heap, so a local variable would cost an allocation per
// read.
var timestamps = sync.Pool{New: func() any { return new(uint64) }}

// ReadTotals reads the totals of the meter's CPUs, unwatched cgroups included: a row per event.
// It reuses rows as [Set.Read] does. monotonic is the CLOCK_MONOTONIC time up to which every CPU is
// counted.
func (m *Meter) ReadTotals(flags ReadFlags, reuse []Count) (rows []Count, monotonic time.Duration, err error) {
	timestamp := timestamps.Get().(*uint64)
	defer timestamps.Put(timestamp)
	rows, err = get(&m.handle, func(meter *raw.Meter) ([]Count, error) {
		return fill(reuse, func() (uint32, error) {
			info, err := describe(meter, raw.MeterGetInfo)
			if flags&ReadPerCPU != 0 {
				return info.Events * info.Cpus, err
			}
			return info.Events, err
		}, func(first *Count, capacity, size uintptr) (int, error) {
			return raw.MeterReadTotals(meter, uint32(flags), first.toC(), capacity, size, timestamp)
		})
	})
	if err != nil {
		return reuse[:0], 0, err
	}
	return rows, time.Duration(*timestamp), nil
}

// Info returns the meter's size and state.
func (m *Meter) Info() (MeterInfo, error) {
	return get(&m.handle, func(meter *raw.Meter) (MeterInfo, error) {
		info, err := describe(meter, raw.MeterGetInfo)
		return MeterInfo{
			Events: int(info.Events), CPUs: int(info.Cpus), Method: Method(info.Method),
			Running: info.Running != 0, Fallback: errorFrom(&info.Fallback),
		}, err
	})
}

// Events describes every event, in order.
func (m *Meter) Events() ([]Event, error) {
	return get(&m.handle, func(meter *raw.Meter) ([]Event, error) {
		return list(func() (uint32, error) {
			info, err := describe(meter, raw.MeterGetInfo)
			return info.Events, err
		}, func(first *raw.SetEvent, capacity, size uintptr) (int, error) {
			return raw.MeterGetEvents(meter, first, capacity, size)
		}, eventFrom)
	})
}

// Explain says why an event's total is unsupported, not counted or partial. The explanation is nil
// if nothing is wrong.
func (m *Meter) Explain(event int) (explanation *Error, err error) {
	return explain(&m.handle, raw.MeterExplain, event)
}

// Close stops and frees the meter. Snapshots stay valid. Closing again does nothing.
func (m *Meter) Close() error {
	return m.handle.close(func(meter *raw.Meter) error {
		m.staging.free()
		return raw.MeterClose(meter)
	})
}
