// SPDX-License-Identifier: MIT

package perfattach_test

import (
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

func TestEachThreadHasItsOwnRows(t *testing.T) {
	without := openOnThread(t, "page-faults", perfattach.SetOptions{})
	wantError(t, errorOf(without.ReadPerThread()), perfattach.ReasonInvalidArgument)

	work, tids := make(chan func()), make(chan int)
	defer close(work)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		for function := range work {
			function()
			tids <- syscall.Gettid()
		}
	}()
	work <- func() {}
	worker := <-tids
	set := testenv.Closing(t, must(perfattach.Open("task-clock,page-faults",
		&perfattach.SetOptions{Scope: perfattach.ScopeProcess, PerThread: true})))
	check(t, set.Start())
	byTID := func(threads []perfattach.Thread) map[int]perfattach.Thread {
		found := map[int]perfattach.Thread{}
		for _, thread := range threads {
			found[thread.TID] = thread
		}
		return found
	}
	for round := uint64(1); round <= 2; round++ {
		work <- testenv.TouchPages(t, 2*pages)
		<-tids
		testenv.TouchPages(t, pages)()
		delta := byTID(must(set.DeltaPerThread()))
		wantFaults(t, delta[worker].Counts[1], 2*pages)
		wantFaults(t, delta[syscall.Gettid()].Counts[1], pages)
		wantFaults(t, byTID(must(set.ReadPerThread()))[worker].Counts[1], round*2*pages)
	}
	own := byTID(must(set.ReadPerThread()))[syscall.Gettid()]
	wantEqual(t, "the process", own.PID, os.Getpid())
	wantEqual(t, "the name", own.Name, strings.TrimSpace(string(must(os.ReadFile("/proc/thread-self/comm")))))
	wantEqual(t, "several threads", must(set.Info()).Threads >= 2, true)
}
