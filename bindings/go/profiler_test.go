// SPDX-License-Identifier: MIT

package perfattach_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"time"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
	"perfattach.invalid/perfattach/internal/tinybpf"
)

var ownProcess = perfattach.ProfilerOptions{Scope: perfattach.ProfileProcess, SampleHz: 997}

func startProfiler(t *testing.T, options perfattach.ProfilerOptions) *perfattach.Profiler {
	testenv.NeedCounting(t)
	profiler := testenv.Closing(t, must(perfattach.OpenProfiler(&options)))
	check(t, profiler.Start())
	return profiler
}

func awaitSamples(t *testing.T, profiler *perfattach.Profiler, samples uint64) {
	testenv.Eventually(t, "there are samples", func() bool { return must(profiler.Info()).Reported >= samples })
}

func takeSamples(t *testing.T, profiler *perfattach.Profiler, samples uint64) *perfattach.Profile {
	awaitSamples(t, profiler, samples)
	return testenv.Closing(t, must(profiler.Take(context.Background())))
}

func unzip(data []byte) string {
	return string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(data))))))
}

func TestStacksHaveGoCAndKernelFrames(t *testing.T) {
	for _, source := range []perfattach.Source{perfattach.SourceBPF, perfattach.SourceRing} {
		t.Run(source.String(), func(t *testing.T) {
			testenv.NeedRoot(t)
			testenv.SpinThroughC(t)
			options := ownProcess
			options.Source = source
			profile := takeSamples(t, startProfiler(t, options), 200)
			info := must(profile.Info())
			wantEqual(t, "the source", info.Source, source)
			wantEqual(t, "the event", info.Event+" "+info.Unit, "cpu-clock ns")
			wantEqual(t, "it began lately", time.Since(info.Start).Abs() < time.Hour, true)

			var samples uint64
			var lines strings.Builder
			for _, stack := range must(profile.Stacks()) {
				samples += stack.Count
				wantEqual(t, "the process", stack.PID, os.Getpid())
				for _, frame := range stack.Frames {
					if frame.Kernel {
						lines.WriteString("kernel:")
					}
					lines.WriteString(frame.Function + " ")
				}
				lines.WriteString("\n")
			}
			wantEqual(t, "samples", samples, info.Reported)
			testenv.Match(t, lines.String(), `^kernel:.* perf_set_group_read .*runtime\.asmcgocall `, `testenv\.readInALoop .*runtime\.goexit `)
		})
	}
}

//go:noinline
func atDepth(depth int, work func()) {
	if depth == 0 {
		work()
		return
	}
	atDepth(depth-1, work)
}

func TestAStackBeyondTheDepthLimitIsCut(t *testing.T) {
	var profiler *perfattach.Profiler
	// Sample only at the bottom. On the way there and back, a stack of hundreds of frames is whole.
	atDepth(2000, func() {
		profiler = startProfiler(t, ownProcess)
		for began := time.Now(); time.Since(began) < time.Minute && must(profiler.Info()).Reported < 100; {
			for lap := time.Now(); time.Since(lap) < 20*time.Millisecond; {
			}
		}
		check(t, profiler.Stop())
	})
	deep := 0
	for _, stack := range must(takeSamples(t, profiler, 100).Stacks()) {
		if len(stack.Frames) > 100 {
			deep++
			wantEqual(t, "a deep stack is cut", stack.Cut, true)
		} else if stack.End == perfattach.StackComplete {
			wantEqual(t, "a complete stack is cut", stack.Cut, false)
		}
	}
	wantEqual(t, "there are deep stacks", deep > 0, true)
}

//go:noinline
func blockInARead(fd int) { syscall.Read(fd, make([]byte, 1)) }

func TestAThreadInASyscallIsBlockedWithItsGoroutinesStack(t *testing.T) {
	for _, source := range []perfattach.Source{perfattach.SourceBPF, perfattach.SourceRing} {
		t.Run(source.String(), func(t *testing.T) {
			testenv.NeedRoot(t)
			if source == perfattach.SourceRing && runtime.GOARCH == "arm64" {
				t.Skip("procfs does not give the link register")
			}
			var pipe [2]int
			check(t, syscall.Pipe2(pipe[:], syscall.O_CLOEXEC))
			defer syscall.Close(pipe[1])
			go func() {
				blockInARead(pipe[0])
				syscall.Close(pipe[0])
			}()
			profiler := startProfiler(t, perfattach.ProfilerOptions{
				Scope: perfattach.ProfileProcess, Source: source, Wall: true, States: perfattach.ThreadBlocked,
			})
			testenv.Eventually(t, "a thread has been in the read for a whole profile", func() bool {
				profile := testenv.Closing(t, must(profiler.Take(context.Background())))
				info := must(profile.Info())
				wantEqual(t, "it is of wall-clock time", info.Wall, true)
				wantEqual(t, "it was polled", info.Polled, source == perfattach.SourceRing)
				found := false
				for _, stack := range must(profile.Stacks()) {
					wantEqual(t, "the state", stack.State.String(), "blocked")
					for _, frame := range stack.Frames {
						found = found || strings.HasSuffix(frame.Function, ".blockInARead") && stack.IdleThread &&
							stack.End == perfattach.StackComplete && time.Duration(stack.Weight) == info.Duration
					}
				}
				return found
			})
		})
	}
}

func TestGosProfilerWorksBesideOurs(t *testing.T) {
	profiler := startProfiler(t, ownProcess)
	var theirs bytes.Buffer
	pprof.StopCPUProfile()
	check(t, pprof.StartCPUProfile(&theirs))
	testenv.SpinThroughC(t)
	ours := takeSamples(t, profiler, 300)
	pprof.StopCPUProfile()
	check(t, pprof.StartCPUProfile(io.Discard))

	wantEqual(t, "Go saw the loop", strings.Contains(unzip(theirs.Bytes()), "readInALoop"), true)
	wantEqual(t, "we saw the loop", strings.Contains(unzip(must(ours.Render(perfattach.FormatPprof))), "readInALoop"), true)
}

