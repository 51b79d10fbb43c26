// SPDX-License-Identifier: MIT

package perfattach_test

import (
	"runtime"
	"sync"
	"syscall"
	"testing"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

func openMeasurer(t *testing.T) *perfattach.Measurer {
	testenv.NeedCounting(t)
	return testenv.Closing(t, must(perfattach.OpenMeasurer("{page-faults,task-clock}", nil)))
}

func TestEachGoroutineGetsItsOwnRegions(t *testing.T) {
	measurer := openMeasurer(t)
	wantEqual(t, "an event", must(measurer.Events())[1].Name, "task-clock")
	var running sync.WaitGroup
	for i := 0; i < 4; i++ {
		running.Add(1)
		go func() {
			defer running.Done()
			var outer, inner []perfattach.Count
			for round := 0; round < 2; round++ {
				first, second := testenv.TouchPages(t, pages), testenv.TouchPages(t, pages)
				outer = must(measurer.Measure(outer, func() {
					first()
					runtime.Gosched()
					inner = must(measurer.Measure(inner, second))
				}))
				wantFaults(t, inner[0], pages)
				wantFaults(t, outer[0], 2*pages)
			}
		}()
	}
	running.Wait()
}

func TestARegionAllocatesNothing(t *testing.T) {
	measurer := openMeasurer(t)
	var counts []perfattach.Count
	calls := 0
	wantEqual(t, "allocations", testing.AllocsPerRun(100, func() { counts, _ = measurer.Measure(counts, func() { calls++ }) }), 0)
	wantEqual(t, "rows", len(counts), 2)
}

func TestAPanicInARegionUnlocksTheThread(t *testing.T) {
	measurer := openMeasurer(t)
	counts, threads := make([]perfattach.Count, 2), make(chan int)
	go func() {
		defer func() {
			wantEqual(t, "the panic", recover().(string), "out")
			threads <- 0
		}()
		measurer.Measure(counts, func() {
			threads <- syscall.Gettid()
			panic("out")
		})
	}()
	thread := <-threads
	<-threads
	wantFaults(t, must(measurer.Measure(counts, testenv.TouchPages(t, pages)))[0], pages)
	// A goroutine that ends while it is locked takes its thread with it.
	check(t, syscall.Tgkill(syscall.Getpid(), thread, 0))
}

func TestARegionRunsEvenIfItCannotBeCounted(t *testing.T) {
	measurer := openMeasurer(t)
	wantError(t, errorOf(measurer.Explain(2)), perfattach.ReasonInvalidArgument)
	wantError(t, errorOf(measurer.Measure(nil, nil)), perfattach.ReasonInvalidArgument)
	absent, err := perfattach.OpenMeasurer("no-such-event", nil)
	wantError(t, err, perfattach.ReasonUnknownEvent)
	for _, each := range []*perfattach.Measurer{measurer, measurer, absent, {}} {
		calls := 0
		counts, err := each.Measure(nil, func() {
			calls++
			check(t, measurer.Close())
		})
		wantError(t, err, perfattach.ErrClosed)
		wantEqual(t, "calls and rows", [2]int{calls, len(counts)}, [2]int{1, 0})
	}
}
