// SPDX-License-Identifier: MIT

// Package raw wraps each function of the C API. The first call loads the library. A call that fails
// returns an *Error, or wraps one of the errors below.
package raw

import (
	"bytes"
	"errors"
	"syscall"
	"unsafe"
)

// The failures that come before any call reaches the library.
var (
	ErrUnavailable   = errors.New("perfattach: libperfattach is unavailable")
	ErrOldLibrary    = errors.New("perfattach: libperfattach is too old")
	ErrAlreadyLoaded = errors.New("perfattach: another libperfattach is in use")
)

func (e *Error) Error() string {
	if length := bytes.IndexByte(e.Message[:], 0); length > 0 {
		return string(e.Message[:length])
	}
	return syscall.Errno(e.Code).Error()
}

// Bytes returns a C string's bytes without its NUL, and does not copy them.
func Bytes(text *byte) []byte {
	length := 0
	for text != nil && *(*byte)(unsafe.Add(unsafe.Pointer(text), length)) != 0 {
		length++
	}
	return unsafe.Slice(text, length)
}

// String copies a C string.
func String(text *byte) string { return string(Bytes(text)) }
