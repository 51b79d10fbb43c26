// SPDX-License-Identifier: MIT

package perfattach

import (
	"sort"
	"sync"
	"unsafe"
)

// handle owns an object of the library, and keeps close from overlapping any other call on that
// object.
type handle[T any] struct {
	lock   sync.RWMutex
	object *T
}

func (h *handle[T]) use(call func(*T) (int, error)) error {
	h.lock.RLock()
	defer h.lock.RUnlock()
	if h.object == nil {
		return ErrClosed
	}
	_, err := call(h.object)
	return public(err)
}

// useAll is like handle.use, for several handles. It locks each once, and always in one order,
// because a Close that is waiting blocks further readers.
func useAll[T any](handles []*handle[T], call func([]*T) (int, error)) error {
	ordered := append([]*handle[T](nil), handles...)
	sort.Slice(ordered, func(i, j int) bool {
		return uintptr(unsafe.Pointer(ordered[i])) < uintptr(unsafe.Pointer(ordered[j]))
	})
	for i, h := range ordered {
		if i == 0 || h != ordered[i-1] {
			h.lock.RLock()
			defer h.lock.RUnlock()
		}
	}
	objects := make([]*T, len(handles))
	for i, h := range handles {
		if objects[i] = h.object; h.object == nil {
			return ErrClosed
		}
	}
	_, err := call(objects)
	return public(err)
}

func (h *handle[T]) close(free func(*T) error) error {
	h.lock.Lock()
	defer h.lock.Unlock()
	object := h.object
	if object == nil {
		return nil
	}
	h.object = nil
	return free(object)
}

// get is like handle.use, for a call that returns a result.
func get[T, R any](h *handle[T], call func(*T) (R, error)) (result R, err error) {
	err = h.use(func(object *T) (_ int, err error) {
		result, err = call(object)
		return 0, err
	})
	return result, err
}
