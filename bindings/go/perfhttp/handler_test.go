// SPDX-License-Identifier: MIT

package perfhttp_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
	"perfattach.invalid/perfattach/perfhttp"
)

func TestMain(m *testing.M) { testenv.RunProfiled(m) }

func serve(t *testing.T, handler *perfhttp.Handler, writeTimeout time.Duration) (url string) {
	mux := http.NewServeMux()
	mux.Handle("/debug/pprof/native/", handler)
	server := httptest.NewUnstartedServer(mux)
	server.Config.WriteTimeout = writeTimeout
	server.Start()
	t.Cleanup(server.Close)
	return server.URL + "/debug/pprof/native/profile"
}

func fetch(method, url string) (status int, body string) {
	response := testenv.Must(http.DefaultClient.Do(testenv.Must(http.NewRequest(method, url, nil))))
	defer response.Body.Close()
	return response.StatusCode, string(testenv.Must(io.ReadAll(response.Body)))
}

func TestPprofOpensTheURL(t *testing.T) {
	testenv.NeedRoot(t)
	testenv.SpinThroughC(t)
	url := serve(t, &perfhttp.Handler{}, 0)
	// On a loaded machine, one second's samples can miss a function.
	var tops string
	testenv.Eventually(t, "pprof has shown a Go, a C and a kernel frame", func() bool {
		top := testenv.Output(t, testenv.Pprof(t, "-top", "-nodefraction=0", url+"?seconds=1"))
		testenv.Match(t, top, `^Duration: [1-9](\.\d+)?s`)
		tops += top
		return strings.Contains(tops, "testenv.readInALoop\n") && strings.Contains(tops, " perf_set_group_read\n") &&
			strings.Contains(tops, " perf_read\n")
	})
}

func TestPprofShowsARefusal(t *testing.T) {
	output, _ := testenv.Pprof(t, "-top", serve(t, &perfhttp.Handler{}, 0)+"?seconds=301").CombinedOutput()
	testenv.Match(t, string(output), "seconds must be a number from 0.001 to 300")
}

func TestOptionsAndFormat(t *testing.T) {
	testenv.NeedCounting(t)
	testenv.SpinThroughC(t)
	options := &perfattach.ProfilerOptions{Scope: perfattach.ProfileProcess, SampleHz: 997, NoUserNames: true}
	// With no seconds in the query, the limit is shorter than the default.
	_, body := fetch("GET", serve(t, &perfhttp.Handler{Options: options, MaxDuration: time.Second / 2}, 0)+"?format=folded")
	testenv.Match(t, body, `;libperfattach\.so[.0-9]*\+0x[0-9a-f]+.* \d+$`)
}

func TestOptionsWithNoScopeServeTheOwnProcess(t *testing.T) {
	testenv.NeedCounting(t)
	testenv.SpinThroughC(t)
	testenv.Start(t, exec.Command("sh", "-c", "while :; do :; done"))
	handler := &perfhttp.Handler{Options: &perfattach.ProfilerOptions{SampleHz: 997}}
	_, body := fetch("GET", serve(t, handler, 0)+"?seconds=0.5&format=json")
	var stacks []struct{ PID int }
	testenv.Check(t, json.Unmarshal([]byte(body), &stacks))
	pids := map[int]bool{}
	for _, stack := range stacks {
		pids[stack.PID] = true
	}
	if len(pids) != 1 || !pids[os.Getpid()] {
		t.Errorf("got the processes %v, want only %d", pids, os.Getpid())
	}
}

func TestAQueryAsksForWallClockTime(t *testing.T) {
	testenv.NeedCounting(t)
	url := serve(t, &perfhttp.Handler{}, 0) + "?seconds=0.1&format=folded"
	_, body := fetch("GET", url+"&wall=1")
	testenv.Match(t, body, `;\[blocked\] \d+$`, `;\[running\] \d+$`)
	if _, body = fetch("GET", url+"&states=Blocked&no_idle_threads"); !strings.Contains(body, "[blocked]") ||
		strings.Contains(body, "[runn") || strings.Contains(body, "[idle thread]") {
		t.Errorf("got %s, want only the blocked time of threads that ran", body)
	}
}

func TestRefusals(t *testing.T) {
	url := serve(t, &perfhttp.Handler{Options: &perfattach.ProfilerOptions{Scope: perfattach.ProfileProcess, Event: "no-such-event"}}, time.Minute)
	for _, test := range []struct {
		method, query string
		status        int
		cause         string
	}{
		{"POST", "", 405, "GET"},
		{"GET", "seconds=0", 400, "seconds"},
		{"GET", "seconds=-1", 400, "seconds"},
		{"GET", "seconds=NaN", 400, "seconds"},
		{"GET", "seconds=1e99", 400, "seconds"},
		{"GET", "seconds=soon", 400, "seconds"},
		{"GET", "seconds=%zz", 400, "escape"},
		{"GET", "seconds=60", 400, "WriteTimeout"},
		{"GET", "format=png", 400, "format"},
		{"GET", "wall=maybe", 400, "wall"},
		{"GET", "states=blocked,asleep", 400, "states"},
		{"GET", "seconds=1", 500, "no-such-event"},
	} {
		status, body := fetch(test.method, url+"?"+test.query)
		if status != test.status {
			t.Errorf("%s ?%s: got status %d, want %d", test.method, test.query, status, test.status)
		}
		testenv.Match(t, body, test.cause)
	}
}

func TestAClientThatLeavesFreesItsPlace(t *testing.T) {
	testenv.NeedCounting(t)
	url := serve(t, &perfhttp.Handler{MaxConcurrent: 1}, 0)
	ctx, leave := context.WithCancel(context.Background())
	defer leave()
	go func() {
		// It is itself turned away while one of the short requests below is being served.
		for ctx.Err() == nil {
			request := testenv.Must(http.NewRequestWithContext(ctx, "GET", url+"?seconds=300", nil))
			if response, err := http.DefaultClient.Do(request); err == nil {
				response.Body.Close()
			}
		}
	}()
	answers := func(want int) func() bool {
		return func() bool {
			status, _ := fetch("GET", url+"?seconds=0.01")
			return status == want
		}
	}
	testenv.Eventually(t, "the handler is busy", answers(http.StatusTooManyRequests))
	leave()
	testenv.Eventually(t, "the handler is free", answers(http.StatusOK))
}
