// SPDX-License-Identifier: MIT

package perfattach

import (
	"encoding/json"
	"strconv"
	"time"

	"perfattach.invalid/perfattach/internal/raw"
)

// MaxMetrics is the maximum number of metrics in a list, once topdown is expanded.
const MaxMetrics = raw.PERFATTACH_METRICS_MAX

// Metrics are named formulas over counts. They say which events to open, and turn the counts of a
// set, a thread, a cgroup or a region into values. They open no event themselves, and never change.
type Metrics struct {
	handle     handle[raw.Metrics]
	events     string
	eventCount int
	list       []Metric
}

// Metric describes one metric.
type Metric struct {
	Name        string
	Unit        string // Such as "%" or "GHz", or "".
	Description string // "" for the caller's own.
	Formula     string // Its formula on this machine, or "" if there is none.
	Unsupported string // Why there is none, or "".
}

// OpenMetrics looks up or parses names and formulas, with commas between:
// "ipc,topdown,faults-per-ms=page-faults / (task-clock / 1e6)". It fails if none has a formula on
// this machine.
func OpenMetrics(list string) (*Metrics, error) {
	var a arguments
	defer a.free()
	text := a.text("the list of metrics", list)
	if a.err != nil {
		return nil, a.err
	}
	var object *raw.Metrics
	if _, err := raw.MetricsOpen(text, &object); err != nil {
		return nil, public(err)
	}
	m := &Metrics{handle: handle[raw.Metrics]{object: object}}
	if err := m.describe(object); err != nil {
		m.Close()
		return nil, public(err)
	}
	return m, nil
}

func (m *Metrics) describe(metrics *raw.Metrics) error {
	info, err := describe(metrics, raw.MetricsGetInfo)
	if err != nil {
		return err
	}
	m.events, m.eventCount = raw.String(info.Events), int(info.EventCount)
	m.list, err = list(exactly(info.Metrics), func(first *raw.Metric, capacity, size uintptr) (int, error) {
		return raw.MetricsGetList(metrics, first, capacity, size)
	}, func(metric *raw.Metric) Metric {
		return Metric{
			Name: raw.String(metric.Name), Unit: raw.String(metric.Unit), Description: raw.String(metric.Description),
			Formula: raw.String(metric.Formula), Unsupported: raw.String(metric.Unsupported),
		}
	})
	return err
}

// Events returns the event string for a set, a meter or a measurer, best opened with BestEffort.
// The caller's own events may follow it, after a comma.
func (m *Metrics) Events() string { return m.events }

// EventCount returns the number of events in [Metrics.Events].
func (m *Metrics) EventCount() int { return m.eventCount }

// List describes every metric, in order.
func (m *Metrics) List() []Metric { return append([]Metric(nil), m.list...) }

// OpenSet opens the metrics' events as [Open] does, always with BestEffort.
func (m *Metrics) OpenSet(options *SetOptions) (*Set, error) {
	bestEffort := *orDefault(options)
	bestEffort.BestEffort = true
	return Open(m.events, &bestEffort)
}

// Compute returns every metric's value, in order.
//
// The counts are rows of what was opened with [Metrics.Events], in any order. Rows of one event are
// summed, and those of later events are ignored. elapsed is the wall-clock time that they cover.
// With 0, a metric that needs it, such as cpus-utilised, is not counted.
func (m *Metrics) Compute(counts []Count, elapsed time.Duration) ([]MetricValue, error) {
	var a arguments
	nanoseconds := a.amount("the elapsed time", int64(elapsed))
	if a.err != nil {
		return nil, a.err
	}
	return get(&m.handle, func(metrics *raw.Metrics) ([]MetricValue, error) {
		return list(exactly(uint32(len(m.list))), func(first *raw.MetricValue, capacity, size uintptr) (int, error) {
			return raw.MetricsCompute(metrics, firstOf(counts).toC(), uintptr(len(counts)), countSize,
				nanoseconds, first, capacity, size)
		}, func(v *raw.MetricValue) MetricValue {
			metric := &m.list[v.Metric]
			return MetricValue{v.Value, metric.Name, metric.Unit, State(v.State), CountFlags(v.Flags), int(v.Event)}
		})
	})
}

// Close frees the metrics. Closing again does nothing.
func (m *Metrics) Close() error { return m.handle.close(raw.MetricsClose) }

// MetricValue is one metric's value.
type MetricValue struct {
	value float64
	Name  string
	Unit  string
	State State      // The worst of its events'. Dividing by 0 makes it StateNotCounted.
	Flags CountFlags // Those of all its events.
	Event int        // An event whose count is missing or partial, for Explain; or -1.
}

// Value returns the number. If counted is false there is no value, not even 0.
func (v MetricValue) Value() (value float64, counted bool) {
	if !v.State.hasValue() {
		return 0, false
	}
	return v.value, true
}

// String returns text such as "ipc: 1.25", "ghz: 2.9 GHz (scaled)" and "ipc: unsupported".
func (v MetricValue) String() string {
	text := v.State.String()
	if value, counted := v.Value(); counted {
		if text = strconv.FormatFloat(value, 'g', 6, 64); v.Unit != "" {
			text += " " + v.Unit
		}
	}
	return v.Name + ": " + qualified(text, v.State, v.Flags)
}

// MarshalJSON encodes the fields and a Value, which is null if there is none.
func (v MetricValue) MarshalJSON() ([]byte, error) {
	type fields MetricValue
	encoded := struct {
		Value *float64
		fields
	}{fields: fields(v)}
	if value, counted := v.Value(); counted {
		encoded.Value = &value
	}
	return json.Marshal(encoded)
}

// UnmarshalJSON decodes the output of MarshalJSON.
func (v *MetricValue) UnmarshalJSON(data []byte) error {
	type fields MetricValue
	return json.Unmarshal(data, &struct {
		Value *float64
		*fields
	}{&v.value, (*fields)(v)})
}
