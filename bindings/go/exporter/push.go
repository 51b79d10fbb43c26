// SPDX-License-Identifier: MIT

package main

import (
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/push"
)

// startPushing returns a Pusher that does nothing unless -push names a protocol.
func startPushing(registry *prometheus.Registry) (*push.Pusher, error) {
	protocol, isKnown := map[string]push.Protocol{"otlp": push.OTLP, "pyroscope": push.Pyroscope}[*pushTo]
	switch {
	case *pushTo == "none" && *pushURL != "":
		return nil, errors.New("-push-url needs -push otlp or -push pyroscope")
	case *pushTo == "none":
		return &push.Pusher{}, nil
	case !isKnown:
		return nil, fmt.Errorf("-push is %q; choose otlp, pyroscope or none", *pushTo)
	}
	pusher, err := push.Start(&push.Options{
		Profiler: &perfattach.ProfilerOptions{Scope: perfattach.ProfileCgroup, Cgroup: *root, NoThreads: true, SampleHz: *profileHz},
		Protocol: protocol, URL: *pushURL, Interval: *pushEvery,
	})
	if err != nil {
		return nil, err
	}
	count := func(name, help, fate string, of func(push.Stats) uint64) {
		options := prometheus.CounterOpts{Name: name, Help: help, ConstLabels: prometheus.Labels{"fate": fate}}
		registry.MustRegister(prometheus.NewCounterFunc(options, func() float64 { return float64(of(pusher.Stats())) }))
	}
	const profiles, ofProfiles = "perfattach_push_profiles_total", "The profiles that were taken to be sent."
	const samples, ofSamples = "perfattach_push_missing_samples_total", "The samples that were never sent."
	count(profiles, ofProfiles, "sent", func(s push.Stats) uint64 { return s.Sent })
	count(profiles, ofProfiles, "rejected", func(s push.Stats) uint64 { return s.Rejected })
	count(profiles, ofProfiles, "dropped", func(s push.Stats) uint64 { return s.Dropped })
	count(samples, ofSamples, "dropped", func(s push.Stats) uint64 { return s.DroppedSamples })
	count(samples, ofSamples, "lost", func(s push.Stats) uint64 { return s.LostSamples })
	return pusher, nil
}
