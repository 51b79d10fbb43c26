// SPDX-License-Identifier: MIT

package peers

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"perfattach.invalid/perfattach/internal/testenv"
)

func TestGoSamples(t *testing.T) {
	testenv.NeedRoot(t)
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	folder, seen := t.TempDir(), map[string]bool{}
	compileProgram(t, "attach", folder)
	testenv.Output(t, exec.Command("cp", testenv.Library(t), filepath.Join(folder, "libperfattach.so.0")))
	for _, page := range []string{"docs/go.md", "docs/continuous.md", "README.md"} {
		for _, sample := range testenv.Samples(t, page, "go") {
			if !seen[sample] && !isBenchmark(sample) {
				t.Run(page, func(t *testing.T) { runSample(t, sample, folder) })
			}
			seen[sample] = true
		}
	}
	if len(seen) == 0 {
		t.Error("there are no samples")
	}
}

func isBenchmark(sample string) bool { return strings.Contains(sample, "*testing.B") }

func runSample(t *testing.T, sample, folder string) {
	source := filepath.Join(folder, "main.go")
	testenv.Check(t, os.WriteFile(source, []byte(sample), 0o644))
	command := exec.Command(build(t, source))
	command.Dir = folder
	if strings.Contains(sample, "http.Serve(") {
		url := testenv.StartUntil(t, command, `go tool pprof (http://127\.0\.0\.1:\S+)\n`)
		testenv.Match(t, testenv.Output(t, testenv.Pprof(t, "-seconds=1", "-top", url)), `^Type: cpu$`)
		return
	}
	testenv.Match(t, testenv.Output(t, command), promisedOutput(sample))
}

// promisedOutput is the pattern for a sample's comment, such as "// Such as: faults: 12". Its numbers
// stand for any that are positive. A sample that promises nothing must still print something.
func promisedOutput(sample string) string {
	promise := regexp.MustCompile(`// Such as: (.*)`).FindStringSubmatch(sample)
	if promise == nil {
		return `\S`
	}
	return regexp.MustCompile(`\b[1-9]\d*`).ReplaceAllLiteralString(regexp.QuoteMeta(promise[1]), `[1-9]\d*`)
}
