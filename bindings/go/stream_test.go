// SPDX-License-Identifier: MIT

package perfattach_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

func streamOnThread(t *testing.T, events string, options perfattach.StreamOptions) *perfattach.Stream {
	testenv.NeedCounting(t)
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	options.Scope = perfattach.ScopeThread
	stream := testenv.Closing(t, must(perfattach.OpenStream(events, &options)))
	check(t, stream.Start())
	return stream
}

// upTo runs one loop over the records, and leaves it after `most`.
func upTo(ctx context.Context, stream *perfattach.Stream, most int) (records []*perfattach.StreamRecord, failure error) {
	stream.Records(ctx)(func(record *perfattach.StreamRecord, err error) bool {
		if failure = err; err == nil {
			records = append(records, record.Clone())
		}
		return len(records) != most
	})
	return records, failure
}

func TestDeliveredPlusLostIsTheCountAcrossLoops(t *testing.T) {
	stream := streamOnThread(t, "page-faults", perfattach.StreamOptions{BufferBytes: 1 << 14})
	testenv.TouchPages(t, pages)()
	check(t, stream.Stop())
	records := append(must(upTo(context.Background(), stream, 7)), must(upTo(context.Background(), stream, -1))...)
	var samples, lost, latest uint64
	for _, record := range records {
		wantEqual(t, "in order", record.TimeNS >= latest, true)
		latest, lost = record.TimeNS, lost+record.Lost
		if record.Kind == perfattach.RecordSample {
			wantEqual(t, "task", [2]int{record.PID, record.TID}, [2]int{os.Getpid(), syscall.Gettid()})
			samples += record.Period
		}
	}
	wantEqual(t, "some of each", samples > 0 && lost > 0, true)
	wantEqual(t, "sum", samples+lost, must(stream.Set().Read(0, nil))[0].Raw)
	wantEqual(t, "info", must(stream.Info()), perfattach.StreamInfo{Delivered: samples, Lost: lost, BufferBytes: 1 << 14})
}

func TestAWaitEndsWithARecordItsContextOrAClose(t *testing.T) {
	testenv.NeedRoot(t)
	stream := streamOnThread(t, "syscalls:sys_enter_getppid", perfattach.StreamOptions{Delay: time.Millisecond})
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
	defer cancel()
	wantError(t, errorOf(upTo(ctx, stream, -1)), context.DeadlineExceeded)

	syscall.Getppid()
	wantEqual(t, "records", len(must(upTo(context.Background(), stream, 1))), 1)

	time.AfterFunc(20*time.Millisecond, func() { stream.Close() })
	wantError(t, errorOf(upTo(context.Background(), stream, -1)), perfattach.ErrClosed)
	wantError(t, stream.Set().Start(), perfattach.ErrClosed)
	wantError(t, errorOf(upTo(context.Background(), new(perfattach.Stream), -1)), perfattach.ErrClosed)
	check(t, new(perfattach.Stream).Close())
}

func TestPayloadsAreFilteredAndDecoded(t *testing.T) {
	testenv.NeedRoot(t)
	options := perfattach.StreamOptions{Fields: perfattach.FieldRaw | perfattach.FieldChain | perfattach.FieldCounts}
	options.Filter = "id == " + strconv.Itoa(syscall.SYS_GETPGID)
	stream := streamOnThread(t, "raw_syscalls:sys_enter", options)
	syscall.Getppid()
	syscall.Getpgid(os.Getpid())
	check(t, stream.Stop())
	records := must(upTo(context.Background(), stream, -1))
	if len(records) != 1 {
		t.Fatalf("got %d records, want 1", len(records))
	}
	wantEqual(t, "first field", must(stream.PayloadFields(0))[0], perfattach.PayloadField{Name: "id", Type: "long"})
	wantEqual(t, "id", must(stream.Decode(records[0], "id")).(int64), syscall.SYS_GETPGID)
	wantEqual(t, "argument", must(stream.Decode(records[0], "args")).([]uint64)[0], uint64(os.Getpid()))
	wantEqual(t, "count", records[0].Counts[0].Raw, 1)
	wantError(t, errorOf(stream.Decode(records[0], "pid")), perfattach.ReasonInvalidArgument)

	symbolizer := testenv.Closing(t, must(perfattach.OpenSymbolizer(nil)))
	var functions []string
	for _, frames := range must(symbolizer.Name(records[0].Chain, &perfattach.NameOptions{Stack: true})).Frames {
		functions = append(functions, frames[len(frames)-1].Function)
	}
	testenv.Match(t, strings.Join(functions, ";"), `TestPayloadsAreFilteredAndDecoded;testing\.tRunner`)
}

func TestTheSymbolizerAgreesWithTheRuntime(t *testing.T) {
	symbolizer := testenv.Closing(t, must(perfattach.OpenSymbolizer(&perfattach.SymbolizerOptions{NoLines: true})))
	function := runtime.FuncForPC(reflect.ValueOf(upTo).Pointer())
	file, line := function.FileLine(function.Entry())
	names := must(symbolizer.Name([]uint64{1, uint64(function.Entry())}, nil))
	wantEqual(t, "no name", names.Frames[0][0], perfattach.Frame{Address: 1, FileOffset: 1})
	frame := names.Frames[1][0]
	wantEqual(t, "frame", fmt.Sprint(frame.Function, frame.SourceFile, frame.Line), fmt.Sprint(function.Name(), file, line))

	inFile := &perfattach.NameOptions{Space: perfattach.AddressesFileOffsets, Path: frame.File}
	wantEqual(t, "by offset", must(symbolizer.Name([]uint64{frame.FileOffset}, inFile)).Frames[0][0].Function, frame.Function)
	inFile.Path += ".missing"
	wantEqual(t, "missing", errors.Is(errorOf(symbolizer.Name(nil, inFile)), os.ErrNotExist), true)
}

func TestFileCatalog(t *testing.T) {
	var names []string
	for _, entry := range must(perfattach.FileCatalog("libc", perfattach.KindUprobe)) {
		names = append(names, entry.Name)
	}
	testenv.Match(t, strings.Join(names, "\n"), `^uprobe:/.*/libc\.so\.6:malloc$`)
}
