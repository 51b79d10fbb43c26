// SPDX-License-Identifier: MIT

// Agent shows where a process takes page faults: it attaches docs/examples/agent.bpf.c, streams
// that program's reports, and names their stacks. Run it as root:
//
//	agent agent.bpf.o PID SECONDS
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"perfattach.invalid/perfattach"
)

// report is struct report of agent.h.
type report struct {
	address, depth uint64
	stack          [16]uint64
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: agent agent.bpf.o PID SECONDS")
	}
	objects := must(ebpf.LoadCollection(os.Args[1]))
	defer objects.Close()
	symbolizer := must(perfattach.OpenSymbolizer(nil))
	defer symbolizer.Close()

	stream := must(perfattach.OpenStream("bpf-output", nil))
	defer stream.Close()
	must(stream.Set().FillMap(0, objects.Maps["reports"]))
	check(stream.Start())

	faults := must(perfattach.Open("page-faults", &perfattach.SetOptions{
		Scope: perfattach.ScopeProcess, PID: must(strconv.Atoi(os.Args[2])), Children: true, SamplePeriod: 100,
	}))
	defer faults.Close()
	check(faults.Attach(objects.Programs["on_fault"], nil))
	check(faults.Start())
	time.AfterFunc(must(time.ParseDuration(os.Args[3]+"s")), func() {
		check(faults.Stop())
		check(stream.Stop())
	})

	// From Go 1.23 on: for record, err := range stream.Records(ctx).
	stream.Records(context.Background())(func(record *perfattach.StreamRecord, err error) bool {
		check(err)
		if record.Kind == perfattach.RecordLost {
			fmt.Println(record.Lost, "reports were lost")
		} else if record.Kind == perfattach.RecordSample {
			printReport(symbolizer, record.PID, (*report)(unsafe.Pointer(&record.Raw[0])))
		}
		return true
	})
}

func printReport(symbolizer *perfattach.Symbolizer, pid int, r *report) {
	fmt.Printf("%d touched %#x\n", pid, r.address)
	if pid == 0 {
		return // It is in another pid namespace, and 0 would mean this process.
	}
	names, err := symbolizer.Name(r.stack[:r.depth], &perfattach.NameOptions{PID: pid, Stack: true})
	if err != nil {
		fmt.Println("   ", err)
	}
	for _, frames := range names.Frames {
		for _, frame := range frames {
			fmt.Printf("    %s (%s)\n", frame.Function, frame.File)
		}
	}
}

func must[T any](result T, err error) T {
	check(err)
	return result
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
