// SPDX-License-Identifier: MIT

//go:build cgo && linux

package raw

// #include "trampolines.h"
import "C"

import (
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"
)

var (
	loading sync.Mutex
	// callable publishes each slot of the table, so that calls take no lock.
	callable [len(symbols)]atomic.Bool
)

func table() *[len(symbols)]unsafe.Pointer { return &C.perfattach_go_table }

// Load loads the library at path, or, if path is "", uses one that is already loaded or on the
// loader's search path.
func Load(path string) error { return publish(func() error { return fillTable(path) }) }

// LoadBytes loads the library from the contents of its file.
func LoadBytes(image []byte) error {
	return publish(func() error { return fillTableFromBytes(image) })
}

func publish(fill func() error) error {
	loading.Lock()
	defer loading.Unlock()
	if err := fill(); err != nil {
		return err
	}
	for slot, function := range table() {
		callable[slot].Store(function != nil)
	}
	return nil
}

func resolve(slot int) error {
	if err := Load(""); err != nil {
		return err
	}
	if !callable[slot].Load() {
		return fmt.Errorf("%w: it lacks %s; install a newer release", ErrOldLibrary, symbols[slot])
	}
	return nil
}
