// SPDX-License-Identifier: MIT

package perfattach

import (
	"errors"
	"fmt"
	"syscall"

	"perfattach.invalid/perfattach/internal/raw"
)

// The errors that are not an [Error]. Test for them with errors.Is.
var (
	// ErrUnavailable means that the library cannot be loaded, or that the program has no cgo.
	ErrUnavailable = raw.ErrUnavailable
	// ErrOldLibrary means that the library lacks this call. Its other calls work.
	ErrOldLibrary = raw.ErrOldLibrary
	// ErrAlreadyLoaded means that [Load] came too late to choose the library.
	ErrAlreadyLoaded = raw.ErrAlreadyLoaded
	// ErrClosed means that the receiver was closed, or never opened.
	ErrClosed = errors.New("perfattach: use after Close")
)

// Error says what failed, why, and what to do about it. errors.Is matches its Reason and its Errno,
// and so also errors such as fs.ErrPermission.
type Error struct {
	Reason  Reason
	Errno   syscall.Errno
	CPU     int // The CPU at fault, or -1.
	Event   int // The index of the event at fault, or -1.
	Message string
}

func (e *Error) Error() string { return "perfattach: " + e.Message }

// Is tells whether target is the error's Reason.
func (e *Error) Is(target error) bool { return target == error(e.Reason) }

// Unwrap returns the error's Errno, if it has one.
func (e *Error) Unwrap() error {
	if e.Errno == 0 {
		return nil
	}
	return e.Errno
}

// errorFrom returns nil if nothing is wrong.
func errorFrom(details *raw.Error) *Error {
	if details.Reason == raw.PERFATTACH_REASON_NONE && details.Code == 0 {
		return nil
	}
	return &Error{
		Reason: Reason(details.Reason), Errno: syscall.Errno(details.Code),
		CPU: int(details.Cpu), Event: int(details.Event), Message: details.Error(),
	}
}

// public converts a *raw.Error to an *Error, and returns other errors unchanged.
func public(err error) error {
	if details, fromLibrary := err.(*raw.Error); fromLibrary {
		return errorFrom(details)
	}
	return err
}

func invalid(layout string, values ...any) error {
	return &Error{
		Reason: ReasonInvalidArgument, Errno: syscall.EINVAL,
		CPU: -1, Event: -1, Message: fmt.Sprintf(layout, values...),
	}
}