func TestWritingAProfile(t *testing.T) {
	profiler := startProfiler(t, ownProcess)
	testenv.SpinThroughC(t)
	profile := takeSamples(t, profiler, 100)
	check(t, profiler.Close())
	for format, pattern := range map[perfattach.Format]string{
		perfattach.FormatFolded: `;perf_set_group_read.* \d+$`,
		perfattach.FormatJSON:   `"perf_set_group_read"`,
		perfattach.FormatSVG:    `</svg>`,
	} {
		var written strings.Builder
		check(t, profile.Write(&written, format))
		testenv.Match(t, written.String(), pattern)
		file := testenv.Closing(t, must(os.Create(filepath.Join(t.TempDir(), "profile"))))
		check(t, profile.WriteFD(perfattach.RawFD(file.Fd()), format))
		wantEqual(t, "WriteFD agrees", string(must(os.ReadFile(file.Name()))) == written.String(), true)
	}
	wantError(t, profile.Write(testenv.Closing(t, must(os.OpenFile("/dev/full", os.O_WRONLY, 0))), perfattach.FormatJSON), syscall.ENOSPC)
	wantError(t, profile.Write(io.Discard, 99), perfattach.ReasonInvalidArgument)
	for _, note := range must(profile.Notes()) {
		testenv.Match(t, note.Message, `\w+ \w+`)
	}

	visits := 0
	check(t, profile.EachStack(func(perfattach.Stack) bool {
		visits++
		return false
	}))
	wantEqual(t, "visits", visits, 1)
	closeBeside(t, profile, func() error { return errorOf(profile.Stacks()) })
}

func TestLabels(t *testing.T) {
	profiler := startProfiler(t, ownProcess)
	testenv.SpinThroughC(t)
	hottest := func() perfattach.Stack { return must(takeSamples(t, profiler, 10).Stacks())[0] }
	own := hottest()
	check(t, profiler.LabelNamespace(own.MountNamespace, "pod", "web"))
	wantEqual(t, "the namespace's label", hottest().Labels["pod"], "web")
	check(t, profiler.UnlabelNamespace(own.MountNamespace, "pod"))
	if own.Cgroup == "" {
		testenv.Lack(t, "cgroup2")
	}
	check(t, profiler.LabelCgroup(own.Cgroup, "team", "storage"))
	wantEqual(t, "the cgroup's label", hottest().Labels["team"], "storage")
	check(t, profiler.UnlabelCgroup(own.Cgroup, "team"))
	wantEqual(t, "labels that remain", len(hottest().Labels), 0)
}

func TestFiltersByNamespace(t *testing.T) {
	testenv.NeedRoot(t)
	empty := testenv.Closing(t, must(tinybpf.NewMap(tinybpf.Hash, 8, 4)))
	byMap := startProfiler(t, perfattach.ProfilerOptions{Scope: perfattach.ProfileNamespaceMap, NamespaceMap: empty})
	byList := startProfiler(t, perfattach.ProfilerOptions{Scope: perfattach.ProfileNamespaces, SampleHz: 997})
	wanted := testenv.SpinInNewMountNamespace(t)
	check(t, byList.SetNamespaces([]uint64{wanted}))
	for _, stack := range must(takeSamples(t, byList, 50).Stacks()) {
		wantEqual(t, "the namespace", stack.MountNamespace, wanted)
	}
	check(t, byList.SetNamespaces(nil))
	wantEqual(t, "samples through an empty map", must(takeSamples(t, byMap, 0).Info()).Taken, 0)
}

func TestRecordEndsWithItsContext(t *testing.T) {
	testenv.NeedCounting(t)
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	wantError(t, errorOf(perfattach.Record(ctx, time.Hour, &ownProcess)), context.DeadlineExceeded)
	wantError(t, errorOf(perfattach.Record(context.Background(), 0, &ownProcess)), perfattach.ReasonInvalidArgument)
}

// endsOnceAwaited is a context that ends just after Take has handed its work to the library.
type endsOnceAwaited struct {
	context.Context
	cancel func()
	waits  int
}

func (c *endsOnceAwaited) Done() <-chan struct{} {
	if c.waits++; c.waits == 2 {
		c.cancel()
	}
	return c.Context.Done()
}

// abandonTake is false if the take was done before its context ended.
func abandonTake(t *testing.T, profiler *perfattach.Profiler) bool {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	profile, err := profiler.Take(&endsOnceAwaited{Context: ctx, cancel: cancel})
	if err == nil {
		profile.Close()
		return false
	}
	wantError(t, err, context.Canceled)
	return true
}

func TestAnAbandonedTakeLosesNoSample(t *testing.T) {
	profiler := startProfiler(t, ownProcess)
	testenv.SpinThroughC(t)
	testenv.Eventually(t, "a take outlasts its context", func() bool {
		check(t, profiler.Start())
		awaitSamples(t, profiler, 50)
		check(t, profiler.Stop())
		return abandonTake(t, profiler)
	})
	wantEqual(t, "the samples are in the next take", must(takeSamples(t, profiler, 0).Info()).Reported >= 50, true)
	wantEqual(t, "the samples after that", must(takeSamples(t, profiler, 0).Info()).Reported, 0)

	testenv.Eventually(t, "a take outlasts its context", func() bool { return abandonTake(t, profiler) })
	closeBeside(t, profiler, func() error {
		profile, err := profiler.Take(context.Background())
		if err != nil {
			return err
		}
		return profile.Close()
	})
}
