// SPDX-License-Identifier: MIT

package push

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

func TestMain(m *testing.M) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "OTEL_") {
			os.Unsetenv(name)
		}
	}
	firstBackoff = time.Millisecond
	testenv.RunProfiled(m)
}

type received struct {
	*http.Request
	body []byte
	at   time.Time
}

// server answers its first requests as scripted, and the rest with success.
type server struct {
	*httptest.Server
	lock     sync.Mutex
	requests []received
	errors   []string
}

func newServer(t *testing.T, script ...http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.lock.Lock()
		index := len(s.requests)
		s.requests = append(s.requests, received{r, body, time.Now()})
		s.lock.Unlock()
		if index < len(script) {
			script[index](w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func serve(t *testing.T, script ...http.HandlerFunc) *server {
	s := newServer(t, script...)
	s.Start()
	return s
}

func (s *server) seen() ([]received, string) {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.requests, strings.Join(s.errors, "\n")
}

func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		io.WriteString(w, body)
	}
}

// start samples page faults, so that a profile has something whenever the test wants.
func (s *server) start(t *testing.T, options Options) *Pusher {
	testenv.NeedCounting(t)
	options.Profiler = &perfattach.ProfilerOptions{Event: "page-faults", SamplePeriod: 1, Source: perfattach.SourceRing, FramePointers: true, UserOnly: true}
	orElse(&options.Interval, shortestInterval)
	options.OnError = func(err error) {
		s.lock.Lock()
		defer s.lock.Unlock()
		s.errors = append(s.errors, err.Error())
	}
	pusher := testenv.Must(Start(&options))
	t.Cleanup(func() { pusher.Shutdown(context.Background()) })
	testenv.TouchPages(t, 1)()
	return pusher
}

func until(t *testing.T, pusher *Pusher, holds func(Stats) bool) {
	t.Helper()
	testenv.Eventually(t, "the counts are reached", func() bool {
		testenv.TouchPages(t, 1)()
		return holds(pusher.Stats())
	})
}

func want(t *testing.T, holds bool, about ...any) {
	t.Helper()
	if !holds {
		t.Errorf("not as expected: %+v", about)
	}
}

func TestTheVariablesSayWhereAndHowAndTheShutdownSendsTheRest(t *testing.T) {
	s := newServer(t)
	s.StartTLS()
	roots := filepath.Join(t.TempDir(), "roots.pem")
	testenv.Check(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}), 0o644))
	t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", roots)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", " "+s.URL+"/base/\r")
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "overridden=1")
	t.Setenv("OTEL_EXPORTER_OTLP_PROFILES_HEADERS", "authorization = Basic%20a+b==,")
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "GZIP")
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "service.name=replaced,team=a%2Cb")
	t.Setenv("OTEL_SERVICE_NAME", "the shop")
	pusher := s.start(t, Options{Interval: time.Hour})
	testenv.Check(t, pusher.Shutdown(context.Background()))
	testenv.Check(t, pusher.Shutdown(context.Background()))

	requests, errors := s.seen()
	if stats := pusher.Stats(); len(requests) != 1 || errors != "" || stats.Taken != 1 || stats.Sent != 1 {
		t.Fatal(len(requests), errors, stats)
	}
	r := requests[0]
	want(t, r.URL.Path == "/base/v1development/profiles" && r.Header.Get("Content-Type") == protobuf, r.URL, r.Header)
	want(t, r.Header.Get("Authorization") == "Basic a+b==" && r.Header.Get("Overridden") == "", r.Header)
	body := string(testenv.Must(io.ReadAll(testenv.Must(gzip.NewReader(bytes.NewReader(r.body))))))
	want(t, strings.Contains(body, "the shop") && strings.Contains(body, "a,b") && !strings.Contains(body, "replaced"))

	t.Setenv("OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT", s.URL+"/exactly")
	testenv.Check(t, s.start(t, Options{Interval: time.Hour}).Shutdown(context.Background()))
	requests, _ = s.seen()
	want(t, requests[1].URL.Path == "/exactly", requests[1].URL)
}

func TestPyroscopeGetsPprofAndNotTheCollectorsHeaders(t *testing.T) {
	s := serve(t)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "secret=1")
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "service.name=my shop,cloud.region=eu%2C1")
	pusher := s.start(t, Options{Protocol: Pyroscope, URL: s.URL, Headers: map[string]string{"X-Scope-OrgID": "7"}})
	until(t, pusher, func(stats Stats) bool { return stats.Sent > 0 })
	requests, _ := s.seen()
	r, file := requests[0], filepath.Join(t.TempDir(), "profile")
	testenv.Match(t, r.URL.String(), `^/ingest\?format=pprof&from=\d{19}&name=my_shop%7Bcloud_region%3Deu_1%7D&spyName=\w+&until=\d{19}$`)
	want(t, r.Header.Get("Secret") == "" && r.Header.Get("X-Scope-OrgID") == "7", r.Header)
	testenv.Check(t, os.WriteFile(file, r.body, 0o644))
	testenv.Match(t, testenv.Output(t, testenv.Pprof(t, "-top", file)), `^Type: page_faults$`)
}

