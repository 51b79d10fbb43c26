// SPDX-License-Identifier: MIT

// Stat counts the events of its own process while it fills some memory.
package main

import (
	"bytes"
	"fmt"
	"log"

	"perfattach.invalid/perfattach"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	set, err := perfattach.Open("{task-clock,page-faults},{cycles,instructions}",
		&perfattach.SetOptions{Scope: perfattach.ScopeProcess, BestEffort: true})
	if err != nil {
		return err
	}
	defer set.Close()
	events, err := set.Events()
	if err != nil {
		return err
	}

	if err := set.Start(); err != nil {
		return err
	}
	filled := bytes.Repeat([]byte{1}, 64<<20)
	counts, err := set.Read(perfattach.AllGroups, nil)
	if err != nil {
		return err
	}

	fmt.Printf("Filling %d MiB took:\n", len(filled)>>20)
	for i, event := range events {
		if event.Reason != perfattach.ReasonNone {
			fmt.Printf("%-14s %v (%v)\n", event.Name, counts[i], event.Reason)
		} else {
			fmt.Printf("%-14s %v %s\n", event.Name, counts[i], event.Unit)
		}
	}
	return nil
}
