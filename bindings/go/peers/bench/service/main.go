// SPDX-License-Identifier: MIT

// Service measures what continuous profiling costs a busy HTTP service, beside Go's own CPU profiler.
//
// The service and its clients share this process and all its CPUs, and every request has labels. A
// round gives each way of profiling one turn. Its argument is the number of rounds.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"sort"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/push"
)

const turn = 50 * time.Millisecond

var served atomic.Int64

func must[T any](result T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return result
}

func check(err error) { must(0, err) }

func handle(w http.ResponseWriter, r *http.Request) {
	id := strconv.FormatInt(served.Add(1), 16)
	pprof.Do(r.Context(), pprof.Labels("endpoint", r.URL.Path, "request", id), func(context.Context) {
		items := make([]map[string]any, 20)
		for i := range items {
			items[i] = map[string]any{"id": i, "name": id, "price": 1.5 * float64(i)}
		}
		check(json.NewEncoder(w).Encode(items))
	})
}

func startLoad() {
	url := httptest.NewServer(http.HandlerFunc(handle)).URL
	for i := 0; i < 4*runtime.NumCPU(); i++ {
		go func(client *http.Client, path string) {
			for {
				response := must(client.Get(url + path))
				must(io.Copy(io.Discard, response.Body))
				response.Body.Close()
			}
		}(&http.Client{Transport: &http.Transport{}}, fmt.Sprint("/endpoint/", i%4))
	}
}

func requestsPerSecond(duration time.Duration) float64 {
	before, began := served.Load(), time.Now()
	time.Sleep(duration)
	return float64(served.Load()-before) / time.Since(began).Seconds()
}

// libraryTime is the CPU time of the library's lasting threads.
func libraryTime() (total time.Duration) {
	for _, task := range must(filepath.Glob("/proc/self/task/*")) {
		name, _ := os.ReadFile(task + "/comm")
		if times, err := os.ReadFile(task + "/schedstat"); err == nil && strings.HasPrefix(string(name), "perfattach-") {
			total += time.Duration(must(strconv.ParseInt(strings.Fields(string(times))[0], 10, 64)))
		}
	}
	return total
}

func report(name string, ratios []float64) {
	sort.Float64s(ratios)
	// The ranks that hold the median with 95% confidence.
	count, margin := len(ratios), 0
	for margin*margin < count {
		margin++
	}
	fmt.Printf("%-24s %.4f of the throughput (%.4f to %.4f)\n", name, ratios[count/2], ratios[count/2-margin], ratios[count/2+margin])
}

// Only sampling is switched on and off, as the machine's speed drifts within seconds.
func compareSampling(rounds int) {
	profiler := must(perfattach.OpenProfiler(&perfattach.ProfilerOptions{Scope: perfattach.ProfileProcess, NoThreads: true}))
	defer profiler.Close()
	ways := []struct {
		name        string
		start, stop func()
		ratios      []float64
	}{
		{name: "nothing", start: func() {}, stop: func() {}},
		{name: "perfattach, sampling", start: func() { check(profiler.Start()) }, stop: func() { check(profiler.Stop()) }},
		{name: "Go's CPU profiler", start: func() { check(pprof.StartCPUProfile(io.Discard)) }, stop: pprof.StopCPUProfile},
	}
	for round := 0; round < rounds; round++ {
		for i := range ways {
			way := &ways[(i+round)%len(ways)]
			before := requestsPerSecond(turn)
			way.start()
			during := requestsPerSecond(2 * turn)
			way.stop()
			way.ratios = append(way.ratios, 2*during/(before+requestsPerSecond(turn)))
		}
	}
	for _, way := range ways {
		report(way.name, way.ratios)
	}
}

func measurePushing() {
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { must(io.Copy(io.Discard, r.Body)) }))
	pusher := must(push.Start(&push.Options{URL: collector.URL}))
	time.Sleep(15 * time.Second)
	const span = 30 * time.Second
	before := libraryTime()
	time.Sleep(span)
	share := float64(libraryTime()-before) / float64(span) / float64(runtime.NumCPU())
	check(pusher.Shutdown(context.Background()))
	fmt.Printf("%-24s %.3f%% of the CPUs, with %d profiles sent\n", "the library's threads", 100*share, pusher.Stats().Sent)
}

func main() {
	rounds := 150
	if len(os.Args) > 1 {
		rounds = must(strconv.Atoi(os.Args[1]))
	}
	if rounds < 10 {
		log.Fatal("it takes at least 10 rounds")
	}
	startLoad()
	fmt.Printf("%.0f requests a second\n", requestsPerSecond(time.Second))
	compareSampling(rounds)
	measurePushing()
}
