// SPDX-License-Identifier: MIT

package perfattach

import (
	"io"
	"runtime"
	"time"
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// Format is a way to write a profile.
type Format uint32

// The formats.
const (
	FormatPprof  Format = raw.PERFATTACH_FORMAT_PPROF  // Gzipped protobuf, for go tool pprof.
	FormatFolded Format = raw.PERFATTACH_FORMAT_FOLDED // Lines of "comm;root;...;leaf count".
	FormatJSON   Format = raw.PERFATTACH_FORMAT_JSON   // An array of stacks.
	FormatSVG    Format = raw.PERFATTACH_FORMAT_SVG    // An interactive flame graph.

	FormatOTLP       Format = raw.PERFATTACH_FORMAT_OTLP       // An ExportProfilesServiceRequest of OTLP 1.11.
	FormatSpeedscope Format = raw.PERFATTACH_FORMAT_SPEEDSCOPE // speedscope's JSON, with a lane for each thread.
	FormatAnnotated  Format = raw.PERFATTACH_FORMAT_ANNOTATED  // Folded stacks with a suffix, such as "_[k]", on every frame that is not native.
)

func (f Format) String() string { return nameOf(raw.FormatNames, uint32(f)) }

// Profile is the stacks that a profiler sampled between two takes, or that a file holds. It never
// changes. Its methods return Go memory, which stays valid after Close.
type Profile struct{ handle handle[raw.Profile] }

// ProfileInfo is a profile's size and sample counts. Taken is Reported plus Lost.
type ProfileInfo struct {
	Title    string        // What was profiled, such as "process 42 (nginx)".
	Event    string        // Of several, the first.
	Unit     string        // The unit of weights: "ns" for the clocks, else "".
	Start    time.Time     // When it began. It is the zero time if a file does not say.
	End      time.Time     // When it ended. While the profiler runs on, that is when the next begins.
	Duration time.Duration // How long the profiler was running.
	Period   uint64        // The events per sample; their mean, if it is Weighted.

	Taken      uint64 // The samples that passed the filter.
	Reported   uint64 // The sum of the stacks' counts.
	Weight     uint64 // The sum of the stacks' weights.
	Lost       uint64 // All lost samples, whatever the cause.
	LostBuffer uint64 // Of those: the kernel's buffer was full.
	LostMemory uint64 // Of those: the memory budget was used up.
	Unsampled  uint64 // Events that led to no sample, as when the kernel throttled.
	LostLabels uint64 // Reported samples that may lack their labels. A note says why.

	Stacks        int // The number of distinct stacks.
	Source        Source
	StackBytes    int  // The limit on user stack bytes copied per sample.
	Weighted      bool // Samples stand for different numbers of events.
	KernelDropped bool // The caller may not sample kernel mode, so kernel time is missing.
	Wall          bool // Weights are wall-clock time, and each thread's add up to the time that it existed.
	Polled        bool // Waits were found by polling, so runnable time has no stacks.
	Timeline      bool // It has each sample's time.
	Comparison    bool // It is from CompareProfiles.
	UnknownUnit   bool // Its counts came from folded stacks, and may be weights.
}

// Info returns the profile's size and sample counts.
func (p *Profile) Info() (ProfileInfo, error) {
	return get(&p.handle, func(profile *raw.Profile) (ProfileInfo, error) {
		info, err := describe(profile, raw.ProfileGetInfo)
		return ProfileInfo{
			Event: raw.String(info.Event), Unit: raw.String(info.Unit),
			Start: timeIfKnown(info.TimeNs), Duration: time.Duration(info.DurationNs),
			Period: info.Period, Taken: info.Taken, Reported: info.Reported, Weight: info.Weight,
			Lost: info.Lost, LostBuffer: info.LostBuffer, LostMemory: info.LostMemory,
			Unsampled: info.Unsampled, Stacks: int(info.Stacks), Source: Source(info.Source),
			StackBytes:    int(info.StackBytes),
			Weighted:      info.Flags&raw.PERFATTACH_PROFILE_WEIGHTED != 0,
			KernelDropped: info.Flags&raw.PERFATTACH_PROFILE_KERNEL_DROPPED != 0,
			Wall:          info.Flags&raw.PERFATTACH_INFO_FLAG_WALL != 0,
			Polled:        info.Flags&raw.PERFATTACH_INFO_FLAG_POLLED != 0,
			Timeline:      info.Flags&raw.PERFATTACH_INFO_FLAG_TIMELINE != 0,
			End:           timeIfKnown(info.EndNs), LostLabels: info.LostLabels,
			Title: raw.String(info.Title), Comparison: info.Flags&raw.PERFATTACH_INFO_FLAG_COMPARISON != 0,
			UnknownUnit: info.Flags&raw.PERFATTACH_INFO_FLAG_UNKNOWN_UNIT != 0,
		}, err
	})
}

func timeIfKnown(nanoseconds uint64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(nanoseconds))
}

