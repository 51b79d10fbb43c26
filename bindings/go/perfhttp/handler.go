// SPDX-License-Identifier: MIT

// Package perfhttp serves CPU and wall-clock profiles that go tool pprof opens. Unlike net/http/pprof's, they have
// C frames and, where permitted, the kernel's.
//
//	mux.Handle("/debug/pprof/native/", &perfhttp.Handler{})
//
//	go tool pprof http://127.0.0.1:6060/debug/pprof/native/profile?seconds=10
//
// A profile shows what the process is doing. Serve it only to trusted clients.
package perfhttp

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"perfattach.invalid/perfattach"
)

const (
	defaultDuration      = 30 * time.Second
	defaultMaxDuration   = 5 * time.Minute
	defaultMaxConcurrent = 4
)

var contentTypes = map[perfattach.Format]string{
	perfattach.FormatPprof:  "application/octet-stream",
	perfattach.FormatFolded: "text/plain; charset=utf-8",
	perfattach.FormatJSON:   "application/json",
	perfattach.FormatSVG:    "image/svg+xml",

	perfattach.FormatOTLP:       "application/x-protobuf",
	perfattach.FormatSpeedscope: "application/json",
	perfattach.FormatAnnotated:  "text/plain; charset=utf-8",
}

// Handler records a profile for each request. The zero value profiles its own process.
//
// The query may have seconds (by default 30) and format (pprof, otlp, folded, annotated, json, svg or
// speedscope). With wall=1 the profile is of wall-clock time. So it is with states (a list of running, runnable and
// blocked) or no_idle_threads=1, which leave out a part of that.
//
// pprof asks a sibling path, symbol, about frames that have no name, and fails if nothing answers. So mount
// the handler on a directory below /debug/pprof/, where it also serves that path.
type Handler struct {
	// Options choose what is profiled. The default scope is this process, and the default rate is
	// 99 Hz. Requests can only ask for wall-clock time.
	Options *perfattach.ProfilerOptions
	// WholeSystem makes options with no scope profile everything that runs.
	WholeSystem bool
	// MaxDuration is the longest that a request may ask for: by default, five minutes.
	MaxDuration time.Duration
	// MaxConcurrent is the limit on concurrent profiles, each with its own memory budget: by
	// default, four.
	MaxConcurrent int

	recording atomic.Int64
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if name := path.Base(r.URL.Path); name == "symbol" || name == "symbolz" {
		fmt.Fprintln(w, "num_symbols: 0") // Every frame that can be named is named in the profile.
		return
	}
	if r.Method != http.MethodGet {
		w.Header().Set("Allow", http.MethodGet)
		refuse(w, http.StatusMethodNotAllowed, errors.New("a profile is fetched with GET"))
		return
	}
	options := h.options()
	duration, format, err := h.parse(r, options)
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}
	profile, err := h.record(r, duration, format, options)
	if err != nil {
		refuse(w, statusOf(err), err)
		return
	}
	w.Header().Set("Content-Type", contentTypes[format])
	w.Header().Set("Cache-Control", "no-store")
	w.Write(profile) // A failure means that the client has gone.
}

var errBusy = errors.New("too many profiles are being recorded; try again later")

func (h *Handler) record(r *http.Request, duration time.Duration, format perfattach.Format, options *perfattach.ProfilerOptions) ([]byte, error) {
	defer h.recording.Add(-1)
	if h.recording.Add(1) > int64(positiveOr(h.MaxConcurrent, defaultMaxConcurrent)) {
		return nil, errBusy
	}
	profile, err := perfattach.Record(r.Context(), duration, options)
	if err != nil {
		return nil, err
	}
	defer profile.Close()
	return profile.Render(format)
}

func (h *Handler) options() *perfattach.ProfilerOptions {
	var options perfattach.ProfilerOptions
	if h.Options != nil {
		options = *h.Options
	}
	if options.Scope == perfattach.ProfileSystem && !h.WholeSystem {
		options.Scope = perfattach.ProfileProcess
	}
	if options.SampleHz == 0 && options.SamplePeriod == 0 {
		options.SampleHz = 99
	}
	return &options
}

func (h *Handler) parse(r *http.Request, options *perfattach.ProfilerOptions) (time.Duration, perfattach.Format, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return 0, 0, err
	}
	duration, err := h.parseSeconds(query.Get("seconds"))
	if err != nil {
		return 0, 0, err
	}
	server, _ := r.Context().Value(http.ServerContextKey).(*http.Server)
	if server != nil && server.WriteTimeout > 0 && duration >= server.WriteTimeout {
		return 0, 0, fmt.Errorf("a profile of %v would outlast the server's WriteTimeout of %v", duration, server.WriteTimeout)
	}
	if err := parseWall(query, options); err != nil {
		return 0, 0, err
	}
	format, err := parseFormat(query.Get("format"))
	options.Timeline = options.Timeline || format == perfattach.FormatSpeedscope
	return duration, format, err
}

func (h *Handler) parseSeconds(text string) (time.Duration, error) {
	limit := positiveOr(h.MaxDuration, defaultMaxDuration)
	if text == "" && limit < defaultDuration {
		return limit, nil
	} else if text == "" {
		return defaultDuration, nil
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if inRange := seconds >= 0.001 && seconds <= limit.Seconds(); err != nil || !inRange {
		return 0, fmt.Errorf("seconds must be a number from 0.001 to %g", limit.Seconds())
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

var threadStates = map[string]perfattach.ThreadState{
	"running": perfattach.ThreadRunning, "runnable": perfattach.ThreadRunnable, "blocked": perfattach.ThreadBlocked,
}

// A request may switch these on, but not undo what the handler's options leave out.
func parseWall(query url.Values, options *perfattach.ProfilerOptions) error {
	for name, flag := range map[string]*bool{"wall": &options.Wall, "no_idle_threads": &options.NoIdleThreads} {
		// A name alone, as in "?wall", is true.
		if text := query.Get(name); query.Has(name) {
			wanted, err := strconv.ParseBool(text)
			if err != nil && text != "" {
				return fmt.Errorf("%s must be 1 or 0", name)
			}
			*flag = *flag || wanted || text == ""
		}
	}
	if query.Has("states") {
		var states perfattach.ThreadState
		for _, name := range strings.Split(strings.Join(query["states"], ","), ",") {
			state := threadStates[strings.ToLower(strings.TrimSpace(name))]
			if state == 0 || (options.States != 0 && options.States&state == 0) {
				return errors.New("states must be a list of running, runnable and blocked, which the handler allows")
			}
			states |= state
		}
		options.States = states
	}
	options.Wall = options.Wall || options.NoIdleThreads || options.States != 0
	return nil
}

func parseFormat(name string) (perfattach.Format, error) {
	if name == "" {
		return perfattach.FormatPprof, nil
	}
	for format := range contentTypes {
		if format.String() == name {
			return format, nil
		}
	}
	return 0, errors.New("format must be pprof, otlp, folded, annotated, json, svg or speedscope")
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, errBusy):
		return http.StatusTooManyRequests
	case errors.Is(err, perfattach.ErrUnavailable), errors.Is(err, perfattach.ErrOldLibrary):
		return http.StatusServiceUnavailable
	case errors.Is(err, fs.ErrPermission):
		return http.StatusForbidden
	}
	return http.StatusInternalServerError
}

func refuse(w http.ResponseWriter, status int, err error) {
	w.Header().Set("X-Go-Pprof", "1") // With this, pprof shows the message to its user.
	http.Error(w, err.Error(), status)
}

func positiveOr[T int | time.Duration](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}
