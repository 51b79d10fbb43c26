// SPDX-License-Identifier: MIT

//go:build linux

// Package tinybpf loads one fixed BPF program, so that the attach example and the tests need no
// loader. A real program would use one, such as cilium/ebpf.
package tinybpf

import (
	"fmt"
	"runtime"
	"syscall"
	"unsafe"
)

// MaxCPUs is the number of entries in a map.
const MaxCPUs = 4096

// The types of map, from <linux/bpf.h>.
const (
	Hash           = 1
	Array          = 2
	PerfEventArray = 4
)

const (
	commandCreateMap   = 0
	commandLookup      = 1
	commandLoadProgram = 5
	programPerfEvent   = 7
)

// The structs below are laid out for these machines, which are 64-bit and little-endian.
var syscallNumbers = map[string]uintptr{"amd64": 321, "arm64": 280, "riscv64": 280, "ppc64le": 361}

// Object is a map or a program.
type Object int

// FD returns the object's file descriptor.
func (o Object) FD() int { return int(o) }

// Close closes the file descriptor.
func (o Object) Close() error { return syscall.Close(int(o)) }

func bpf[Attr any](command uintptr, attr *Attr) (Object, error) {
	number, known := syscallNumbers[runtime.GOARCH]
	if !known {
		return -1, fmt.Errorf("this loader does not know %s", runtime.GOARCH)
	}
	for {
		result, _, errno := syscall.Syscall(number, command, uintptr(unsafe.Pointer(attr)), unsafe.Sizeof(*attr))
		if errno == 0 {
			return Object(result), nil
		}
		if errno != syscall.EAGAIN { // A signal interrupts the verifier.
			return -1, fmt.Errorf("bpf: %w", errno)
		}
	}
}

// NewMap makes a map.
func NewMap(mapType, keySize, valueSize uint32) (Object, error) {
	return bpf(commandCreateMap, &[4]uint32{mapType, keySize, valueSize, MaxCPUs})
}

// Lookup reads an entry of an array of 64-bit values.
func (o Object) Lookup(key uint32) (value uint64, err error) {
	_, err = bpf(commandLookup, &struct {
		fd    uint64
		key   *uint32
		value *uint64
	}{uint64(o), &key, &value})
	return value, err
}

type instruction struct {
	code, registers uint8 // The source is the high half of registers, and the destination the low.
	offset          int16
	immediate       int32
}

// LoadCounter loads a perf_event program that counts its runs in an array, keyed by CPU.
func LoadCounter() (program, firings Object, err error) {
	if firings, err = NewMap(Array, 4, 8); err != nil {
		return -1, -1, err
	}
	code := []instruction{
		{0x85, 0x00, 0, 8},                  // r0 = bpf_get_smp_processor_id()
		{0x63, 0x0a, -4, 0},                 // key = r0
		{0xbf, 0xa2, 0, 0},                  // r2 = the frame pointer
		{0x07, 0x02, 0, -4},                 // r2 = &key
		{0x18, 0x11, 0, int32(firings)}, {}, // r1 = firings
		{0x85, 0x00, 0, 1}, // r0 = bpf_map_lookup_elem(r1, r2)
		{0x15, 0x00, 2, 0}, // if r0 == 0, skip two
		{0xb7, 0x01, 0, 1}, // r1 = 1
		{0xdb, 0x10, 0, 0}, // *r0 += r1
		{0xb7, 0x00, 0, 0}, // r0 = 0
		{0x95, 0x00, 0, 0}, // return r0
	}
	program, err = bpf(commandLoadProgram, &struct {
		programType, length uint32
		code                *instruction
		license             *byte
	}{programPerfEvent, uint32(len(code)), &code[0], &[]byte("Dual MIT/GPL\x00")[0]})
	if err != nil {
		firings.Close()
		return -1, -1, err
	}
	return program, firings, nil
}
