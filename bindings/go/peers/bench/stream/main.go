// SPDX-License-Identifier: MIT

// Stream times the records of a BPF program, read through the binding and through cilium/ebpf's
// perf.Reader. The contenders run alternately, and ratios are medians over the rounds.
package main

import (
	"context"
	"fmt"
	"log"
	"runtime"
	"sort"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/perf"
	"golang.org/x/sys/unix"
	"perfattach.invalid/perfattach"
)

const (
	rounds      = 15
	records     = 100_000 // They all fit a buffer, so none is lost.
	recordBytes = 32
	bufferBytes = 8 << 20
)

type contender struct {
	name   string
	sender *ebpf.Program
	// read returns once it has had `records` records. The sender calls finish after the last.
	read   func()
	finish func()
}

func main() {
	log.SetFlags(0)
	all := []contender{openCilium(), openOurs("perfattach, unordered", true), openOurs("perfattach, by time", false)}
	for _, together := range []bool{false, true} {
		turns := make([][]float64, len(all))
		for round := 0; round < rounds; round++ {
			for i := range all {
				next := (round + i) % len(all)
				turns[next] = append(turns[next], all[next].turn(together))
			}
		}
		title := map[bool]string{false: "Read from full buffers", true: "Read while they are written"}[together]
		fmt.Printf("%-28s %12s %9s   (%s)\n", title, "records/s", "x cilium", runtime.Version())
		for i, c := range all {
			ratios := make([]float64, rounds)
			for round := range ratios {
				ratios[round] = turns[i][round] / turns[0][round]
			}
			fmt.Printf("  %-26s %12.0f %9.2f\n", c.name, median(turns[i]), median(ratios))
		}
	}
}

// turn returns records per second.
func (c contender) turn(together bool) float64 {
	sent := make(chan struct{})
	start := time.Now()
	go func() {
		defer close(sent)
		// A signal would make the run start again. The thread ends with the goroutine.
		runtime.LockOSThread()
		check(unix.PthreadSigmask(unix.SIG_BLOCK, &unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, nil))
		must(c.sender.Run(&ebpf.RunOptions{Data: make([]byte, 14), Repeat: records}))
		c.finish()
	}()
	if !together {
		<-sent
		start = time.Now()
	}
	c.read()
	rate := records / time.Since(start).Seconds()
	<-sent
	return rate
}

func newSender() (*ebpf.Program, *ebpf.Map) {
	array := must(ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.PerfEventArray}))
	var code asm.Instructions
	for offset := int16(-recordBytes); offset < 0; offset += 8 {
		code = append(code, asm.StoreImm(asm.RFP, offset, 1, asm.DWord))
	}
	code = append(code,
		asm.LoadMapPtr(asm.R2, array.FD()), asm.LoadImm(asm.R3, 0xffffffff, asm.DWord),
		asm.Mov.Reg(asm.R4, asm.RFP), asm.Add.Imm(asm.R4, -recordBytes), asm.Mov.Imm(asm.R5, recordBytes),
		asm.FnPerfEventOutput.Call(), asm.Mov.Imm(asm.R0, 0), asm.Return())
	return must(ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.SocketFilter, Instructions: code, License: "Dual MIT/GPL"})), array
}

func openCilium() contender {
	sender, array := newSender()
	reader := must(perf.NewReader(array, bufferBytes))
	var record perf.Record
	return contender{"cilium/ebpf", sender, func() {
		for seen := 0; seen < records; seen += int(record.RawSample[0]) {
			check(reader.ReadInto(&record))
		}
	}, func() {}}
}

func openOurs(name string, unordered bool) contender {
	sender, array := newSender()
	stream := must(perfattach.OpenStream("bpf-output", &perfattach.StreamOptions{
		Fields: perfattach.FieldRaw, Unordered: unordered, BufferBytes: bufferBytes,
	}))
	must(stream.Set().FillMap(0, array))
	check(stream.Start())
	return contender{name, sender, func() {
		seen := 0
		stream.Records(context.Background())(func(record *perfattach.StreamRecord, err error) bool {
			check(err)
			seen += int(record.Raw[0])
			return true
		})
		if seen != records {
			log.Fatalf("%d records arrived, not %d", seen, records)
		}
		check(stream.Start())
	}, func() { check(stream.Stop()) }}
}

func median(values []float64) float64 {
	sorted := append([]float64{}, values...)
	sort.Float64s(sorted)
	return sorted[len(sorted)/2]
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
