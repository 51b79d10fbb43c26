// SPDX-License-Identifier: MIT

//go:build cgo && linux

package raw

// #include "outcome.h"
import "C"
import "unsafe"

// Allocate returns zeroed C memory, or nil. Options may not point to Go's memory.
func Allocate(size uintptr) unsafe.Pointer { return C.calloc(1, C.size_t(size)) }

// Free frees a block from Allocate.
func Free(block unsafe.Pointer) { C.free(block) }

func failure(outcome C.struct_outcome) error {
	if outcome.error == nil {
		return &Error{Code: -int32(outcome.result), Reason: PERFATTACH_REASON_SYSTEM, Cpu: -1, Event: -1}
	}
	details := *(*Error)(unsafe.Pointer(outcome.error))
	Free(unsafe.Pointer(outcome.error))
	return &details
}
