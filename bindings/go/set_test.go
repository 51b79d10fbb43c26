// SPDX-License-Identifier: MIT

package perfattach_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

const pages = 2000

func openOnThread(t *testing.T, events string, options perfattach.SetOptions) *perfattach.Set {
	testenv.NeedCounting(t)
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	options.Scope = perfattach.ScopeThread
	return testenv.Closing(t, must(perfattach.Open(events, &options)))
}

// The runtime and the race detector take a few faults of their own.
func wantFaults(t *testing.T, count perfattach.Count, want uint64) {
	t.Helper()
	if got, counted := count.Value(); !counted || got < want || got > want+pages/10 {
		t.Errorf("got %v page faults, want %d", count, want)
	}
}

func TestMeasureCountsOnlyItsOwnThread(t *testing.T) {
	testenv.NeedCounting(t)
	ours, theirs := testenv.TouchPages(t, pages), testenv.TouchPages(t, pages)
	found := must(perfattach.Measure("page-faults,task-clock", func() {
		done := make(chan struct{})
		go func() {
			theirs()
			close(done)
		}()
		<-done
		ours()
	}))
	wantFaults(t, found[0].Count, pages)
	testenv.Match(t, found[1].String(), `^task-clock: [1-9]\d* ns`)
}

func TestMeasureCleansUpAfterAPanic(t *testing.T) {
	testenv.NeedCounting(t)
	defer func() { wantEqual(t, "the panic", recover().(string), "out") }()
	perfattach.Measure("page-faults", func() { panic("out") })
}

func TestMeasureCallsTheFunctionEvenIfNothingOpens(t *testing.T) {
	calls := 0
	_, err := perfattach.Measure("no-such-event", func() { calls++ })
	wantError(t, err, perfattach.ReasonUnknownEvent)
	wantEqual(t, "the calls", calls, 1)
}

func TestStartStopDeltaAndReset(t *testing.T) {
	set := openOnThread(t, "task-clock,page-faults", perfattach.SetOptions{})
	check(t, set.Start())
	for round := uint64(1); round <= 2; round++ {
		testenv.TouchPages(t, pages)()
		wantFaults(t, must(set.Delta(1, nil))[0], pages)
		wantFaults(t, must(set.Read(perfattach.AllGroups, nil))[1], round*pages)
	}
	check(t, set.Stop())
	testenv.TouchPages(t, pages)()
	wantFaults(t, must(set.Read(1, nil))[0], 2*pages)
	check(t, set.Reset())
	wantEqual(t, "after a reset", must(set.Read(1, nil))[0].Raw, 0)
}

func TestPerCPURowsAddUp(t *testing.T) {
	set := openOnThread(t, "page-faults", perfattach.SetOptions{PerCPU: true})
	check(t, set.Start())
	testenv.TouchPages(t, pages)()
	check(t, set.Stop())
	total, cpus := must(set.Read(0, nil))[0], must(set.CPUs())
	wantFaults(t, total, pages)
	for _, read := range []func(int, []perfattach.Count) ([]perfattach.Count, error){set.ReadPerCPU, set.DeltaPerCPU} {
		rows, sum := must(read(0, make([]perfattach.Count, 1))), uint64(0)
		wantEqual(t, "rows", len(rows), len(cpus))
		for i, row := range rows {
			wantEqual(t, "CPU", int(row.CPU), cpus[i].Number)
			sum += row.Raw
		}
		wantEqual(t, "the sum", sum, total.Raw)
	}
}

func TestACounterThatNeverRanHasNoValue(t *testing.T) {
	set := openOnThread(t, "page-faults:u", perfattach.SetOptions{})
	count := must(set.Read(0, nil))[0]
	_, counted := count.Value()
	wantEqual(t, "counted", counted, false)
	wantEqual(t, "as text", count.String(), "not_counted (user_only)")
	testenv.Match(t, string(must(json.Marshal(count))), `"Value":null`)
	wantEqual(t, "the explanation", must(set.Explain(0)).Reason, perfattach.ReasonIdle)

	check(t, set.Start())
	testenv.TouchPages(t, pages)()
	wantEqual(t, "the explanation", must(set.Explain(0)), nil)
	var decoded perfattach.Count
	check(t, json.Unmarshal(must(json.Marshal(must(set.Read(0, nil))[0])), &decoded))
	wantFaults(t, decoded, pages)
}

