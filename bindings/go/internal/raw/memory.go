// SPDX-License-Identifier: MIT

//go:build cgo && linux

package raw

// #include "outcome.h"
import "C"
import (
	"syscall"
	"unsafe"
)

// Allocate returns zeroed C memory, or nil. Options may not point to Go's memory.
func Allocate(size uintptr) unsafe.Pointer { return C.calloc(1, C.size_t(size)) }

// Free frees a block from Allocate.
func Free(block unsafe.Pointer) { C.free(block) }

// Duplicate returns a copy of a file descriptor, which an exec closes.
func Duplicate(fd int32) (uintptr, error) {
	const lowest = 3 // above the standard streams
	duplicate, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_DUPFD_CLOEXEC, lowest)
	if errno != 0 {
		return 0, &Error{Code: int32(errno), Reason: PERFATTACH_REASON_FD_LIMIT, Cpu: -1, Event: -1}
	}
	return duplicate, nil
}

func failure(outcome C.struct_outcome) error {
	if outcome.error == nil {
		return &Error{Code: -int32(outcome.result), Reason: PERFATTACH_REASON_SYSTEM, Cpu: -1, Event: -1}
	}
	details := *(*Error)(unsafe.Pointer(outcome.error))
	Free(unsafe.Pointer(outcome.error))
	return &details
}
