// SPDX-License-Identifier: MIT

package perfattach

import (
	"os"

	"perfattach.invalid/perfattach/internal/raw"
)

// AllEvents stands for every event of a set, in [Set.Files].
const AllEvents = -1

// SetInfo is the size and state of a set.
type SetInfo struct {
	Events     int  // Unsupported ones included.
	Groups     int  // Groups of events.
	CPUs       int  // The CPUs covered so far, offline ones included.
	PerCPURows int  // The rows of a per-CPU read of all groups.
	Files      int  // The length of Files(AllEvents).
	Running    bool // Started, or waiting for an exec.
	Threads    int  // The length of ReadPerThread.
}

// Event is one event of a set or meter.
type Event struct {
	Name         string
	Unit         string  // The unit of a value times Scale, such as "ns", or "".
	Scale        float64 // What one count is worth. Usually 1.
	Type         uint32  // perf_event_attr.type as opened.
	Config       uint64  // perf_event_attr.config as opened.
	SampleHz     uint64
	SamplePeriod uint64
	Group        int        // The index of its group.
	Flags        CountFlags // The flags that were fixed at open.
	Reason       Reason     // Why it is unsupported, or ReasonNone.
	Attachment   Attachment
	File         string // The path at which its target had a uprobe's or USDT probe's file, or "".
}

func eventFrom(e *raw.SetEvent) Event {
	return Event{
		Name: raw.String(e.Name), Unit: raw.String(e.Unit), Scale: e.Scale,
		Type: e.Type, Config: e.Config, SampleHz: e.SampleHz, SamplePeriod: e.SamplePeriod,
		Group: int(e.Group), Flags: CountFlags(e.Flags), Reason: Reason(e.Reason),
		Attachment: Attachment(e.Attachment), File: raw.String(e.File),
	}
}

// Group is a run of events with consecutive indices that count at the same times, and are read
// together.
type Group struct {
	FirstEvent int
	Events     int
}

// CPU is one CPU of a set.
type CPU struct {
	Number int
	Online bool // As of the set's last check.
	Gaps   int  // How many times it was found to have gone offline, or come online late.
}

// EventFile is one kernel event of a set.
type EventFile struct {
	File  *os.File // A duplicate, which the caller closes.
	Event int      // The event's index.
	CPU   int      // The CPU that it is bound to, or -1.
	TID   int      // The thread that it was opened on, or -1.
}

// Info returns the set's size and state.
func (s *Set) Info() (SetInfo, error) {
	return get(&s.handle, func(set *raw.Set) (SetInfo, error) {
		info, err := describe(set, raw.SetGetInfo)
		return SetInfo{
			Events: int(info.Events), Groups: int(info.Groups), CPUs: int(info.Cpus),
			PerCPURows: int(info.PerCpuRows), Files: int(info.Fds), Running: info.Running != 0,
			Threads: int(info.Threads),
		}, err
	})
}

// Events describes every event, in order.
func (s *Set) Events() ([]Event, error) {
	return inspect(s, func(info raw.SetInfo) uint32 { return info.Events }, raw.SetGetEvents, eventFrom)
}

// Groups describes every group, in order.
func (s *Set) Groups() ([]Group, error) {
	return inspect(s, func(info raw.SetInfo) uint32 { return info.Groups }, raw.SetGetGroups,
		func(g *raw.SetGroup) Group { return Group{int(g.FirstEvent), int(g.Events)} })
}

// CPUs describes every CPU that the set has covered, in ascending order.
func (s *Set) CPUs() ([]CPU, error) {
	return inspect(s, func(info raw.SetInfo) uint32 { return info.Cpus }, raw.SetGetCpus,
		func(c *raw.SetCpu) CPU { return CPU{int(c.Cpu), c.Online != 0, int(c.Gaps)} })
}

// Files duplicates the file descriptors of an event or of [AllEvents], for example to map their
// ring buffers. CPU hotplug, an attach or a detach can replace the events behind them.
func (s *Set) Files(event int) ([]EventFile, error) {
	var a arguments
	index := a.indexOrAll("the event", event, raw.PERF_SET_ALL_EVENTS)
	if a.err != nil {
		return nil, a.err
	}
	return inspect(s, func(info raw.SetInfo) uint32 { return info.Fds },
		func(set *raw.Set, first *raw.SetFd, capacity, size uintptr) (int, error) {
			return raw.SetGetFds(set, index, first, capacity, size)
		},
		func(f *raw.SetFd) EventFile {
			return EventFile{os.NewFile(uintptr(f.Fd), "perf_event"), int(f.Event), int(f.Cpu), int(f.Tid)}
		})
}

func inspect[T, P any](s *Set, needed func(raw.SetInfo) uint32,
	call func(*raw.Set, *T, uintptr, uintptr) (int, error), convert func(*T) P) ([]P, error) {
	return get(&s.handle, func(set *raw.Set) ([]P, error) {
		return list(func() (uint32, error) {
			info, err := describe(set, raw.SetGetInfo)
			return needed(info), err
		}, func(first *T, capacity, size uintptr) (int, error) {
			return call(set, first, capacity, size)
		}, convert)
	})
}
