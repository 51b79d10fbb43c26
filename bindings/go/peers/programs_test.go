// SPDX-License-Identifier: MIT

package peers

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"perfattach.invalid/perfattach/internal/testenv"
)

const (
	examples      = "perfattach.invalid/perfattach/examples/"
	statOutput    = `^page-faults +[1-9]\d*`
	profileOutput = `;main\.work;.*main\.fibonacci \d+$`
)

func withEnv(command *exec.Cmd, settings ...string) *exec.Cmd {
	command.Env = append(os.Environ(), settings...)
	return command
}

// build builds a package or file, with this module's dependencies.
func build(t *testing.T, target string, settings ...string) (program string) {
	program = filepath.Join(t.TempDir(), "program")
	testenv.Output(t, withEnv(exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", program, target), settings...))
	return program
}

func wantFailure(t *testing.T, command *exec.Cmd, pattern string) {
	t.Helper()
	output, err := command.CombinedOutput()
	if err == nil || command.ProcessState.ExitCode() != 1 {
		t.Errorf("%v: got %v, want exit status 1", command, err)
	}
	testenv.Match(t, string(output), pattern)
}

func linksTheLibrary(t *testing.T, program string) bool {
	libraries := testenv.Must(testenv.Closing(t, testenv.Must(elf.Open(program))).ImportedLibraries())
	return strings.Contains(strings.Join(libraries, " "), "libperfattach.so.0")
}

func TestExamples(t *testing.T) {
	for name, want := range map[string]string{"stat": statOutput, "profile": profileOutput, "attach": `^CPU \d+: fired [1-9]\d* times$`} {
		t.Run(name, func(t *testing.T) {
			testenv.NeedCounting(t)
			if name == "attach" {
				testenv.NeedRoot(t)
			}
			testenv.Match(t, testenv.Output(t, exec.Command(build(t, examples+name))), want)
		})
	}
}

func TestWithoutCgo(t *testing.T) {
	wantFailure(t, exec.Command(build(t, examples+"stat", "CGO_ENABLED=0")), "unavailable: .*CGO_ENABLED=1")
}

func TestLinkedThroughPkgConfig(t *testing.T) {
	testenv.NeedCounting(t)
	program := build(t, examples+"stat", "GOFLAGS=-tags=perfattach_pkgconfig")
	if !linksTheLibrary(t, program) {
		t.Error("the program does not link the library")
	}
	testenv.Match(t, testenv.Output(t, exec.Command(program)), statOutput)
}
