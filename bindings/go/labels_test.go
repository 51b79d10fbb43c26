// SPDX-License-Identifier: MIT

package perfattach_test

import (
	"context"
	"runtime/pprof"
	"strings"
	"testing"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

// faultsByEndpoint samples every page fault of work, which may touch 20 new pages twice.
func faultsByEndpoint(t *testing.T, options perfattach.ProfilerOptions, work func(first, second func())) (map[string]uint64, *perfattach.Profile) {
	options.Scope, options.Event, options.SamplePeriod, options.StackBytes = perfattach.ProfileProcess, "page-faults", 1, 512
	first, second := testenv.TouchPages(t, 20), testenv.TouchPages(t, 20)
	profiler := testenv.Closing(t, must(perfattach.OpenProfiler(&options)))
	check(t, profiler.Start())
	work(first, second)
	profile := testenv.Closing(t, must(profiler.Take(context.Background())))
	counts := map[string]uint64{}
	for _, stack := range must(profile.Stacks()) {
		for _, frame := range stack.Frames {
			if strings.Contains(frame.Function, "TouchPages") {
				counts[stack.Labels["endpoint"]] += stack.Count
				break
			}
		}
	}
	return counts, profile
}

// Go's own signals can add a fault or two.
func wantAbout20(t *testing.T, counts map[string]uint64, endpoints ...string) {
	t.Helper()
	for _, endpoint := range endpoints {
		if count := counts[endpoint]; count < 20 || count >= 40 || len(counts) != len(endpoints) {
			t.Errorf("the samples by endpoint are %v", counts)
		}
	}
}

func TestPprofsLabelsAreOnTheSamples(t *testing.T) {
	testenv.NeedRoot(t)
	work := func(first, second func()) {
		pprof.Do(context.Background(), pprof.Labels("endpoint", "/cart"), func(context.Context) { first() })
		second()
	}
	counts, _ := faultsByEndpoint(t, perfattach.ProfilerOptions{Source: perfattach.SourceBPF}, work)
	wantAbout20(t, counts, "/cart", "")
	counts, _ = faultsByEndpoint(t, perfattach.ProfilerOptions{NoLabels: true}, work)
	wantEqual(t, "the samples with a label", counts["/cart"], 0)
}

func TestAThreadsLabelsNestAndNeedNoBPF(t *testing.T) {
	testenv.NeedCounting(t)
	outer := testenv.Closing(t, must(perfattach.OpenLabels(map[string]string{"endpoint": "outer"})))
	inner := must(perfattach.OpenLabels(map[string]string{"endpoint": "inner"}))
	counts, profile := faultsByEndpoint(t, perfattach.ProfilerOptions{Source: perfattach.SourceRing, Timeline: true}, func(first, second func()) {
		check(t, outer.Do(func() {
			check(t, inner.Do(first))
			second()
		}))
	})
	wantAbout20(t, counts, "outer", "inner")

	stacks, info, order := must(profile.Stacks()), must(profile.Info()), ""
	for _, sample := range must(profile.Timeline()) {
		if name := stacks[sample.Stack].Labels["endpoint"]; !strings.HasSuffix(order, name) {
			order += " " + name
		}
		wantEqual(t, "within the profile", !sample.Time.Before(info.Start) && sample.Time.Before(info.End), true)
	}
	testenv.Match(t, order, `^( outer)? inner outer$`)

	check(t, inner.Close())
	hasRun := false
	wantError(t, inner.Do(func() { hasRun = true }), perfattach.ErrClosed)
	wantEqual(t, "the work has run", hasRun, true)
	wantError(t, errorOf(perfattach.OpenLabels(map[string]string{"": "value"})), perfattach.ReasonInvalidArgument)
	wantError(t, errorOf(perfattach.OpenLabels(map[string]string{"key": "a\x00"})), perfattach.ReasonInvalidArgument)
	testenv.Closing(t, must(perfattach.OpenLabels(nil)))
}
