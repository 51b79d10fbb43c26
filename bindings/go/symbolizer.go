// SPDX-License-Identifier: MIT

package perfattach

import (
	"time"
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// MaxAddresses is the most addresses that [Symbolizer.Name] accepts.
const MaxAddresses = raw.PERFATTACH_SYMBOLIZER_MAX_ADDRESSES

// SymbolizerOptions are the options of [OpenSymbolizer].
type SymbolizerOptions struct {
	NoLines      bool          // Read no DWARF, so that only Go has source lines and inlined frames.
	MemoryBudget int64         // In bytes, besides the results. By default 256 MiB.
	Timeout      time.Duration // A call that takes longer fails. By default a minute.
}

// AddressSpace says whose addresses are to be named.
type AddressSpace uint32

// The address spaces.
const (
	AddressesProcess     AddressSpace = raw.PERFATTACH_ADDRESSES_PROCESS      // The process PID as it is now, and the kernel.
	AddressesFileOffsets AddressSpace = raw.PERFATTACH_ADDRESSES_FILE_OFFSETS // Offsets in the file Path.
	AddressesFileVirtual AddressSpace = raw.PERFATTACH_ADDRESSES_FILE_VIRTUAL // In the file Path, as nm prints them.
	AddressesKernel      AddressSpace = raw.PERFATTACH_ADDRESSES_KERNEL       // The running kernel.
)

func (s AddressSpace) String() string { return nameOf(raw.AddressSpaceNames, uint32(s)) }

// NameOptions are the options of [Symbolizer.Name]. The zero value is the calling process.
type NameOptions struct {
	Space   AddressSpace
	PID     int // The process, or one of its threads; 0 is the caller.
	Path    string
	Stack   bool // They are one stack, leaf first, so the callers' are return addresses.
	Returns bool // All of them are return addresses.
}

// Names is the result of [Symbolizer.Name].
type Names struct {
	// Frames has an element for each address: its inlined frames, innermost first, and then the
	// function that has them. That function is "" if the address has no name.
	Frames [][]Frame
	Notes  []*Error // Why some addresses lack names.
}

// Symbolizer names addresses as a profiler does, and keeps what it has read for later calls.
type Symbolizer struct{ handle handle[raw.Symbolizer] }

// OpenSymbolizer opens a symbolizer. One serves any number of processes and files.
func OpenSymbolizer(options *SymbolizerOptions) (*Symbolizer, error) {
	options = orDefault(options)
	var a arguments
	opts := raw.SymbolizerOpts{
		Size:         uint32(unsafe.Sizeof(raw.SymbolizerOpts{})),
		Flags:        flagIf(options.NoLines, raw.PERFATTACH_SYMBOLIZER_NO_LINES),
		MemoryBudget: a.amount("MemoryBudget", options.MemoryBudget), TimeoutMs: a.milliseconds("Timeout", options.Timeout),
	}
	if a.err != nil {
		return nil, a.err
	}
	var object *raw.Symbolizer
	if _, err := raw.SymbolizerOpen(&opts, &object); err != nil {
		return nil, public(err)
	}
	return &Symbolizer{handle[raw.Symbolizer]{object: object}}, nil
}

// Name names addresses, which may be in any order. For ten seconds after a call for a process, even
// one with no addresses, that process can still be named if it has exited.
func (s *Symbolizer) Name(addresses []uint64, options *NameOptions) (Names, error) {
	options = orDefault(options)
	var a arguments
	defer a.free()
	opts := raw.NameOpts{
		Size:  uint32(unsafe.Sizeof(raw.NameOpts{})),
		Flags: flagIf(options.Stack, raw.PERFATTACH_NAME_STACK) | flagIf(options.Returns, raw.PERFATTACH_NAME_RETURNS),
		Space: uint32(options.Space), Pid: int32(a.number("PID", options.PID)), Path: a.optionalText("Path", options.Path),
	}
	if a.err != nil {
		return Names{}, a.err
	}
	var first *uint64
	if len(addresses) > 0 {
		first = &addresses[0]
	}
	return get(&s.handle, func(symbolizer *raw.Symbolizer) (Names, error) {
		var names *raw.Names
		count, err := raw.SymbolizerName(symbolizer, first, uintptr(len(addresses)), &opts, &names)
		if err != nil {
			return Names{}, err
		}
		defer raw.NamesClose(names)
		return namesFrom(names, uint32(count))
	})
}

func namesFrom(names *raw.Names, count uint32) (result Names, err error) {
	frames, err := list(exactly(count), func(first *raw.Frame, capacity, size uintptr) (int, error) {
		return raw.NamesGetFrames(names, first, capacity, size)
	}, interned{}.frame)
	if err != nil {
		return result, err
	}
	start := 0
	for i := range frames {
		if !frames[i].Inlined {
			result.Frames, start = append(result.Frames, frames[start:i+1:i+1]), i+1
		}
	}
	const mostNotes = 16
	result.Notes, err = list(exactly(mostNotes), func(first *raw.Error, capacity, _ uintptr) (int, error) {
		return raw.NamesGetNotes(names, first, capacity)
	}, errorFrom)
	return result, err
}

// Close frees the symbolizer, and closes its files. Closing again does nothing.
func (s *Symbolizer) Close() error { return s.handle.close(raw.SymbolizerClose) }
