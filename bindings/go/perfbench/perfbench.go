// SPDX-License-Identifier: MIT

// Package perfbench makes a benchmark report counters per operation, in units that benchstat reads.
//
//	func BenchmarkSort(b *testing.B) {
//		input := makeInput()
//		perfbench.Count(b)
//		for i := 0; i < b.N; i++ { ... }
//	}
//
// It counts the whole process, so b.RunParallel and the garbage collector are included.
package perfbench

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"perfattach.invalid/perfattach"
)

// DefaultEvents are the events of a [Count] that names none.
const DefaultEvents = "{cycles,instructions},branch-misses,cache-misses,task-clock,page-faults"

// Counters count one run of a benchmark's function. Their methods take the place of the benchmark's
// StopTimer, StartTimer and ResetTimer, which do not reach the counters.
type Counters struct {
	b     *testing.B
	set   *perfattach.Set // nil after a failure.
	named bool            // The caller chose the events, and so is told of each that is missing.
}

// Count resets the benchmark's timer, counts from now until the benchmark's function returns, and
// reports each event per operation. So call it just before the loop, whether that uses b.N or b.Loop.
//
// Events are written as for [perfattach.Open]. One that did not count is left out. If none can be
// counted the benchmark still runs, and the reason is logged once in the process.
func Count(b *testing.B, events ...string) *Counters {
	b.Helper()
	c := &Counters{b: b, named: len(events) > 0}
	list := DefaultEvents
	if c.named {
		list = strings.Join(events, ",")
	}
	var err error
	c.set, err = perfattach.Open(list, &perfattach.SetOptions{Scope: perfattach.ScopeProcess, BestEffort: true})
	c.check(err)
	b.Cleanup(c.finish)
	c.apply((*perfattach.Set).Start)
	b.ResetTimer()
	return c
}

// Stop stops the benchmark's timer and the counters.
func (c *Counters) Stop() {
	c.b.StopTimer()
	c.apply((*perfattach.Set).Stop)
}

// Start starts the counters and the benchmark's timer again.
func (c *Counters) Start() {
	c.apply((*perfattach.Set).Start)
	c.b.StartTimer()
}

// Reset zeroes the counters and the benchmark's timer.
func (c *Counters) Reset() {
	c.apply((*perfattach.Set).Reset)
	c.b.ResetTimer()
}

func (c *Counters) apply(call func(*perfattach.Set) error) {
	if c.set != nil {
		c.check(call(c.set))
	}
}

// check gives up counting after a failure, as the counts would not match the timer.
func (c *Counters) check(err error) {
	c.b.Helper()
	if err != nil {
		c.close()
		c.logOnce(fmt.Sprint("no counters: ", err))
	}
}

func (c *Counters) close() {
	if c.set != nil {
		c.set.Close()
		c.set = nil
	}
}

var logged sync.Map

func (c *Counters) logOnce(message string) {
	c.b.Helper()
	if _, seen := logged.LoadOrStore(message, true); !seen {
		c.b.Log(message)
	}
}

func (c *Counters) finish() {
	c.apply((*perfattach.Set).Stop)
	if c.b.N > 0 {
		c.apply(c.report)
	}
	c.close()
}

func (c *Counters) report(set *perfattach.Set) error {
	counts, err := set.Read(perfattach.AllGroups, nil)
	if err != nil {
		return err
	}
	events, err := set.Events()
	if err != nil {
		return err
	}
	for index, event := range events {
		count := counts[index]
		// A partial count would look like an improvement.
		if value, counted := count.Value(); counted && count.Flags&perfattach.CountPartial == 0 {
			c.b.ReportMetric(float64(value)*event.Scale/float64(c.b.N), unitOf(event))
		} else if c.named || count.State != perfattach.StateUnsupported {
			explanation, err := set.Explain(index)
			if err != nil {
				return err
			}
			if explanation != nil {
				c.logOnce(fmt.Sprintf("%s is left out: %v", event.Name, explanation))
			}
		}
	}
	return nil
}

// A space would end the unit, and benchstat takes a slash to begin its denominator.
var notInUnit = regexp.MustCompile(`[\s\pZ\x{85}\v/]+`)

// unitOf is such as "cycles/op" and "task-clock-ns/op". As in perf, a count that lacks kernel mode
// has ":u", so that it is never compared with a whole one.
func unitOf(event perfattach.Event) string {
	unit := event.Name
	if event.Flags&perfattach.CountUserOnly != 0 && !strings.ContainsAny(unit, ":/") {
		unit += ":u"
	}
	if event.Unit != "" {
		unit += "-" + event.Unit
	}
	return strings.Trim(notInUnit.ReplaceAllString(unit, "_"), "_") + "/op"
}