func TestOnlySomeFailuresAreRetried(t *testing.T) {
	s := serve(t,
		answer(502, ""), answer(503, ""), answer(504, ""), answer(429, "", "Retry-After", "1"),
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, answer(200, ""),
		answer(400, "\x08\x03\x12\x04bad\x1b", "Content-Type", protobuf), answer(500, "oops\n"), answer(302, "", "Location", "/"),
		answer(200, "\x0a\x07\x08\x02\x12\x03old", "Content-Type", protobuf),
		answer(200, "\x0a\x06\x12\x04slow", "Content-Type", protobuf), answer(200, "\x0a\xff\xff", "Content-Type", protobuf))
	pusher := s.start(t, Options{URL: s.URL, Client: s.Client()})
	until(t, pusher, func(stats Stats) bool { return stats.Sent >= 3 })
	requests, errors := s.seen()
	for i := 1; i < 12; i++ {
		want(t, bytes.Equal(requests[i].body, requests[i-1].body) == (i <= 5), i)
	}
	want(t, requests[4].at.Sub(requests[3].at) >= time.Second, "the delay")
	stats := pusher.Stats()
	want(t, stats.Retries == 5 && stats.Rejected == 4 && stats.Dropped == 0, stats)
	testenv.Match(t, errors, `status 400, and says "bad\\x1b"$`, `status 500, and says "oops"$`, `rejected 2 .* "old"$`, `"slow"$`)
	want(t, delayIn(time.Now().Add(30*time.Minute).UTC().Format(http.TimeFormat)) > 20*time.Minute && delayIn("999999") == time.Hour)
}

func TestAServerThatHangsCostsABoundedQueue(t *testing.T) {
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	pusher := s.start(t, Options{URL: s.URL, MaxQueueBytes: 1, Timeout: time.Hour})
	until(t, pusher, func(stats Stats) bool {
		want(t, stats.Queued <= 2, stats)
		requests, _ := s.seen()
		return stats.Dropped >= 3 && len(requests) > 0
	})
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	want(t, pusher.Shutdown(ctx) != nil, "the shutdown's error")
	<-pusher.done
	stats := pusher.Stats()
	want(t, stats.Dropped == stats.Taken && stats.DroppedSamples >= stats.Dropped, stats)
}

func TestAnAbsentServerDoesNotHoldUpTheShutdown(t *testing.T) {
	listener := testenv.Closing(t, testenv.Must(net.Listen("tcp", "127.0.0.1:0")))
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			connection.Close()
		}
	}()
	s := &server{}
	pusher := s.start(t, Options{URL: "http://user:secret@" + listener.Addr().String() + "?key=secret", Timeout: time.Hour})
	until(t, pusher, func(stats Stats) bool { return stats.Retries >= 3 })
	testenv.Match(t, pusher.Shutdown(context.Background()).Error(), "could not be sent")
	_, errors := s.seen()
	want(t, strings.Contains(errors, "cannot send a profile to 127.0.0.1") && !strings.Contains(errors, "secret"), errors)
	want(t, pusher.Stats().Dropped == pusher.Stats().Taken, pusher.Stats())
}

func TestItCanBeDisabled(t *testing.T) {
	for name, value := range map[string]string{"OTEL_SDK_DISABLED": "True", "OTEL_PROFILES_EXPORTER": "none"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			pusher := testenv.Must(Start(&Options{URL: "not even valid"}))
			want(t, pusher.Profiler() == nil && pusher.Shutdown(context.Background()) == nil && pusher.Stats() == Stats{})
		})
	}
}

func TestABadCompressionOrTimeoutIsReportedAndIgnored(t *testing.T) {
	s := serve(t)
	t.Setenv("OTEL_EXPORTER_OTLP_PROFILES_COMPRESSION", "zstd")
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "1s")
	pusher := s.start(t, Options{URL: s.URL, Interval: time.Hour})
	testenv.Check(t, pusher.Shutdown(context.Background()))
	requests, errors := s.seen()
	testenv.Match(t, errors, `PROFILES_COMPRESSION is ignored, as "zstd" is not gzip or none`, `OTLP_TIMEOUT is ignored, as "1s"`)
	want(t, len(requests) == 1 && requests[0].Header.Get("Content-Encoding") == "gzip", requests)
	want(t, pusher.settings.Timeout == 10*time.Second, pusher.settings.Timeout)
}

func TestBadVariablesAreNamed(t *testing.T) {
	for setting, cause := range map[string]string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=collector:4318":  "OTEL_EXPORTER_OTLP_ENDPOINT must be such as http://",
		"OTEL_EXPORTER_OTLP_HEADERS=secret":           "OTEL_EXPORTER_OTLP_HEADERS: it must be a list of KEY=VALUE, with percent-encoded values$",
		"OTEL_EXPORTER_OTLP_HEADERS=a=%0D%0Ab":        "HTTP forbids",
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc":            "sent over HTTP",
		"OTEL_EXPORTER_OTLP_CERTIFICATE=/dev/null":    "no certificate",
		"OTEL_EXPORTER_OTLP_CLIENT_KEY=/no/such/file": "CLIENT_CERTIFICATE and its key",
		"OTEL_RESOURCE_ATTRIBUTES=team":               "resource attributes: 'team' is not KEY=VALUE",
	} {
		t.Run(setting, func(t *testing.T) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", serve(t).URL)
			t.Setenv(name, value)
			if _, err := Start(nil); err == nil {
				t.Fatal("it started")
			} else {
				testenv.Match(t, err.Error(), cause)
			}
		})
	}
}
