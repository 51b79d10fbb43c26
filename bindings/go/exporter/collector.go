// SPDX-License-Identifier: MIT

package main

import (
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"perfattach.invalid/perfattach"
)

var (
	eventsMetric = prometheus.NewDesc("perfattach_cgroup_events_total",
		"Events in a cgroup and those below it, in the unit of perfattach_event_supported.",
		[]string{"cgroup", "container_id", "event"}, nil)
	caveatMetric = prometheus.NewDesc("perfattach_cgroup_events_caveat",
		"Present if some of a total is estimated or missing.",
		[]string{"cgroup", "container_id", "event", "caveat"}, nil)
	supportedMetric = prometheus.NewDesc("perfattach_event_supported",
		"Whether this machine can count the event.", []string{"event", "unit", "reason"}, nil)
	overflowedMetric = prometheus.NewDesc("perfattach_cgroups_overflowed",
		"Cgroups that have no place in the table, and are counted together as overflow.", nil, nil)
	infoMetric = prometheus.NewDesc("perfattach_meter_info",
		"How cgroups are told apart, and the library's version.", []string{"method", "version"}, nil)
)

type collector struct {
	meter  *perfattach.Meter
	events []perfattach.Event
	fixed  []prometheus.Metric
	linger time.Duration

	lock     sync.Mutex
	snapshot perfattach.Snapshot
	cgroups  totalsByPath
	window   *window
}

func newCollector(meter *perfattach.Meter, window *window, linger time.Duration) (*collector, error) {
	version, err := perfattach.Version()
	if err != nil {
		return nil, err
	}
	info, err := meter.Info()
	if err != nil {
		return nil, err
	}
	if info.Fallback != nil {
		log.Print(info.Fallback)
	}
	c := &collector{meter: meter, linger: linger, cgroups: totalsByPath{}, window: window}
	window.start = time.Now()
	c.fixed = append(c.fixed, gauge(infoMetric, 1, info.Method.String(), version))
	return c, c.describeEvents()
}

func (c *collector) describeEvents() (err error) {
	if c.events, err = c.meter.Events(); err != nil {
		return err
	}
	seen := map[string]bool{}
	for index, event := range c.events {
		if index >= c.window.eventCount() {
			if seen[event.Name] {
				return fmt.Errorf("-events has %s twice, and its series would clash", event.Name)
			}
			seen[event.Name] = true
			c.fixed = append(c.fixed, supportOf(event))
		}
		if event.Reason == perfattach.ReasonNone {
			continue
		}
		explanation, err := c.meter.Explain(index)
		if err != nil {
			return err
		}
		if explanation != nil {
			log.Print(explanation)
		}
	}
	return nil
}

func supportOf(event perfattach.Event) prometheus.Metric {
	if event.Reason == perfattach.ReasonNone {
		return gauge(supportedMetric, 1, event.Name, event.Unit, "")
	}
	return gauge(supportedMetric, 0, event.Name, event.Unit, event.Reason.String())
}

func gauge(metric *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, labels...)
}

func (c *collector) read() error {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.readLocked()
}

func (c *collector) readLocked() error {
	if err := c.meter.ReadCgroups(perfattach.ReadDelta, &c.snapshot); err != nil {
		return err
	}
	now := time.Now()
	c.cgroups.add(c.snapshot.Cgroups, now)
	c.window.add(c.snapshot.Cgroups, now)
	c.cgroups.forgetBefore(now.Add(-c.linger))
	return nil
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, metric := range []*prometheus.Desc{
		eventsMetric, caveatMetric, valueMetric, valueCaveatMetric, supportedMetric, overflowedMetric, infoMetric,
	} {
		out <- metric
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if err := c.readLocked(); err != nil {
		out <- prometheus.NewInvalidMetric(eventsMetric, err) // The scrape fails, and serves nothing stale.
		return
	}
	c.window.collect(out)
	for _, metric := range c.fixed {
		out <- metric
	}
	out <- gauge(overflowedMetric, float64(c.snapshot.Overflowed))
	for path, entry := range c.cgroups {
		for index := c.window.eventCount(); index < len(c.events); index++ {
			event, total := c.events[index], entry.totals[index]
			if total.counted {
				out <- prometheus.MustNewConstMetric(eventsMetric, prometheus.CounterValue,
					float64(total.value)*event.Scale, path, entry.containerID, event.Name)
			}
			for _, caveat := range total.caveats() {
				out <- gauge(caveatMetric, 1, path, entry.containerID, event.Name, caveat)
			}
		}
	}
}