func TestReadsReuseTheSlice(t *testing.T) {
	set := openOnThread(t, "{task-clock,page-faults,minor-faults,major-faults}", perfattach.SetOptions{})
	check(t, set.Start())
	own := make([]perfattach.Count, 0, 4)
	var rows []perfattach.Count
	wantEqual(t, "allocations", testing.AllocsPerRun(100, func() { rows = must(set.Read(0, own)) }), 0)
	wantEqual(t, "rows", len(rows), 4)
	wantEqual(t, "the first row", &rows[0], &own[:1][0])
	wantEqual(t, "rows from too small a slice", len(must(set.Read(0, own[:0:3]))), 4)
}

func TestInspection(t *testing.T) {
	const events = "{task-clock,page-faults},minor-faults"
	set := openOnThread(t, events, perfattach.SetOptions{})
	check(t, set.Start())
	info := must(set.Info())
	wantEqual(t, "info", info, perfattach.SetInfo{Events: 3, Groups: 2, CPUs: info.CPUs, PerCPURows: 3, Files: 3, Running: true})
	wantEqual(t, "the dry run", must(perfattach.DryRun(events, &perfattach.SetOptions{Scope: perfattach.ScopeThread})), 3)
	wantEqual(t, "the second group", must(set.Groups())[1], perfattach.Group{FirstEvent: 2, Events: 1})
	wantEqual(t, "CPUs that came or went", must(set.Refresh()), 0)
	last := must(set.Events())[2]
	wantEqual(t, "the last event", last,
		perfattach.Event{Name: "minor-faults", Scale: 1, Type: 1, Config: 5, Group: 1, Flags: last.Flags})

	testenv.TouchPages(t, pages)()
	check(t, set.Stop())
	files := must(set.Files(perfattach.AllEvents))
	for _, file := range files {
		defer file.File.Close()
		wantEqual(t, "the thread", file.TID, syscall.Gettid())
	}
	var direct [3]uint64
	check(t, binary.Read(files[2].File, binary.LittleEndian, &direct))
	wantEqual(t, "a direct read", direct[0], must(set.Read(1, nil))[0].Raw)
}