// ValueType is what one of each stack's Values measures.
type ValueType struct {
	Name  string // "samples", "wall", an event's name, or what a file calls it.
	Unit  string // "ns", "" for a count, or what a file says, such as "bytes".
	Total uint64 // The sum over all stacks.
}

// ValueTypes returns the samples, the first event, and then the wall-clock time or the other events.
func (p *Profile) ValueTypes() ([]ValueType, error) {
	return get(&p.handle, func(profile *raw.Profile) ([]ValueType, error) {
		return list(func() (uint32, error) {
			info, err := describe(profile, raw.ProfileGetInfo)
			return uint32(info.ValueTypes), err
		}, func(first *raw.ValueType, capacity, size uintptr) (int, error) {
			return raw.ProfileGetValueTypes(profile, first, capacity, size)
		}, func(t *raw.ValueType) ValueType { return ValueType{raw.String(t.Name), raw.String(t.Unit), t.Total} })
	})
}

// Notes returns the profile's caveats, such as why kernel frames lack names.
func (p *Profile) Notes() ([]*Error, error) {
	return get(&p.handle, func(profile *raw.Profile) ([]*Error, error) {
		return list(func() (uint32, error) {
			info, err := describe(profile, raw.ProfileGetInfo)
			return info.Notes, err
		}, func(first *raw.Error, capacity, _ uintptr) (int, error) {
			return raw.ProfileGetNotes(profile, first, capacity)
		}, errorFrom)
	})
}

// Sample is one sample of a timeline.
type Sample struct {
	Time   time.Time // When it was taken. For a wait, that is its end.
	Weight uint64    // Its part of its stack's weight.
	Stack  int       // Its stack's index in [Profile.Stacks].
}

// Timeline returns the samples in time order. There are none without ProfilerOptions.Timeline.
func (p *Profile) Timeline() ([]Sample, error) {
	return get(&p.handle, func(profile *raw.Profile) ([]Sample, error) {
		return list(func() (uint32, error) {
			info, err := describe(profile, raw.ProfileGetInfo)
			return uint32(info.Timeline), err
		}, func(first *raw.Sample, capacity, size uintptr) (int, error) {
			return raw.ProfileGetTimeline(profile, first, capacity, size)
		}, func(s *raw.Sample) Sample { return Sample{time.Unix(0, int64(s.TimeNs)), s.Weight, int(s.Stack)} })
	})
}

// Render returns the profile in a format.
func (p *Profile) Render(format Format) ([]byte, error) {
	return get(&p.handle, func(profile *raw.Profile) ([]byte, error) {
		var data *byte
		var size uintptr
		if _, err := raw.ProfileRender(profile, uint32(format), &data, &size); err != nil {
			return nil, err
		}
		return append([]byte{}, unsafe.Slice(data, size)...), nil
	})
}

// Write writes the profile to w. A slow writer does not block Close.
func (p *Profile) Write(w io.Writer, format Format) error {
	if w == nil {
		return invalid("the writer is nil")
	}
	data, err := p.Render(format)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// WriteFD has the library write the profile to a file descriptor, with no copy on Go's heap.
func (p *Profile) WriteFD(output Descriptor, format Format) error {
	defer runtime.KeepAlive(output)
	var a arguments
	fd := a.descriptor("the output", output)
	if a.err != nil {
		return a.err
	}
	return p.handle.use(func(profile *raw.Profile) (int, error) { return raw.ProfileWrite(profile, uint32(format), fd) })
}

// Close frees the profile. Closing again does nothing.
func (p *Profile) Close() error { return p.handle.close(raw.ProfileClose) }
