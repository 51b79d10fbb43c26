// SPDX-License-Identifier: MIT

//go:build !cgo || !linux

package raw

import (
	"fmt"
	"unsafe"
)

var errNoCgo = fmt.Errorf("%w: build this program for Linux with CGO_ENABLED=1", ErrUnavailable)

// Load fails, as there is no loader to call.
func Load(string) error { return errNoCgo }

// LoadBytes fails too.
func LoadBytes([]byte) error { return errNoCgo }

// Allocate returns Go memory, as no C code will see it.
func Allocate(size uintptr) unsafe.Pointer { return unsafe.Pointer(&make([]uint64, size/8+1)[0]) }

// Free leaves the block to the garbage collector.
func Free(unsafe.Pointer) {}

// Duplicate fails, as there is no descriptor to copy.
func Duplicate(int32) (uintptr, error) { return 0, errNoCgo }