func TestOpenAttrs(t *testing.T) {
	type attr struct {
		Type, Size uint32
		Config     uint64
		_          [3]uint64
		Bits       uint64
		_          [2]uint64
	}
	const software, taskClock, pageFaults, userOnly = 1, 1, 2, 1<<5 | 1<<6
	testenv.NeedCounting(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	clock, faults := attr{Type: software, Config: taskClock, Bits: userOnly}, attr{Type: software, Config: pageFaults, Bits: userOnly}
	set := must(perfattach.OpenAttrs([][]attr{{clock}, {faults, faults}}, &perfattach.SetOptions{Scope: perfattach.ScopeThread}))
	defer set.Close()
	check(t, set.Start())
	testenv.TouchPages(t, pages)()
	wantFaults(t, must(set.Read(1, nil))[1], pages)
}

func TestErrorsWorkWithIsAndAs(t *testing.T) {
	_, err := perfattach.Open("task-clock,{page-faults", nil)
	wantError(t, err, perfattach.ReasonSyntax, syscall.EINVAL)
	wantEqual(t, "another reason", errors.Is(err, perfattach.ReasonPermission), false)

	_, err = perfattach.Open("task-clock,no-such-event", nil)
	var details *perfattach.Error
	if !errors.As(err, &details) {
		t.Fatalf("%v is no *Error", err)
	}
	wantEqual(t, "the reason", details.Reason.String(), "unknown_event")
	wantEqual(t, "the CPU", details.CPU, -1)
	testenv.Match(t, err.Error(), `^perfattach: .*no-such-event`)
	wantEqual(t, "a reason of the future", perfattach.Reason(9999).String(), "unknown")
}

func TestArgumentsThatCWouldMisread(t *testing.T) {
	set := openOnThread(t, "task-clock", perfattach.SetOptions{})
	const wrapsToZero = -1 << 31 << (^uint(0) >> 63)
	for cause, err := range map[string]error{
		"event string contains a NUL": errorOf(perfattach.Open("task-clock\x00,more", nil)),
		"Cgroups contains a NUL":      errorOf(perfattach.OpenMeter("task-clock", &perfattach.MeterOptions{Cgroups: []string{"/\x00"}})),
		"path contains a NUL":         perfattach.Load("\x00"),
		"PID is -":                    errorOf(perfattach.Open("task-clock", &perfattach.SetOptions{PID: wrapsToZero})),
		"group is -":                  errorOf(set.Read(wrapsToZero, make([]perfattach.Count, 1))),
		"group 7":                     errorOf(set.Read(7, nil)),
		"event is -1":                 errorOf(set.Explain(-1)),
		"MaxAge is negative":          errorOf(perfattach.OpenMeter("task-clock", &perfattach.MeterOptions{MaxAge: -1})),
		"program is nil":              set.Attach((*perfattach.RawFD)(nil), nil),
		"NamespaceMap is nil":         errorOf(perfattach.OpenProfiler(&perfattach.ProfilerOptions{Scope: perfattach.ProfileNamespaceMap})),
		"function is nil":             errorOf(perfattach.Measure("task-clock", nil)),
		"has pointers":                errorOf(perfattach.OpenAttrs([][]string{{"cycles"}}, nil)),
		"group 0 is empty":            errorOf(perfattach.OpenAttrs([][][64]byte{{}}, nil)),
	} {
		wantError(t, err, perfattach.ReasonInvalidArgument, syscall.EINVAL)
		testenv.Match(t, err.Error(), cause)
	}
}

// closeBeside closes the object from two goroutines, while others use it.
func closeBeside(t *testing.T, object io.Closer, use func() error) {
	var started, ended sync.WaitGroup
	for i := 0; i < 4; i++ {
		started.Add(1)
		ended.Add(1)
		go func() {
			defer ended.Done()
			err := use()
			started.Done()
			for err == nil {
				runtime.Gosched()
				err = use()
			}
			wantError(t, err, perfattach.ErrClosed)
		}()
	}
	started.Wait()
	other := make(chan error)
	go func() { other <- object.Close() }()
	check(t, object.Close())
	check(t, <-other)
	ended.Wait()
}

func TestCloseBesideReads(t *testing.T) {
	testenv.NeedCounting(t)
	for round := 0; round < 50; round++ {
		set := must(perfattach.Open("{task-clock,page-faults}", &perfattach.SetOptions{Scope: perfattach.ScopeThread}))
		closeBeside(t, set, func() error { return errorOf(set.Read(0, make([]perfattach.Count, 2))) })
	}
}

func TestZeroValuesAreClosed(t *testing.T) {
	wantError(t, new(perfattach.Set).Start(), perfattach.ErrClosed)
	wantError(t, new(perfattach.Meter).Start(), perfattach.ErrClosed)
	wantError(t, new(perfattach.Profiler).Start(), perfattach.ErrClosed)
	wantError(t, errorOf(new(perfattach.Profile).Stacks()), perfattach.ErrClosed)
	check(t, new(perfattach.Profiler).Close())
}

func TestCatalog(t *testing.T) {
	testenv.NeedCounting(t)
	byName := map[string]perfattach.CatalogEntry{}
	for _, entry := range must(perfattach.Catalog(perfattach.KindSoftware | perfattach.KindPreset)) {
		byName[entry.Name] = entry
	}
	wantEqual(t, "the alias", byName["page-faults"].Aliases[0], "faults")
	wantEqual(t, "the unit", byName["task-clock"].Unit, "ns")
	wantEqual(t, "the kind", byName[perfattach.PresetHardware].Kind.String(), "preset")
	wantEqual(t, "a kind that was not asked for", byName["cycles"].Name, "")
}
