// SPDX-License-Identifier: MIT

//go:build linux

package testenv

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"perfattach.invalid/perfattach"
)

// Cgroup is a cgroup that a test made.
type Cgroup struct {
	Folder string
	Path   string // Below the mount.
}

// NewCgroup makes a cgroup that is removed at the end of the test.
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

// Child makes a cgroup below this one, which is removed by the end of the test.
func (c Cgroup) Child(t testing.TB, name string) Cgroup {
	t.Helper()
	child := Cgroup{c.Folder + "/" + name, c.Path + "/" + name}
	Check(t, os.Mkdir(child.Folder, 0o755))
	t.Cleanup(func() { child.Remove(t) })
	return child
}

// Remove removes the cgroup, once the kernel has released its last task.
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

// Cause runs a process in the cgroup that causes KnownEvent exactly the given number of times.
func (c Cgroup) Cause(t testing.TB, times int) {
	t.Helper()
	const script = `open(my $procs, ">", $ARGV[0]) or die $!; syswrite($procs, $$) or die $!; umask 0 for 1 .. $ARGV[1]`
	Output(t, exec.Command("perl", "-e", script, c.Folder+"/cgroup.procs", strconv.Itoa(times)))
}
