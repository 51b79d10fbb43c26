// SPDX-License-Identifier: MIT

//go:build linux

// Package testenv is what the tests of all the modules share.
package testenv

import (
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"time"

	"perfattach.invalid/perfattach"
)

// RunProfiled runs a package's tests with Go's CPU profiler sending its signals.
func RunProfiled(m *testing.M) {
	restartWithTracefs()
	if err := pprof.StartCPUProfile(io.Discard); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

// restartWithTracefs mounts a missing tracefs in a new mount namespace, if permitted. Only one
// thread enters the namespace, so that thread then re-executes the program.
func restartWithTracefs() {
	const tracefs = "/sys/kernel/tracing"
	mounted := func() bool { return syscall.Access(tracefs+"/events", syscall.F_OK) == nil }
	if mounted() {
		return
	}
	failed := make(chan struct{})
	go func() {
		defer close(failed)
		runtime.LockOSThread()
		if syscall.Unshare(syscall.CLONE_NEWNS) == nil &&
			syscall.Mount("none", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "") == nil &&
			syscall.Mount("tracefs", tracefs, "tracefs", 0, "") == nil && mounted() {
			log.Fatal(syscall.Exec(Must(os.Executable()), os.Args, os.Environ()))
		}
	}()
	<-failed
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must returns a call's result, and panics on its error.
func Must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

// Closing closes the object at the end of the test.
func Closing[T io.Closer](t testing.TB, object T) T {
	t.Cleanup(func() { Check(t, object.Close()) })
	return object
}

// Lack skips the test, or in CI fails it.
func Lack(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI may not skip a test, and this one needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// NeedCounting skips unless the process may count itself. Then it fails the test if that leaves a
// perf event or a BPF object open.
func NeedCounting(t testing.TB) {
	t.Helper()
	need(t, perfattach.ScopeThread)
}

// NeedRoot is NeedCounting for a test of the whole system, BPF or cgroups.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Lack(t, "root")
	}
	need(t, perfattach.ScopeSystem)
}

func need(t testing.TB, scope perfattach.Scope) {
	t.Helper()
	set, err := perfattach.Open("cpu-clock", &perfattach.SetOptions{Scope: scope})
	if errors.Is(err, perfattach.ReasonPermission) || errors.Is(err, perfattach.ReasonSeccomp) {
		Lack(t, "perf events: "+err.Error())
	}
	Check(t, err)
	Check(t, set.Close())
	before := kernelObjects()
	t.Cleanup(func() {
		Eventually(t, "every perf event and BPF object is closed", func() bool { return kernelObjects() <= before })
	})
}

func kernelObjects() (count int) {
	for _, path := range Must(filepath.Glob("/proc/self/fd/*")) {
		target, _ := os.Readlink(path)
		if target == "anon_inode:[perf_event]" || strings.HasPrefix(target, "anon_inode:bpf") {
			count++
		}
	}
	return count
}

// Eventually waits for a condition, with a timeout long enough for a loaded machine.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Output runs a command that must succeed, and returns all that it printed.
func Output(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

// Match fails the test unless the text has a match for each pattern.
func Match(t testing.TB, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("nothing matches %s in:\n%.4000s", pattern, text)
		}
	}
}

// Pprof returns a command for go tool pprof. Newer toolchains take a minute to build it, so
// PERFATTACH_TEST_PPROF may name a prebuilt pprof.
func Pprof(t testing.TB, arguments ...string) *exec.Cmd {
	command := exec.Command("go", append([]string{"tool", "pprof"}, arguments...)...)
	if path := os.Getenv("PERFATTACH_TEST_PPROF"); path != "" {
		command = exec.Command(path, arguments...)
	}
	command.Env = append(os.Environ(), "PPROF_TMPDIR="+t.TempDir())
	return command
}

// Library returns the path of the library that the loader finds.
func Library(t testing.TB) string {
	Check(t, perfattach.Load(""))
	return regexp.MustCompile(`(?m)/.*/libperfattach\.so[.0-9]*$`).FindString(string(Must(os.ReadFile("/proc/self/maps"))))
}
