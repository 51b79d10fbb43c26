// SPDX-License-Identifier: MIT

package perfattach_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

func startMeter(t *testing.T, options *perfattach.MeterOptions) *perfattach.Meter {
	testenv.NeedKnownEvent(t)
	meter := testenv.Closing(t, must(perfattach.OpenMeter("task-clock,"+testenv.KnownEvent, options)))
	check(t, meter.Start())
	return meter
}

func readCgroups(meter *perfattach.Meter, flags perfattach.ReadFlags) map[string]perfattach.Cgroup {
	var snapshot perfattach.Snapshot
	must(0, meter.ReadCgroups(flags, &snapshot))
	byPath := map[string]perfattach.Cgroup{}
	for _, cgroup := range snapshot.Cgroups {
		byPath[cgroup.Path] = cgroup
	}
	return byPath
}

func wantCaused(t *testing.T, cgroup perfattach.Cgroup, want uint64) {
	t.Helper()
	if got, counted := cgroup.Counts[1].Value(); !counted || got != want {
		t.Errorf("%s: got %v, want %d", cgroup.Path, cgroup.Counts[1], want)
	}
}

func TestMeterChargesEachCgroup(t *testing.T) {
	for _, method := range []perfattach.Method{perfattach.MethodBPF, perfattach.MethodEvents} {
		t.Run(method.String(), func(t *testing.T) {
			id := strings.Repeat("5e", 32)
			root := testenv.NewCgroup(t)
			plain, container := root.Child(t, "plain"), root.Child(t, "docker-"+id+".scope")
			meter := startMeter(t, &perfattach.MeterOptions{Root: root.Folder, Method: method})
			info := must(meter.Info())
			wantEqual(t, "info", info, perfattach.MeterInfo{Events: 2, CPUs: info.CPUs, Method: method, Running: true})
			plain.Cause(t, 300)
			container.Cause(t, 45)

			found := readCgroups(meter, perfattach.ReadDelta)
			wantCaused(t, found[plain.Path], 300)
			wantCaused(t, found[container.Path], 45)
			wantCaused(t, found[root.Path], 345)
			wantEqual(t, "the container", found[container.Path].ContainerID, id)
			var status syscall.Stat_t
			check(t, syscall.Stat(plain.Folder, &status))
			wantEqual(t, "the id", found[plain.Path].ID, status.Ino)

			plain.Cause(t, 7)
			wantCaused(t, readCgroups(meter, perfattach.ReadDelta)[plain.Path], 7)
			check(t, meter.Stop())
			plain.Cause(t, 1000)
			plain.Remove(t)
			testenv.Eventually(t, "the removal shows", func() bool {
				found = readCgroups(meter, 0)
				return found[plain.Path].Removed
			})
			wantCaused(t, found[plain.Path], 307)
			wantEqual(t, "the cgroups that remain", len(readCgroups(meter, 0)), 2)
		})
	}
}

func TestMeterReportsOverflow(t *testing.T) {
	root := testenv.NewCgroup(t)
	child := root.Child(t, "child")
	meter := startMeter(t, &perfattach.MeterOptions{Root: root.Path, MaxCgroups: 1})
	child.Cause(t, 12)
	var snapshot perfattach.Snapshot
	check(t, meter.ReadCgroups(0, &snapshot))
	wantEqual(t, "overflowed", snapshot.Overflowed, 1)
	wantEqual(t, "the last is the overflow", snapshot.Cgroups[1].Overflow, true)
	wantCaused(t, snapshot.Cgroups[1], 12)
}

func TestMeterTotals(t *testing.T) {
	cgroup := testenv.NewCgroup(t)
	meter := startMeter(t, &perfattach.MeterOptions{MaxAge: 10 * time.Millisecond})
	wantEqual(t, "the event", must(meter.Events())[1].Name, testenv.KnownEvent)
	cgroup.Cause(t, 5000)
	totals, fresh, err := meter.ReadTotals(0, nil)
	check(t, err)
	wantEqual(t, "the total includes ours", totals[1].Raw >= 5000, true)
	wantEqual(t, "the explanation", must(meter.Explain(1)), nil)
	testenv.Eventually(t, "the cache is renewed", func() bool {
		rows, cached, err := meter.ReadTotals(perfattach.ReadCached|perfattach.ReadPerCPU, totals)
		check(t, err)
		wantEqual(t, "rows", len(rows), 2*must(meter.Info()).CPUs)
		return cached > fresh
	})
}

func TestMeterReadsReuseMemory(t *testing.T) {
	root := testenv.NewCgroup(t)
	meter := startMeter(t, &perfattach.MeterOptions{Cgroups: []string{root.Child(t, "a").Path, root.Child(t, "b").Folder}})
	var snapshot perfattach.Snapshot
	var totals []perfattach.Count
	wantEqual(t, "allocations", testing.AllocsPerRun(100, func() {
		must(0, meter.ReadCgroups(perfattach.ReadCached, &snapshot))
		totals, _, _ = meter.ReadTotals(perfattach.ReadCached, totals)
	}), 0)
	wantEqual(t, "cgroups", len(snapshot.Cgroups), 2)
	wantEqual(t, "totals", len(totals), 2)
	closeBeside(t, meter, func() error { return meter.ReadCgroups(0, new(perfattach.Snapshot)) })
}
