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
	"runtime/pprof"
	"strconv"
	"strings"
	"testing"
	"time"

	"perfattach.invalid/perfattach"
)

// RunProfiled runs a package's tests with Go's CPU profiler sending its signals.
func RunProfiled(m *testing.M) {
	if err := pprof.StartCPUProfile(io.Discard); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must gives a call's result, and panics on its error.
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

// Eventually waits for a condition, for as long as a loaded machine may take.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Output runs a command that must succeed, and gives all that it printed.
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

// Pprof gives a command for go tool pprof. Newer toolchains take a minute to build it, so
// PERFATTACH_TEST_PPROF may name one that is built.
func Pprof(t testing.TB, arguments ...string) *exec.Cmd {
	command := exec.Command("go", append([]string{"tool", "pprof"}, arguments...)...)
	if path := os.Getenv("PERFATTACH_TEST_PPROF"); path != "" {
		command = exec.Command(path, arguments...)
	}
	command.Env = append(os.Environ(), "PPROF_TMPDIR="+t.TempDir())
	return command
}

// Library gives the path of the library that the loader finds.
func Library(t testing.TB) string {
	Check(t, perfattach.Load(""))
	return regexp.MustCompile(`(?m)/.*/libperfattach\.so[.0-9]*$`).FindString(string(Must(os.ReadFile("/proc/self/maps"))))
}

// Cgroup is a cgroup that a test made.
type Cgroup struct {
	Folder string
	Path   string // Below the mount.
}

// NewCgroup makes a cgroup for the length of the test.
func NewCgroup(t testing.TB) Cgroup {
	t.Helper()
	NeedRoot(t)
	mounts := string(Must(os.ReadFile("/proc/self/mountinfo")))
	mount := regexp.MustCompile(`(?m)^\S+ \S+ \S+ / (\S+) rw.* - cgroup2 `).FindStringSubmatch(mounts)
	if mount == nil {
		Lack(t, "a writable cgroup2 mount")
	}
	name := "perfattach-go-" + strconv.Itoa(os.Getpid()) + "-" + strconv.FormatInt(time.Now().UnixNano(), 36)
	return Cgroup{Folder: mount[1]}.Child(t, name)
}

// Child makes a cgroup below this one, for the length of the test at most.
func (c Cgroup) Child(t testing.TB, name string) Cgroup {
	t.Helper()
	child := Cgroup{c.Folder + "/" + name, c.Path + "/" + name}
	Check(t, os.Mkdir(child.Folder, 0o755))
	t.Cleanup(func() { child.Remove(t) })
	return child
}

// Remove removes the cgroup, once the kernel has let go of its last task.
func (c Cgroup) Remove(t testing.TB) {
	t.Helper()
	Eventually(t, c.Folder+" is removed", func() bool {
		err := os.Remove(c.Folder)
		return err == nil || os.IsNotExist(err)
	})
}

// KnownEvent is the event that Cgroup.Cause causes.
const KnownEvent = "syscalls:sys_enter_umask"

// NeedKnownEvent skips unless the machine has KnownEvent.
func NeedKnownEvent(t testing.TB) {
	t.Helper()
	NeedRoot(t)
	if _, err := perfattach.DryRun(KnownEvent, nil); err != nil {
		Lack(t, "syscall tracepoints: "+err.Error())
	}
}

// Cause runs a process in the cgroup that causes KnownEvent exactly so many times.
func (c Cgroup) Cause(t testing.TB, times int) {
	t.Helper()
	const script = `open(my $procs, ">", $ARGV[0]) or die $!; syswrite($procs, $$) or die $!; umask 0 for 1 .. $ARGV[1]`
	Output(t, exec.Command("perl", "-e", script, c.Folder+"/cgroup.procs", strconv.Itoa(times)))
}
