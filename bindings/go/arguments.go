// SPDX-License-Identifier: MIT

package perfattach

import (
	"math"
	"reflect"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// arguments converts Go values to C values. err reports the first one that C would misread.
type arguments struct {
	blocks []unsafe.Pointer
	err    error
}

func (a *arguments) free() {
	for _, block := range a.blocks {
		raw.Free(block)
	}
}

func (a *arguments) refuse(err error) {
	if a.err == nil {
		a.err = err
	}
}

func allocate[T any](a *arguments, count int) []T {
	var element T
	block := raw.Allocate(uintptr(count) * unsafe.Sizeof(element))
	if block == nil {
		a.refuse(&Error{Reason: ReasonNoMemory, Errno: syscall.ENOMEM, CPU: -1, Event: -1, Message: "out of memory"})
		return make([]T, count)
	}
	a.blocks = append(a.blocks, block)
	return unsafe.Slice((*T)(block), count)
}

func checkText(name, text string) error {
	if strings.IndexByte(text, 0) >= 0 {
		return invalid("%s contains a NUL byte", name)
	}
	return nil
}

func (a *arguments) text(name, text string) *byte {
	a.refuse(checkText(name, text))
	copied := allocate[byte](a, len(text)+1)
	copy(copied, text)
	return &copied[0]
}

// optionalText returns NULL for "".
func (a *arguments) optionalText(name, text string) *byte {
	if text == "" {
		return nil
	}
	return a.text(name, text)
}

func (a *arguments) texts(name string, texts []string) **byte {
	if len(texts) == 0 {
		return nil
	}
	copied := allocate[*byte](a, len(texts))
	for i, text := range texts {
		copied[i] = a.text(name, text)
	}
	return &copied[0]
}

func (a *arguments) number(name string, number int) uint32 {
	if number < 0 || number > math.MaxInt32 {
		a.refuse(invalid("%s is %d, which is not between 0 and %d", name, number, math.MaxInt32))
	}
	return uint32(number)
}

// indexOrAll also accepts AllGroups and AllEvents, which are -1 here and all ones in C.
func (a *arguments) indexOrAll(name string, index int, all uint32) uint32 {
	if index == -1 {
		return all
	}
	return a.number(name, index)
}

func (a *arguments) amount(name string, amount int64) uint64 {
	if amount < 0 {
		a.refuse(invalid("%s is negative", name))
	}
	return uint64(amount)
}

// milliseconds rounds up, so that a short time does not become 0, which is the default.
func (a *arguments) milliseconds(name string, duration time.Duration) uint32 {
	const longest = math.MaxInt32 * time.Millisecond
	if duration < 0 || duration > longest {
		a.refuse(invalid("%s is %v, which is not between 0 and %v", name, duration, longest))
	}
	return uint32((duration + time.Millisecond - 1) / time.Millisecond)
}

// descriptor returns owner's file descriptor. The caller must keep owner alive, as a finalizer may
// close the descriptor.
func (a *arguments) descriptor(name string, owner Descriptor) int32 {
	if value := reflect.ValueOf(owner); owner == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		a.refuse(invalid("%s is nil", name))
		return -1
	}
	return int32(a.number("the descriptor of "+name, owner.FD()))
}

func flagIf(wanted bool, flag uint32) uint32 {
	if wanted {
		return flag
	}
	return 0
}

func orDefault[T any](options *T) *T {
	if options == nil {
		return new(T)
	}
	return options
}
