// SPDX-License-Identifier: MIT

package perfattach

import (
	"context"
	"os"
	"time"
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// StreamOptions are the options of [OpenStream]. The zero value streams the whole system.
type StreamOptions struct {
	SetOptions
	Fields      Fields        // By default: time, CPU, task, both addresses, period and payload.
	Unordered   bool          // Do not merge the CPUs' records by time.
	Delay       time.Duration // The longest that a record waits to be delivered. By default 100 ms.
	BufferBytes int64         // Each CPU's buffer. By default 4 MiB.
}

// Stream reads the records of a set of events from all CPUs.
type Stream struct {
	handle handle[raw.Stream]
	set    Set
	// A copy of the stream's descriptor, so that a reader waits in Go's poller and holds no thread.
	ready *os.File

	// turn is a lock that a reader holds, and guards the rest. It is a channel so that a reader can
	// select on it and on a context.
	turn   chan struct{}
	batch  []raw.Record
	unread []raw.Record
	data   []uint64
}

// StreamInfo is the state of a stream. It counts what has been read from the library, in batches.
type StreamInfo struct {
	Delivered   uint64
	Lost        uint64
	BufferBytes int64 // Of each CPU.
}

// OpenStream opens events as [Open] does, with buffers for their records. It opens stopped.
//
// With no rate or period, clocks and hardware events sample 99 times a second, and others at each
// hit. For a BPF program's output, open "bpf-output", and give its map to [Set.FillMap].
func OpenStream(events string, options *StreamOptions) (*Stream, error) {
	options = orDefault(options)
	var a arguments
	defer a.free()
	text, setOpts := a.text("the event string", events), options.SetOptions.toC(&a)
	opts := raw.StreamOpts{
		Size:  uint32(unsafe.Sizeof(raw.StreamOpts{})),
		Flags: flagIf(options.Unordered, raw.PERFATTACH_STREAM_UNORDERED), Fields: uint32(options.Fields),
		DelayMs: a.milliseconds("Delay", options.Delay), BufferBytes: a.amount("BufferBytes", options.BufferBytes),
	}
	if a.err != nil {
		return nil, a.err
	}
	var object *raw.Stream
	if _, err := raw.StreamOpen(text, setOpts, &opts, &object); err != nil {
		return nil, public(err)
	}
	var set *raw.Set
	var fd uintptr
	info, err := describe(object, raw.StreamGetInfo)
	if err == nil {
		_, err = raw.StreamGetSet(object, &set)
	}
	if err == nil {
		fd, err = raw.Duplicate(info.Fd)
	}
	if err != nil {
		raw.StreamClose(object)
		return nil, public(err)
	}
	return &Stream{
		handle: handle[raw.Stream]{object: object}, set: Set{handle[raw.Set]{object: set}},
		ready: os.NewFile(fd, "perfattach stream"), turn: make(chan struct{}, 1),
		batch: make([]raw.Record, 512), data: make([]uint64, raw.PERFATTACH_STREAM_MAX_DATA/8),
	}, nil
}

// Set returns the stream's set, to read its counts, attach programs or fill maps. It is closed with
// the stream.
func (s *Stream) Set() *Set { return &s.set }

// Start starts the stream's set.
func (s *Stream) Start() error { return s.handle.use(raw.StreamStart) }

// Stop stops the stream's set. An iteration over [Stream.Records] then ends after the last record.
func (s *Stream) Stop() error { return s.handle.use(raw.StreamStop) }

// Records returns an iterator over the stream's records, for a range loop from Go 1.23 on. It waits
// for records until the stream is stopped, and all have been delivered. If ctx ends, the stream is
// closed or a read fails, it yields that error, and ends.
//
// The record and its slices are reused: see [StreamRecord.Clone]. Leaving a loop loses no record, as
// the next loop continues there. Loops take turns.
func (s *Stream) Records(ctx context.Context) func(yield func(*StreamRecord, error) bool) {
	return func(yield func(*StreamRecord, error) bool) {
		if err := s.iterate(ctx, yield); err != nil {
			yield(nil, err)
		}
	}
}

func (s *Stream) iterate(ctx context.Context, yield func(*StreamRecord, error) bool) error {
	if s.turn == nil {
		return ErrClosed
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer s.interruptWaitsWith(ctx)()
	var record StreamRecord
	for ctx.Err() == nil {
		for len(s.unread) > 0 {
			next := &s.unread[0]
			s.unread = s.unread[1:]
			if next.Kind == raw.PERFATTACH_RECORD_STOPPED {
				return nil
			}
			if record.set(next, s.data); !yield(&record, nil) {
				return nil
			}
		}
		if err := s.readBatch(); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return ctx.Err()
}

// interruptWaitsWith ends each wait once ctx has ended, until its result is called.
func (s *Stream) interruptWaitsWith(ctx context.Context) (undo func()) {
	finish, finished := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(finished)
		select {
		case <-ctx.Done():
			s.ready.SetReadDeadline(time.Unix(1, 0))
		case <-finish:
		}
	}()
	return func() {
		close(finish)
		<-finished
		s.ready.SetReadDeadline(time.Time{})
	}
}

func (s *Stream) readBatch() (err error) {
	read := func(stream *raw.Stream) (int, error) {
		count, err := raw.StreamRead(stream, &s.batch[0], uintptr(len(s.batch)), unsafe.Sizeof(s.batch[0]),
			(*byte)(unsafe.Pointer(&s.data[0])), uintptr(len(s.data))*8, 0)
		s.unread = s.batch[:count]
		return count, err
	}
	poller, waitErr := s.ready.SyscallConn()
	if waitErr == nil {
		waitErr = poller.Read(func(uintptr) bool {
			err = s.handle.use(read)
			return err != nil || len(s.unread) > 0
		})
	}
	if waitErr == nil {
		return err
	}
	if _, err = s.Info(); err != nil {
		return err // The wait was ended by Close.
	}
	return waitErr
}

// Info returns the state of the stream.
func (s *Stream) Info() (StreamInfo, error) {
	return get(&s.handle, func(stream *raw.Stream) (StreamInfo, error) {
		info, err := describe(stream, raw.StreamGetInfo)
		return StreamInfo{info.Delivered, info.Lost, int64(info.BufferBytes)}, err
	})
}

// Close closes the stream and its set, and discards the records that have not been read. Closing
// again does nothing.
func (s *Stream) Close() error {
	s.set.Close()
	err := s.handle.close(raw.StreamClose)
	s.ready.Close() // This ends a wait, and fails only if it is nil or closed.
	return err
}
