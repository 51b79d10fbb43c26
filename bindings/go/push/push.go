// SPDX-License-Identifier: MIT

// Package push profiles a service all the time, and sends a profile every interval to an
// OpenTelemetry collector or to Pyroscope.
//
//	pusher, err := push.Start(nil)
//	if err != nil { ... }
//	defer pusher.Shutdown(context.Background())
//
// It reads OpenTelemetry's environment variables. A slow or absent server costs a bounded queue,
// and never blocks the service or the sampling.
package push

import (
	"context"
	"fmt"
	"math/rand"
	"sync"
	"time"

	"perfattach.invalid/perfattach"
)

// Stats counts what became of the profiles. Taken is the sum of the next four.
type Stats struct {
	Taken    uint64 // All profiles, except those with nothing to report.
	Sent     uint64 // The server accepted them.
	Rejected uint64 // The server refused them, or a part of them.
	Dropped  uint64 // The queue was full, or the shutdown could not send them.
	Queued   uint64 // They are still to be sent.

	Retries        uint64 // The attempts that failed and could be repeated.
	DroppedSamples uint64 // The samples in the dropped profiles.
	LostSamples    uint64 // The samples that the profiler lost.
}

// Pusher is a running profiler that sends its profiles.
type Pusher struct {
	settings settings
	profiler *perfattach.Profiler
	queue    queue

	stop     sync.Once
	stopping chan struct{}      // Closed by Shutdown.
	taken    chan struct{}      // Closed after the last take.
	done     chan struct{}      // Closed when nothing more will be sent.
	abort    context.CancelFunc // Ends the sending.
	unsent   uint64             // The profiles that the shutdown dropped.
}

// Start starts to profile and to send. The options may be nil. With OTEL_SDK_DISABLED=true or
// OTEL_PROFILES_EXPORTER=none, it returns a Pusher that does nothing.
func Start(options *Options) (*Pusher, error) {
	if isDisabled() {
		return &Pusher{}, nil
	}
	settings, err := settingsFrom(options)
	if err != nil {
		return nil, err
	}
	profiler, err := perfattach.OpenProfiler(&settings.profiler)
	if err != nil {
		return nil, err
	}
	if err := profiler.Start(); err != nil {
		profiler.Close()
		return nil, err
	}
	ctx, abort := context.WithCancel(context.Background())
	p := &Pusher{
		settings: settings, profiler: profiler, abort: abort,
		queue:    queue{limit: settings.MaxQueueBytes, added: make(chan struct{}, 1)},
		stopping: make(chan struct{}), taken: make(chan struct{}), done: make(chan struct{}),
	}
	go p.takeAll()
	go p.sendAll(ctx)
	return p, nil
}

// Profiler returns the profiler, for its labels and its filter; or nil if profiling is disabled. Do
// not take from it or close it.
func (p *Pusher) Profiler() *perfattach.Profiler { return p.profiler }

// Stats returns the counts so far.
func (p *Pusher) Stats() Stats { return p.queue.snapshot() }

// Shutdown stops profiling, and sends the last profile and the queue. It gives up when ctx ends,
// after Options.Timeout, or when an attempt fails and the server names no time for the next. It
// returns an error if it dropped a profile.
func (p *Pusher) Shutdown(ctx context.Context) error {
	if p.profiler == nil {
		return nil
	}
	p.stop.Do(func() { close(p.stopping) })
	ctx, cancel := context.WithTimeout(ctx, p.settings.Timeout)
	defer cancel()
	defer p.abort()
	select {
	case <-p.done:
	case <-ctx.Done():
		p.abort()
		// The counts are final in a moment, unless a take or OnError is blocked.
		sleep(100*time.Millisecond, p.done)
		if !isClosed(p.done) {
			return fmt.Errorf("the last profile was not sent in time: %w", ctx.Err())
		}
	}
	if p.unsent > 0 {
		return fmt.Errorf("%d profiles could not be sent before the shutdown ended", p.unsent)
	}
	return nil
}

func (p *Pusher) takeAll() {
	defer close(p.taken)
	defer p.profiler.Close()
	for _, warning := range p.settings.warnings {
		p.report(warning)
	}
	ticker := time.NewTicker(p.settings.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			p.report(p.take())
		case <-p.stopping:
			p.report(p.profiler.Stop())
			p.report(p.take())
			return
		}
	}
}

func (p *Pusher) take() error {
	profile, err := p.profiler.Take(context.Background())
	if err != nil {
		return fmt.Errorf("cannot take a profile: %w", err)
	}
	defer profile.Close()
	info, err := profile.Info()
	if err != nil || info.Stacks == 0 && info.Lost == 0 {
		return err
	}
	request, err := p.settings.requestFor(profile, &info)
	if err != nil {
		p.queue.count(func(s *Stats) {
			s.Taken, s.Dropped, s.DroppedSamples = s.Taken+1, s.Dropped+1, s.DroppedSamples+info.Reported
		})
		return fmt.Errorf("cannot write a profile: %w", err)
	}
	if dropped := p.queue.add(request, info.Lost); dropped > 0 {
		return fmt.Errorf("the queue is full, so %d profiles were dropped", dropped)
	}
	return nil
}

func (p *Pusher) report(err error) {
	if err != nil {
		p.settings.OnError(err)
	}
}

func (p *Pusher) sendAll(ctx context.Context) {
	defer close(p.done)
	defer p.settings.Client.CloseIdleConnections()
	jitter := rand.New(rand.NewSource(time.Now().UnixNano()))
	for backoff := p.settings.firstBackoff; ctx.Err() == nil; {
		isLast := isClosed(p.taken)
		request := p.queue.begin()
		if request == nil && isLast {
			break
		} else if request == nil {
			select {
			case <-p.queue.added:
			case <-p.taken:
			}
			continue
		}
		outcome := p.settings.send(ctx, request)
		p.queue.end(outcome)
		p.report(outcome.err)
		switch {
		case !outcome.mayRetry:
			backoff = p.settings.firstBackoff
		case outcome.retryAfter > 0:
			sleep(outcome.retryAfter, ctx.Done())
		case isLast:
			p.abort()
		default:
			sleep(backoff/2+time.Duration(jitter.Int63n(int64(backoff))), p.taken)
			if backoff *= 2; backoff > longestBackoff {
				backoff = longestBackoff
			}
		}
	}
	<-p.taken
	p.unsent = p.queue.dropAll()
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

func sleep(duration time.Duration, until <-chan struct{}) {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-until:
	}
}
