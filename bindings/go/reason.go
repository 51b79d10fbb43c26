// SPDX-License-Identifier: MIT

package perfattach

import "perfattach.invalid/perfattach/internal/raw"

// Reason is the cause of an [Error]. It is an error itself, to be passed to errors.Is. A newer
// library may return reasons that are not listed here.
type Reason uint32

// The reasons.
const (
	ReasonNone            Reason = raw.PERFATTACH_REASON_NONE             // Nothing is wrong.
	ReasonSystem          Reason = raw.PERFATTACH_REASON_SYSTEM           // A failure with no more specific reason; see Errno.
	ReasonInvalidArgument Reason = raw.PERFATTACH_REASON_INVALID_ARGUMENT // A bad pointer, size, flag, index or option.
	ReasonCapacity        Reason = raw.PERFATTACH_REASON_CAPACITY         // The caller's array is too small.
	ReasonLimit           Reason = raw.PERFATTACH_REASON_LIMIT            // The input is beyond a stated limit.
	ReasonNoMemory        Reason = raw.PERFATTACH_REASON_NO_MEMORY        // An allocation failed.
	ReasonFDLimit         Reason = raw.PERFATTACH_REASON_FD_LIMIT         // Too few file descriptors are left.
	ReasonForked          Reason = raw.PERFATTACH_REASON_FORKED           // The handle belongs to a parent process.
	ReasonSyntax          Reason = raw.PERFATTACH_REASON_SYNTAX           // The event string is malformed.
	ReasonUnknownEvent    Reason = raw.PERFATTACH_REASON_UNKNOWN_EVENT    // No event, PMU, term or symbol has this name.
	ReasonUnsupported     Reason = raw.PERFATTACH_REASON_UNSUPPORTED      // This machine cannot count the event as asked.
	ReasonNoPMU           Reason = raw.PERFATTACH_REASON_NO_PMU           // The machine has no hardware counters.
	ReasonKernelOnly      Reason = raw.PERFATTACH_REASON_KERNEL_ONLY      // The event needs kernel mode, which is excluded.
	ReasonGroupTooLarge   Reason = raw.PERFATTACH_REASON_GROUP_TOO_LARGE  // The group does not fit on the PMU.
	ReasonBusy            Reason = raw.PERFATTACH_REASON_BUSY             // The counters or breakpoints are in use elsewhere.
	ReasonPermission      Reason = raw.PERFATTACH_REASON_PERMISSION       // A missing capability or a sysctl denies access.
	ReasonSeccomp         Reason = raw.PERFATTACH_REASON_SECCOMP          // A seccomp filter blocks the syscall.
	ReasonOldKernel       Reason = raw.PERFATTACH_REASON_OLD_KERNEL       // The kernel lacks a feature.
	ReasonNotMounted      Reason = raw.PERFATTACH_REASON_NOT_MOUNTED      // procfs, sysfs, tracefs or cgroupfs is missing.
	ReasonSampleRate      Reason = raw.PERFATTACH_REASON_SAMPLE_RATE      // The rate is above the kernel's limit.
	ReasonBadCPU          Reason = raw.PERFATTACH_REASON_BAD_CPU          // The CPU list is malformed or not online.
	ReasonNoTarget        Reason = raw.PERFATTACH_REASON_NO_TARGET        // The thread, process or cgroup does not exist.
	ReasonBadProgram      Reason = raw.PERFATTACH_REASON_BAD_PROGRAM      // The fd is not a BPF program of a suitable type.
	ReasonBadMap          Reason = raw.PERFATTACH_REASON_BAD_MAP          // The fd is not a BPF map of a suitable type or size.
	ReasonNeverFires      Reason = raw.PERFATTACH_REASON_NEVER_FIRES      // The event would never run the program.
	ReasonNotHonoured     Reason = raw.PERFATTACH_REASON_NOT_HONOURED     // The kernel would ignore the scope or cookie.
	ReasonAttached        Reason = raw.PERFATTACH_REASON_ATTACHED         // The event already has a program.
	ReasonNotAttached     Reason = raw.PERFATTACH_REASON_NOT_ATTACHED     // The event has no program.
	ReasonIdle            Reason = raw.PERFATTACH_REASON_IDLE             // The set or its target has not run.
	ReasonGap             Reason = raw.PERFATTACH_REASON_GAP              // A CPU or thread went uncounted for a time.
	ReasonCutOff          Reason = raw.PERFATTACH_REASON_CUT_OFF          // The kernel stopped counting a target that is still alive.
)

// String names the reason for logs and metrics, such as no_pmu.
func (r Reason) String() string {
	if name, known := raw.ReasonNames[uint32(r)]; known {
		return name
	}
	if name, err := raw.ReasonName(uint32(r)); err == nil {
		return raw.String(name)
	}
	return "unknown"
}

func (r Reason) Error() string { return r.String() }
