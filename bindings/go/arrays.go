// SPDX-License-Identifier: MIT

package perfattach

import (
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// filler is a call that writes to an array, given its start, capacity and element size.
type filler[T any] func(first *T, capacity, size uintptr) (int, error)

// fill reuses rows if its capacity is enough, and otherwise allocates. It loops, because a CPU that
// comes online between needed and call adds rows.
func fill[T any](rows []T, needed func() (uint32, error), call filler[T]) ([]T, error) {
	var tooSmall error
	for {
		if cap(rows) > 0 {
			rows = rows[:cap(rows)]
			written, err := call(&rows[0], uintptr(len(rows)), unsafe.Sizeof(rows[0]))
			if !lacksCapacity(err) {
				return rows[:written], err
			}
			tooSmall = err
		}
		need, err := needed()
		if err != nil {
			return rows[:0], err
		}
		if tooSmall != nil && int(need) <= cap(rows) {
			return rows[:0], tooSmall
		}
		rows = make([]T, 0, need+1) // Never empty, so that the call is made and checks its arguments.
	}
}

func lacksCapacity(err error) bool {
	details, fromLibrary := err.(*raw.Error)
	return fromLibrary && details.Reason == raw.PERFATTACH_REASON_CAPACITY
}

// firstOf returns nil for an empty slice.
func firstOf[T any](elements []T) *T {
	if len(elements) == 0 {
		return nil
	}
	return &elements[0]
}

func exactly(count uint32) func() (uint32, error) {
	return func() (uint32, error) { return count, nil }
}

// list returns a call's rows in their public form.
func list[T, P any](needed func() (uint32, error), call filler[T], convert func(*T) P) ([]P, error) {
	rows, err := fill(nil, needed, call)
	if err != nil {
		return nil, err
	}
	converted := make([]P, len(rows))
	for i := range rows {
		converted[i] = convert(&rows[i])
	}
	return converted, nil
}

// describe makes one of the get_info calls.
func describe[T, I any](object *T, call func(*T, *I, uintptr) (int, error)) (I, error) {
	var info I
	_, err := call(object, &info, unsafe.Sizeof(info))
	return info, err
}
