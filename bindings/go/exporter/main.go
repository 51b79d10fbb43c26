// SPDX-License-Identifier: MIT

// Exporter serves per-cgroup counters to Prometheus, and CPU profiles to anything that reads pprof.
// It can also send profiles all the time, to an OpenTelemetry collector or to Pyroscope.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/perfhttp"
)

// A removed cgroup holds its slot in the meter's table until it is read, so read even with no
// scrapes.
const readInterval = 5 * time.Second

var (
	listen     = flag.String("listen", "127.0.0.1:9464", "the `address` to serve on")
	root       = flag.String("root", "/", "count this `cgroup` and all below it")
	events     = flag.String("events", "{task-clock,context-switches,page-faults},{cycles,instructions}", "the `events`, as for perf stat -e")
	metrics    = flag.String("metrics", "", "the `metrics` to serve, as for perfattach stat -M")
	maxCgroups = flag.Int("max-cgroups", 2048, "the most cgroups to count apart")
	linger     = flag.Duration("linger", 2*time.Minute, "for how long to serve a removed cgroup's last counts")
	profile    = flag.String("profile", "self", "`whose` stacks to serve: self, root (the cgroup of -root) or none")
	profileHz  = flag.Uint64("profile-hz", 49, "a profile's samples per second and CPU")
	pushTo     = flag.String("push", "none", "send profiles of -root all the time, by this `protocol`: otlp, pyroscope or none")
	pushURL    = flag.String("push-url", "", "the `server` to send to; for otlp, by default OTEL_EXPORTER_OTLP_ENDPOINT")
	pushEvery  = flag.Duration("push-interval", 10*time.Second, "the time between sent profiles")
	library    = flag.String("library", "", "the `path` of libperfattach.so.0, if the loader does not find it")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if flag.NArg() > 0 {
		return fmt.Errorf("%q is no flag; see -help", flag.Arg(0))
	}
	if *linger <= readInterval {
		return fmt.Errorf("-linger must be longer than %v", readInterval)
	}
	mux, registry := http.NewServeMux(), prometheus.NewRegistry()
	if err := addProfiles(mux); err != nil {
		return err
	}
	if err := perfattach.Load(*library); err != nil {
		return err
	}
	window, err := openWindow(*metrics)
	if err != nil {
		return err
	}
	meter, err := perfattach.OpenMeter(window.eventsBefore(*events), &perfattach.MeterOptions{Root: *root, MaxCgroups: *maxCgroups, BestEffort: true})
	if err != nil {
		return err
	}
	defer meter.Close()
	if err := addMetrics(mux, registry, meter, window); err != nil {
		return err
	}

	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	pusher, err := startPushing(registry)
	if err != nil {
		return err
	}
	log.Printf("serving on http://%s/metrics", listener.Addr())
	server := http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	stop() // A second signal ends it at once.
	if err := pusher.Shutdown(context.Background()); err != nil {
		log.Print(err)
	}
	return err
}

func addProfiles(mux *http.ServeMux) error {
	options := perfattach.ProfilerOptions{SampleHz: *profileHz}
	switch *profile {
	case "none":
		return nil
	case "self":
		options.Scope = perfattach.ProfileProcess
	case "root":
		options.Scope, options.Cgroup, options.NoThreads = perfattach.ProfileCgroup, *root, true
	default:
		return fmt.Errorf("-profile is %q; choose self, root or none", *profile)
	}
	// Not the whole directory, or a scraper that asks for the heap would get CPU time.
	handler := &perfhttp.Handler{Options: &options}
	for _, page := range []string{"profile", "symbol", "symbolz"} {
		mux.Handle("/debug/pprof/"+page, handler)
	}
	return nil
}

func addMetrics(mux *http.ServeMux, registry *prometheus.Registry, meter *perfattach.Meter, window *window) error {
	collector, err := newCollector(meter, window, *linger)
	if err != nil {
		return err
	}
	registry.MustRegister(collector)
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorLog: log.Default()}))
	go func() {
		for range time.NewTicker(readInterval).C {
			if err := collector.read(); err != nil {
				log.Print(err)
			}
		}
	}()
	return meter.Start()
}
