// SPDX-License-Identifier: MIT

package main

import (
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"perfattach.invalid/perfattach"
)

var (
	valueMetric = prometheus.NewDesc("perfattach_cgroup_metric",
		"A metric of a cgroup and those below it, over the time since the previous scrape.",
		[]string{"cgroup", "container_id", "metric", "unit"}, nil)
	valueCaveatMetric = prometheus.NewDesc("perfattach_cgroup_metric_caveat",
		"Present if some of a metric's input is estimated or missing.",
		[]string{"cgroup", "container_id", "metric", "caveat"}, nil)
)

// longestWindow bounds the memory that is kept while nobody scrapes.
const longestWindow = 2 * time.Minute

// window holds the deltas since the previous scrape, from which the metrics of -metrics are
// computed. Their events come first in the meter.
type window struct {
	metrics *perfattach.Metrics // nil if there are none.
	start   time.Time
	reads   []windowRead
}

type windowRead struct {
	end     time.Time
	cgroups map[cgroupLabels][]perfattach.Count
}

type cgroupLabels struct{ path, containerID string }

// openWindow treats metrics that the machine lacks as the meter treats such events, so that one
// command line suits a mixed fleet.
func openWindow(list string) (*window, error) {
	if list == "" {
		return &window{}, nil
	}
	metrics, err := perfattach.OpenMetrics(list)
	if errors.Is(err, perfattach.ReasonUnsupported) || errors.Is(err, perfattach.ReasonNoPMU) {
		log.Print(err)
		return &window{}, nil
	} else if err != nil {
		return nil, fmt.Errorf("-metrics: %w", err)
	}
	for _, metric := range metrics.List() {
		if metric.Unsupported != "" {
			log.Printf("%s is left out: %s", metric.Name, metric.Unsupported)
		}
	}
	return &window{metrics: metrics}, nil
}

func (w *window) eventCount() int {
	if w.metrics == nil {
		return 0
	}
	return w.metrics.EventCount()
}

// eventsBefore returns the meter's event string.
func (w *window) eventsBefore(others string) string {
	switch {
	case w.eventCount() == 0:
		return others
	case others == "":
		return w.metrics.Events()
	}
	return w.metrics.Events() + "," + others
}

func (w *window) add(deltas []perfattach.Cgroup, now time.Time) {
	if w.metrics == nil {
		return
	}
	read := windowRead{now, map[cgroupLabels][]perfattach.Count{}}
	for _, cgroup := range deltas {
		key := cgroupLabels{labelOf(cgroup), cgroup.ContainerID}
		for _, count := range cgroup.Counts[:w.eventCount()] {
			// A cgroup that slept through this read may have run in another.
			if count.State != perfattach.StateNotCounted || count.EnabledNS > 0 {
				read.cgroups[key] = append(read.cgroups[key], count)
			}
		}
	}
	for len(w.reads) > 0 && now.Sub(w.start) > longestWindow {
		w.start, w.reads[0] = w.reads[0].end, windowRead{}
		w.reads = w.reads[1:]
	}
	w.reads = append(w.reads, read)
}

// take returns each cgroup's values, and begins the next window.
func (w *window) take() (map[cgroupLabels][]perfattach.MetricValue, error) {
	start, counts := w.start, map[cgroupLabels][]perfattach.Count{}
	for _, read := range w.reads {
		for key, rows := range read.cgroups {
			counts[key] = append(counts[key], rows...)
		}
		w.start = read.end
	}
	w.reads = nil
	values := map[cgroupLabels][]perfattach.MetricValue{}
	for key, rows := range counts {
		var err error
		if values[key], err = w.metrics.Compute(rows, w.start.Sub(start)); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (w *window) collect(out chan<- prometheus.Metric) {
	cgroups, err := w.take()
	if err != nil {
		out <- prometheus.NewInvalidMetric(valueMetric, err)
	}
	for key, values := range cgroups {
		for _, value := range values {
			number, counted := value.Value()
			if !counted {
				continue
			}
			out <- gauge(valueMetric, number, key.path, key.containerID, value.Name, value.Unit)
			for _, caveat := range caveatsOf(value.State == perfattach.StateScaled, value.Flags) {
				out <- gauge(valueCaveatMetric, 1, key.path, key.containerID, value.Name, caveat)
			}
		}
	}
}
