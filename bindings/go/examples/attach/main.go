// SPDX-License-Identifier: MIT

//go:build linux

// Attach runs a BPF program 99 times a second on every CPU, and prints how often it fired on each.
// It needs root, or CAP_PERFMON and CAP_BPF.
package main

import (
	"fmt"
	"log"
	"runtime"
	"time"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/tinybpf"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	set, err := perfattach.Open("cpu-clock", &perfattach.SetOptions{SampleHz: 99})
	if err != nil {
		return err
	}
	defer set.Close()

	// Any loader works if its programs have a method FD() int, as cilium/ebpf's do.
	program, firings, err := tinybpf.LoadCounter()
	if err != nil {
		return err
	}
	defer program.Close()
	defer firings.Close()

	if err := set.Attach(program, nil); err != nil {
		return err
	}
	if err := set.Start(); err != nil {
		return err
	}
	keepCPUsBusy(time.Second)
	if err := set.Stop(); err != nil {
		return err
	}

	cpus, err := set.CPUs()
	if err != nil {
		return err
	}
	for _, cpu := range cpus {
		count, err := firings.Lookup(uint32(cpu.Number))
		if err != nil {
			return err
		}
		fmt.Printf("CPU %d: fired %d times\n", cpu.Number, count)
	}
	return nil
}

// Some kernels take no samples on an idle CPU.
func keepCPUsBusy(duration time.Duration) {
	end := time.Now().Add(duration)
	for i := 0; i < runtime.NumCPU(); i++ {
		go func() {
			for time.Now().Before(end) {
			}
		}()
	}
	time.Sleep(duration)
}
