// SPDX-License-Identifier: MIT

//go:build linux

package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"unsafe"

	"perfattach.invalid/perfattach"
)

// TouchPages returns a function that takes one page fault on each of the given number of pages.
func TouchPages(t testing.TB, pages int) func() {
	size := os.Getpagesize()
	memory := Must(syscall.Mmap(-1, 0, pages*size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON))
	syscall.Madvise(memory, syscall.MADV_NOHUGEPAGE) // It fails where there are no huge pages.
	t.Cleanup(func() { syscall.Munmap(memory) })
	return func() {
		for i := 0; i < len(memory); i += size {
			memory[i] = 1
		}
	}
}

// background calls work on a thread of its own, which ends with the test.
func background(t testing.TB, work func(ended *atomic.Bool)) {
	var ended atomic.Bool
	var running sync.WaitGroup
	running.Add(1)
	go func() {
		defer running.Done()
		runtime.LockOSThread()
		work(&ended)
	}()
	t.Cleanup(func() {
		ended.Store(true)
		running.Wait()
	})
}

// SpinThroughC keeps a thread busy in Go, in the C function perf_set_group_read and in the kernel
// below that, until the test ends.
func SpinThroughC(t testing.TB) {
	set := Closing(t, Must(perfattach.Open("task-clock", &perfattach.SetOptions{Scope: perfattach.ScopeThread})))
	background(t, func(ended *atomic.Bool) { readInALoop(set, ended) })
}

//go:noinline
func readInALoop(set *perfattach.Set, ended *atomic.Bool) {
	for counts := []perfattach.Count(nil); !ended.Load(); {
		counts = Must(set.Read(0, counts))
	}
}

type cpuMask [64]uint64

func (m *cpuMask) call(number uintptr) {
	if _, _, errno := syscall.Syscall(number, 0, unsafe.Sizeof(*m), uintptr(unsafe.Pointer(m))); errno != 0 {
		panic(errno)
	}
}

// SpinOnEveryCPU keeps each CPU that the process may use busy until the test ends, and lists them.
func SpinOnEveryCPU(t testing.TB) (cpus []int) {
	var allowed cpuMask
	allowed.call(syscall.SYS_SCHED_GETAFFINITY)
	for cpu := 0; cpu < 64*len(allowed); cpu++ {
		var only cpuMask
		if only[cpu/64] = allowed[cpu/64] & (1 << (cpu % 64)); only[cpu/64] == 0 {
			continue
		}
		cpus = append(cpus, cpu)
		background(t, func(ended *atomic.Bool) {
			only.call(syscall.SYS_SCHED_SETAFFINITY)
			for !ended.Load() {
			}
			allowed.call(syscall.SYS_SCHED_SETAFFINITY)
		})
	}
	return cpus
}

// SpinInNewMountNamespace runs a busy process until the test ends, and returns its namespace's id.
func SpinInNewMountNamespace(t testing.TB) uint64 {
	command := exec.Command("sh", "-c", "while :; do :; done")
	command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	Start(t, command)
	var status syscall.Stat_t
	Check(t, syscall.Stat("/proc/"+strconv.Itoa(command.Process.Pid)+"/ns/mnt", &status))
	return status.Ino
}

// Start starts a command, and kills it at the end of the test.
func Start(t testing.TB, command *exec.Cmd) {
	t.Helper()
	Check(t, command.Start())
	t.Cleanup(func() {
		command.Process.Kill()
		command.Wait()
	})
}

// StartUntil is Start, and then waits for the command to print a match for pattern. It returns the
// match's first group.
func StartUntil(t testing.TB, command *exec.Cmd, pattern string) string {
	t.Helper()
	output := Closing(t, Must(os.Create(filepath.Join(t.TempDir(), "output"))))
	command.Stdout, command.Stderr = output, output
	Start(t, command)
	t.Cleanup(func() { t.Logf("%v printed:\n%s", command, Must(os.ReadFile(output.Name()))) })
	var match [][]byte
	Eventually(t, "it prints "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindSubmatch(Must(os.ReadFile(output.Name())))
		return match != nil
	})
	return string(match[1])
}
