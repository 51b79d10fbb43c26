// SPDX-License-Identifier: MIT

package peers

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cilium/ebpf"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunProfiled(m) }

// compileProgram leaves the example's NAME.bpf.o in the folder.
func compileProgram(t *testing.T, name, folder string) (object string) {
	object = filepath.Join(folder, name+".bpf.o")
	multiarch := strings.TrimSpace(testenv.Output(t, exec.Command("cc", "-print-multiarch")))
	testenv.Output(t, exec.Command("clang", "-target", "bpf", "-O2", "-g", "-idirafter", "/usr/include/"+multiarch,
		"-c", testenv.InCheckout("docs/examples/"+name+".bpf.c"), "-o", object))
	return object
}

func TestCiliumsProgramFiresOnEveryCPUBesideOurProfiler(t *testing.T) {
	testenv.NeedRoot(t)
	collection := testenv.Must(ebpf.LoadCollection(compileProgram(t, "attach", t.TempDir())))
	defer collection.Close()
	profiler := testenv.Closing(t, testenv.Must(perfattach.OpenProfiler(
		&perfattach.ProfilerOptions{Scope: perfattach.ProfileProcess, Source: perfattach.SourceBPF, SampleHz: 499})))
	testenv.Check(t, profiler.Start())

	set := testenv.Closing(t, testenv.Must(perfattach.Open("cpu-clock", &perfattach.SetOptions{SampleHz: 499})))
	program := collection.DetachProgram("count_firing")
	testenv.Check(t, set.Attach(program, nil))
	testenv.Check(t, program.Close())
	firings := func() (byCPU []uint64) {
		testenv.Check(t, collection.Maps["firings"].Lookup(uint32(0), &byCPU))
		return byCPU
	}
	cpus := testenv.SpinOnEveryCPU(t)
	for cpu, count := range firings() {
		if count != 0 {
			t.Errorf("it fired %d times on CPU %d before the start", count, cpu)
		}
	}
	testenv.Check(t, set.Start())
	for _, cpu := range cpus {
		testenv.Eventually(t, "it fires on each CPU", func() bool { return firings()[cpu] >= 50 })
	}

	testenv.Eventually(t, "there are samples", func() bool { return testenv.Must(profiler.Info()).Reported >= 50 })
	profile := testenv.Closing(t, testenv.Must(profiler.Take(context.Background())))
	testenv.Match(t, string(testenv.Must(profile.Render(perfattach.FormatFolded))), `testenv\.SpinOnEveryCPU`)
}

func TestCiliumsMapIsFilled(t *testing.T) {
	testenv.NeedRoot(t)
	array := testenv.Closing(t, testenv.Must(ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.PerfEventArray})))
	set := testenv.Closing(t, testenv.Must(perfattach.Open("page-faults", nil)))
	if filled, cpus := testenv.Must(set.FillMap(0, array)), testenv.Must(set.Info()).CPUs; filled != cpus {
		t.Errorf("filled %d entries for %d CPUs", filled, cpus)
	}
}

func TestTheAgentNamesTheStacksOfItsProgram(t *testing.T) {
	testenv.NeedRoot(t)
	output := testenv.Output(t, exec.Command(testenv.InCheckout("tests/install/agent.sh"), build(t, "./agent")))
	testenv.Match(t, output, `^the agent works$`)
}
