// SPDX-License-Identifier: MIT

package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

func TestAMetricCoversTheTimeSinceThePreviousScrape(t *testing.T) {
	root := testenv.NewCgroup(t)
	job := root.Child(t, "job")
	list := fmt.Sprintf(`-metrics=half="%s" / 2,never=half / 0,cpus-utilised,ipc`, testenv.KnownEvent)
	address := startExporter(t, root, list)
	value := func(metric string) string {
		return regexp.QuoteMeta(fmt.Sprintf(`perfattach_cgroup_metric{cgroup=%q,container_id="",metric=%q,`, job.Path, metric)) + `unit=".*"} `
	}
	job.Cause(t, 101)
	testenv.Match(t, get(address, "/metrics"), value("half")+`50\.5$`, value("cpus-utilised")+`[\d.]*[1-9]`, series(job.Path)+"101$")
	job.Cause(t, 8)
	scrape := get(address, "/metrics")
	testenv.Match(t, scrape, value("half")+"4$", series(job.Path)+"109$")
	if strings.Contains(scrape, `metric="never"`) || regexp.MustCompile("(?m)"+value("ipc")+"(0|NaN)$").MatchString(scrape) {
		t.Errorf("a metric with no value has a series:\n%s", scrape)
	}
}

func TestAWindowSpansReadsUpToItsLimit(t *testing.T) {
	w := testenv.Must(openWindow("rate=page-faults / duration_time"))
	defer w.metrics.Close()
	now := time.Now()
	w.start = now
	read := func(after time.Duration, faults int, state perfattach.State) {
		now = now.Add(after)
		w.add([]perfattach.Cgroup{delta(t, "/job", faults, state, 0)}, now)
	}
	want := func(text string) {
		t.Helper()
		if got := fmt.Sprint(testenv.Must(w.take())[cgroupLabels{path: "/job"}]); got != text {
			t.Errorf("got %s, want %s", got, text)
		}
	}
	read(time.Second, 10, perfattach.StateExact)
	read(2*time.Second, 0, perfattach.StateNotCounted)
	read(time.Second, 30, perfattach.StateExact)
	want("[rate: 10]")
	read(time.Second, 0, perfattach.StateNotCounted)
	want("[]")
	read(longestWindow, 1e6, perfattach.StateExact)
	read(2*time.Second, 6, perfattach.StateExact)
	want("[rate: 3]")
}
