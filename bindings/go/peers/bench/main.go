// SPDX-License-Identifier: MIT

// Bench times a read of a group of four events: bare, through the binding, and through
// hodgesds/perf-utils. Then it times a Measurer's region against two bare reads. The contenders run
// alternately, and ratios are medians over the rounds.
package main

import (
	"flag"
	"fmt"
	"log"
	"runtime"
	"sort"
	"syscall"
	"testing"
	"time"

	perf "github.com/hodgesds/perf-utils"
	"golang.org/x/sys/unix"

	"perfattach.invalid/perfattach"
)

const readsPerTurn = 2000

var rounds = flag.Int("rounds", 1000, "how many turns each contender takes")

// The same events in two forms: a string for the binding, and configs for the others.
const events = "{task-clock,page-faults,minor-faults,major-faults}"

var configs = []uint64{
	unix.PERF_COUNT_SW_TASK_CLOCK, unix.PERF_COUNT_SW_PAGE_FAULTS,
	unix.PERF_COUNT_SW_PAGE_FAULTS_MIN, unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ,
}

type contender struct {
	name  string
	read  func(times int)
	turns []float64 // Nanoseconds per read.
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if *rounds < 1 {
		log.Fatal("-rounds must be positive")
	}
	runtime.LockOSThread()
	compareReads()
	fmt.Println()
	compareRegions()
}

func compare(what string, all ...*contender) {
	for round := 0; round < *rounds; round++ {
		for i := range all {
			all[(round+i)%len(all)].takeTurn()
		}
	}
	fmt.Printf("%s of a group of four, with %s\n%-22s %8s %8s %12s\n", what, runtime.Version(), "", "ns", "x bare", "allocations")
	for _, c := range all {
		fmt.Printf("%-22s %8.0f %8.3f %12.0f\n", c.name, median(c.turns), c.ratioTo(all[0]), c.allocations())
	}
}

func compareRegions() {
	read := openBare()
	bare := &contender{name: "two syscall.Read", read: func(times int) { read(2 * times) }}
	ours := &contender{name: "Measurer.Measure", read: openMeasurer()}
	compare("A region", bare, ours)
	report("no allocation per region", ours.allocations() == 0)
	report("within 1.20x two bare reads", ours.ratioTo(bare) <= 1.20)
}

func compareReads() {
	bare := &contender{name: "syscall.Read", read: openBare()}
	ours := &contender{name: "perfattach", read: openOurs()}
	peer := &contender{name: "hodgesds/perf-utils", read: openPeer()}
	compare("A read", bare, ours, peer)
	report("no allocation per read", ours.allocations() == 0)
	report("within 1.08x a bare read", ours.ratioTo(bare) <= 1.08)
	report(fmt.Sprintf("ahead of perf-utils (%.3fx its time)", ours.ratioTo(peer)), ours.ratioTo(peer) < 1)
}

func report(target string, met bool) {
	fmt.Printf("%-6s %s\n", map[bool]string{true: "met", false: "MISSED"}[met], target)
}

func (c *contender) takeTurn() {
	start := time.Now()
	c.read(readsPerTurn)
	c.turns = append(c.turns, float64(time.Since(start))/readsPerTurn)
}

func (c *contender) allocations() float64 { return testing.AllocsPerRun(1000, func() { c.read(1) }) }

func (c *contender) ratioTo(other *contender) float64 {
	var ratios []float64
	for round, turn := range c.turns {
		ratios = append(ratios, turn/other.turns[round])
	}
	return median(ratios)
}

func median(values []float64) float64 {
	sorted := append([]float64{}, values...)
	sort.Float64s(sorted)
	return sorted[len(sorted)/2]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func attrs() (group []unix.PerfEventAttr) {
	for _, config := range configs {
		group = append(group, unix.PerfEventAttr{
			Type: unix.PERF_TYPE_SOFTWARE, Size: unix.PERF_ATTR_SIZE_VER0, Config: config,
			Read_format: unix.PERF_FORMAT_GROUP | unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_TOTAL_TIME_RUNNING,
		})
	}
	return group
}

func openBare() func(int) {
	leader := -1
	for _, attr := range attrs() {
		if leader < 0 {
			attr.Bits = unix.PerfBitDisabled
		}
		fd, err := unix.PerfEventOpen(&attr, 0, -1, leader, unix.PERF_FLAG_FD_CLOEXEC)
		check(err)
		if leader < 0 {
			leader = fd
		}
	}
	check(unix.IoctlSetInt(leader, unix.PERF_EVENT_IOC_ENABLE, 0))
	buffer := make([]byte, 8*(3+len(configs)))
	return func(times int) {
		for i := 0; i < times; i++ {
			_, err := syscall.Read(leader, buffer)
			check(err)
		}
	}
}

func openOurs() func(int) {
	set, err := perfattach.Open(events, &perfattach.SetOptions{Scope: perfattach.ScopeThread})
	check(err)
	check(set.Start())
	var counts []perfattach.Count
	return func(times int) {
		for i := 0; i < times; i++ {
			counts, err = set.Read(0, counts)
			check(err)
		}
	}
}

func openMeasurer() func(int) {
	measurer, err := perfattach.OpenMeasurer(events, nil)
	check(err)
	var counts []perfattach.Count
	return func(times int) {
		for i := 0; i < times; i++ {
			counts, err = measurer.Measure(counts, func() {})
			check(err)
		}
	}
}

func openPeer() func(int) {
	profiler, err := perf.NewGroupProfiler(0, -1, unix.PERF_FLAG_FD_CLOEXEC, attrs()...)
	check(err)
	check(profiler.Start())
	var value perf.GroupProfileValue
	return func(times int) {
		for i := 0; i < times; i++ {
			check(profiler.Profile(&value))
		}
	}
}
