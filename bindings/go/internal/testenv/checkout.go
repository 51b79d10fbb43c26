// SPDX-License-Identifier: MIT

//go:build linux

package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// InCheckout returns the path of a file of the repository.
func InCheckout(name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(here, "../../../../..", name)
}

// Samples returns a page's code blocks in one language.
func Samples(t testing.TB, page, language string) (samples []string) {
	t.Helper()
	text, err := os.ReadFile(InCheckout(page))
	Check(t, err)
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllSubmatch(text, -1) {
		samples = append(samples, string(match[1]))
	}
	return samples
}

// ShellSample returns a command that runs, in a directory, the page's shell block that contains
// word.
func ShellSample(t testing.TB, page, word, folder string, settings ...string) *exec.Cmd {
	t.Helper()
	for _, sample := range Samples(t, page, "sh") {
		if strings.Contains(sample, word) {
			command := exec.Command("sh", "-euc", sample)
			command.Dir, command.Env = folder, append(append(os.Environ(), "CLONE="+InCheckout(".")), settings...)
			return command
		}
	}
	t.Fatalf("no shell block of %s has %s", page, word)
	return nil
}
