// SPDX-License-Identifier: MIT

// Profile samples its own process for a second, and prints the stacks in the folded format.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"perfattach.invalid/perfattach"
)

func main() {
	log.SetFlags(0)
	go work()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	profile, err := perfattach.Record(context.Background(), time.Second,
		&perfattach.ProfilerOptions{Scope: perfattach.ProfileProcess, SampleHz: 499})
	if err != nil {
		return err
	}
	defer profile.Close()
	info, err := profile.Info()
	if err != nil {
		return err
	}
	log.Printf("%d samples, %d lost", info.Taken, info.Lost)
	return profile.Write(os.Stdout, perfattach.FormatFolded)
}

// work spends time both in Go and in the kernel.
func work() {
	for fibonacci(8) > 0 {
		os.Getppid()
	}
}

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}
