// SPDX-License-Identifier: MIT

package perfbench

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

const pages, operations = 1000, 5

func BenchmarkPlain(b *testing.B) {
	testenv.TouchPages(b, operations*pages)()
	Count(b)
	for i := 0; i < b.N; i++ {
		testenv.TouchPages(b, pages)()
	}
}

func BenchmarkParallel(b *testing.B) {
	Count(b, "page-faults", "cycles")
	b.RunParallel(func(next *testing.PB) {
		for next.Next() {
			testenv.TouchPages(b, pages)()
		}
	})
}

func BenchmarkSetUp(b *testing.B) {
	counters := Count(b, "page-faults")
	testenv.TouchPages(b, operations*pages)()
	counters.Reset()
	for i := 0; i < b.N; i++ {
		counters.Stop()
		testenv.TouchPages(b, pages)()
		counters.Start()
		testenv.TouchPages(b, pages)()
	}
}

func BenchmarkStopped(b *testing.B) {
	counters := Count(b, "page-faults")
	counters.Stop()
	counters.Reset()
}

func BenchmarkUnknown(b *testing.B) {
	counters := Count(b, "no-such-event")
	counters.Stop()
	counters.Start()
}

func run(t *testing.T, benchmarks string) string {
	testenv.NeedCounting(t)
	command := exec.Command(os.Args[0], "-test.run=^$", "-test.bench="+benchmarks,
		fmt.Sprintf("-test.benchtime=%dx", operations), "-test.cpu=2")
	command.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return testenv.Output(t, command)
}

// The runtime and the race detector take a few faults of their own.
func wantFaults(t *testing.T, output, benchmark string) {
	t.Helper()
	testenv.Match(t, output, `^Benchmark`+benchmark+`-2\s.*\s1[0-2]\d\d page-faults(:u)?/op`)
}

func TestFaultsPerOperation(t *testing.T) {
	output := run(t, "Plain|Parallel|SetUp")
	for _, benchmark := range []string{"Plain", "Parallel", "SetUp"} {
		wantFaults(t, output, benchmark)
	}
	testenv.Match(t, output, `^BenchmarkPlain.*\s[1-9]\d* task-clock(:u)?-ns/op`, `\s[1-9]\d* cycles(:u)?/op|cycles is left out: `)
	if strings.Contains(output, " 0 cycles") {
		t.Errorf("an event that did not count is 0:\n%s", output)
	}
}

func TestWhatDidNotCountIsLeftOutAndLoggedOnce(t *testing.T) {
	output := run(t, "Stopped|Unknown")
	testenv.Match(t, output, `^BenchmarkUnknown-2\s+5\s`, `no counters: .*no-such-event`, `page-faults is left out: `)
	if strings.Count(output, "no counters") != 1 || strings.Contains(output, "page-faults/op") {
		t.Error(output)
	}
}

func TestUnits(t *testing.T) {
	for want, event := range map[string]perfattach.Event{
		"cycles:u/op":                {Name: "cycles", Flags: perfattach.CountUserOnly},
		"cycles:up/op":               {Name: "cycles:up", Flags: perfattach.CountUserOnly},
		"cpu_event=0x3c/op":          {Name: "cpu/event=0x3c/"},
		"the_whole_socket-Joules/op": {Name: "the whole\tsocket", Unit: "Joules"},
	} {
		if got := unitOf(event); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
