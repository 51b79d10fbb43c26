// SPDX-License-Identifier: MIT

package perfattach

import (
	"runtime"
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// Descriptor is anything with a file descriptor, such as a Program or Map of cilium/ebpf. The library
// duplicates what it keeps, so the owner may be closed once a call returns.
type Descriptor interface{ FD() int }

// RawFD is a file descriptor number, as a [Descriptor].
type RawFD int

// FD returns the number.
func (fd RawFD) FD() int { return int(fd) }

// Attachment is how an event's program is attached.
type Attachment uint32

// The ways to attach.
const (
	AttachmentNone  Attachment = raw.PERF_SET_ATTACHMENT_NONE  // The event has no program.
	AttachmentLink  Attachment = raw.PERF_SET_ATTACHMENT_LINK  // By BPF link.
	AttachmentIoctl Attachment = raw.PERF_SET_ATTACHMENT_IOCTL // By ioctl, before Linux 5.15.
)

func (a Attachment) String() string { return nameOf(raw.SetAttachmentNames, uint32(a)) }

// AttachOptions are the options of [Set.Attach]. The zero value attaches to the first event.
type AttachOptions struct {
	Event  int    // The event's index.
	Cookie uint64 // What bpf_get_attach_cookie returns to the program.
}

// Attach attaches a loaded BPF program to one event, on all of the set's CPUs and threads or on
// none. The program runs while the set is running. A perf_event program needs a set with SampleHz
// or SamplePeriod.
func (s *Set) Attach(program Descriptor, options *AttachOptions) error {
	defer runtime.KeepAlive(program)
	options = orDefault(options)
	var a arguments
	fd := a.descriptor("the program", program)
	opts := raw.SetAttachOpts{Event: a.number("Event", options.Event), Cookie: options.Cookie}
	opts.Size = uint32(unsafe.Sizeof(opts))
	if a.err != nil {
		return a.err
	}
	return s.handle.use(func(set *raw.Set) (int, error) { return raw.SetAttachBpf(set, fd, &opts) })
}

// Detach detaches an event's program. Counting continues.
func (s *Set) Detach(event int) error {
	var a arguments
	index := a.number("the event", event)
	if a.err != nil {
		return a.err
	}
	return s.handle.use(func(set *raw.Set) (int, error) { return raw.SetDetachBpf(set, index) })
}

// FillMap puts an event's counters into a perf event array, keyed by CPU, until the set is closed.
// It returns the number of entries filled.
func (s *Set) FillMap(event int, array Descriptor) (int, error) {
	defer runtime.KeepAlive(array)
	var a arguments
	index, fd := a.number("the event", event), a.descriptor("the map", array)
	if a.err != nil {
		return 0, a.err
	}
	return get(&s.handle, func(set *raw.Set) (int, error) { return raw.SetFillMap(set, index, fd) })
}
