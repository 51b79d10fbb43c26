// SPDX-License-Identifier: MIT

package peers

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	_ "golang.org/x/perf/benchmath" // So that go mod tidy keeps what benchstat needs.

	"perfattach.invalid/perfattach/internal/testenv"
)

// TestBenchstatReadsTheManualsBenchmark runs the sample that TestGoSamples leaves out.
func TestBenchstatReadsTheManualsBenchmark(t *testing.T) {
	testenv.NeedRoot(t)
	folder := t.TempDir()
	source, results := filepath.Join(folder, "sample_test.go"), filepath.Join(folder, "results")
	for _, sample := range testenv.Samples(t, "docs/go.md", "go") {
		if isBenchmark(sample) {
			testenv.Check(t, os.WriteFile(source, []byte(sample), 0o644))
		}
	}
	output := testenv.Output(t, exec.Command("go", "test", "-vet=off", "-ldflags=-w", "-bench=.", "-benchtime=3x", "-count=2", source))
	testenv.Check(t, os.WriteFile(results, []byte(output), 0o644))
	table := testenv.Output(t, exec.Command(build(t, "golang.org/x/perf/cmd/benchstat"), results, results))
	testenv.Match(t, table, `page-faults/op +vs base.*\nTouch\S* +2[56]\d\.\d ±`, `task-clock-sec/op +vs base`)
}
