// SPDX-License-Identifier: MIT

package perfattach

import (
	"context"
	"runtime"
	"time"

	"perfattach.invalid/perfattach/internal/raw"
)

// MaxNamespaces is the maximum number of ids that [Profiler.SetNamespaces] accepts.
const MaxNamespaces = raw.PERFATTACH_PROFILER_MAX_NAMESPACES

// MaxProfilerEvents is the maximum number of events in ProfilerOptions.Event.
const MaxProfilerEvents = raw.PERFATTACH_PROFILER_MAX_EVENTS

// Profiler collects samples on a thread of the library, until they are taken as a profile. It uses
// no signal, so Go's own CPU profiler can run beside it.
type Profiler struct {
	handle handle[raw.Profiler]
	// turn is a lock that Take and Close hold, and guards pending. It is a channel so that Take can
	// select on it and on a context.
	turn    chan struct{}
	pending chan taken
}

type taken struct {
	profile *Profile
	err     error
}

// ProfilerInfo is a profiler's current state.
type ProfilerInfo struct {
	Reported   uint64 // The samples that the next profile holds so far.
	Lost       uint64 // The samples lost so far.
	Memory     int64  // The bytes of the memory budget in use.
	Source     Source
	StackBytes int // The limit on user stack bytes per sample, which can be less than requested.
	Running    bool
}

// OpenProfiler opens a profiler, stopped.
func OpenProfiler(options *ProfilerOptions) (*Profiler, error) {
	options = orDefault(options)
	defer runtime.KeepAlive(options.NamespaceMap)
	var a arguments
	defer a.free()
	opts := options.toC(&a)
	if a.err != nil {
		return nil, a.err
	}
	var object *raw.Profiler
	if _, err := raw.ProfilerOpen(opts, &object); err != nil {
		return nil, public(err)
	}
	return &Profiler{handle: handle[raw.Profiler]{object: object}, turn: make(chan struct{}, 1)}, nil
}

// Record samples for the duration, and returns the profile. If ctx ends first, it returns ctx's
// error.
func Record(ctx context.Context, duration time.Duration, options *ProfilerOptions) (*Profile, error) {
	if duration <= 0 {
		return nil, invalid("the duration is %v, which is not positive", duration)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	profiler, err := OpenProfiler(options)
	if err != nil {
		return nil, err
	}
	if err := profiler.runFor(ctx, duration); err != nil {
		profiler.Close()
		return nil, err
	}
	profile, err := profiler.Take(ctx)
	if ctx.Err() != nil {
		go profiler.Close() // Close blocks until the frames are named.
	} else {
		profiler.Close()
	}
	return profile, err
}

func (p *Profiler) runFor(ctx context.Context, duration time.Duration) error {
	if err := p.Start(); err != nil {
		return err
	}
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return p.Stop()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Start starts sampling.
func (p *Profiler) Start() error { return p.handle.use(raw.ProfilerStart) }

// Stop stops sampling. The samples so far are kept for the next take.
func (p *Profiler) Stop() error { return p.handle.use(raw.ProfilerStop) }

// Take returns the samples since the last take as a profile, with its frames named. Sampling does
// not pause. If ctx ends first, Take returns at once and the next Take returns that profile, so no
// sample is lost.
func (p *Profiler) Take(ctx context.Context) (*Profile, error) {
	if p.turn == nil {
		return nil, ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if p.pending == nil {
		p.pending = make(chan taken, 1)
		go p.takeInto(p.pending)
	}
	select {
	case result := <-p.pending:
		p.pending = nil
		return result.profile, result.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *Profiler) takeInto(results chan<- taken) {
	profile, err := get(&p.handle, func(profiler *raw.Profiler) (*Profile, error) {
		return newProfile(func(profile **raw.Profile) (int, error) { return raw.ProfilerTake(profiler, profile) })
	})
	results <- taken{profile, err}
}

// SetNamespaces replaces the mount namespaces of a [ProfileNamespaces] profiler, at any time. An id
// is the inode number of /proc/PID/ns/mnt. If ids is empty, nothing is sampled.
func (p *Profiler) SetNamespaces(ids []uint64) error {
	var first *uint64
	if len(ids) > 0 {
		first = &ids[0]
	}
	return p.handle.use(func(profiler *raw.Profiler) (int, error) {
		return raw.ProfilerSetNamespaces(profiler, first, uintptr(len(ids)))
	})
}

// LabelNamespace labels a mount namespace's stacks in the profiles that are taken from now on. The
// label overrides a cgroup's label with the same key.
func (p *Profiler) LabelNamespace(id uint64, key, value string) error {
	var a arguments
	return p.labelNamespace(&a, id, key, a.text("the value", value))
}

// UnlabelNamespace undoes [Profiler.LabelNamespace].
func (p *Profiler) UnlabelNamespace(id uint64, key string) error {
	return p.labelNamespace(new(arguments), id, key, nil)
}

func (p *Profiler) labelNamespace(a *arguments, id uint64, key string, value *byte) error {
	defer a.free()
	name := a.text("the key", key)
	if a.err != nil {
		return a.err
	}
	return p.handle.use(func(profiler *raw.Profiler) (int, error) {
		return raw.ProfilerLabelNamespace(profiler, id, name, value)
	})
}

// LabelCgroup labels the stacks of a cgroup and of those below it, in the profiles that are taken
// from now on. A deeper cgroup's label takes precedence. The cgroup need not exist.
func (p *Profiler) LabelCgroup(cgroup, key, value string) error {
	var a arguments
	return p.labelCgroup(&a, cgroup, key, a.text("the value", value))
}

// UnlabelCgroup undoes [Profiler.LabelCgroup].
func (p *Profiler) UnlabelCgroup(cgroup, key string) error {
	return p.labelCgroup(new(arguments), cgroup, key, nil)
}

func (p *Profiler) labelCgroup(a *arguments, cgroup, key string, value *byte) error {
	defer a.free()
	path, name := a.text("the cgroup", cgroup), a.text("the key", key)
	if a.err != nil {
		return a.err
	}
	return p.handle.use(func(profiler *raw.Profiler) (int, error) {
		return raw.ProfilerLabelCgroup(profiler, path, name, value)
	})
}

// Info returns the profiler's current state.
func (p *Profiler) Info() (ProfilerInfo, error) {
	return get(&p.handle, func(profiler *raw.Profiler) (ProfilerInfo, error) {
		info, err := describe(profiler, raw.ProfilerGetInfo)
		return ProfilerInfo{
			Reported: info.Reported, Lost: info.Lost, Memory: int64(info.Memory),
			Source: Source(info.Source), StackBytes: int(info.StackBytes), Running: info.Running != 0,
		}, err
	})
}

// Close stops and frees the profiler, with any samples not yet taken. Its profiles stay valid.
// Closing again does nothing.
func (p *Profiler) Close() error {
	if p.turn == nil {
		return nil
	}
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	if p.pending != nil {
		if abandoned := <-p.pending; abandoned.err == nil {
			abandoned.profile.Close()
		}
		p.pending = nil
	}
	return p.handle.close(raw.ProfilerClose)
}
