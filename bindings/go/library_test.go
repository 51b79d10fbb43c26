// SPDX-License-Identifier: MIT

package perfattach_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

// inNewProcess runs the test again in a process that has loaded no library. It passes the path of the
// one that the loader would find.
func inNewProcess(t *testing.T, test func(library string)) {
	const variable = "PERFATTACH_TEST_LIBRARY"
	if library := os.Getenv(variable); library != "" {
		test(library)
		return
	}
	testenv.NeedCounting(t)
	command := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), variable+"="+testenv.Library(t))
	testenv.Match(t, testenv.Output(t, command), "^--- PASS: "+t.Name())
}

func TestAnOlderLibraryFailsOnlyTheCallThatItLacks(t *testing.T) {
	inNewProcess(t, func(library string) {
		older := filepath.Join(t.TempDir(), "older.so")
		renamed := bytes.ReplaceAll(must(os.ReadFile(library)), []byte("perfattach_meter_open"), []byte("perfattach_meter_gone"))
		check(t, os.WriteFile(older, renamed, 0o755))
		check(t, perfattach.Load(older))

		_, err := perfattach.OpenMeter("task-clock", nil)
		wantError(t, err, perfattach.ErrOldLibrary)
		testenv.Match(t, err.Error(), "lacks perfattach_meter_open; install a newer")
		wantFaults(t, must(perfattach.Measure("page-faults", testenv.TouchPages(t, pages)))[0].Count, pages)
	})
}

func TestAFailedLoadCanBeRetried(t *testing.T) {
	inNewProcess(t, func(library string) {
		err := perfattach.Load(library + ".absent")
		wantError(t, err, perfattach.ErrUnavailable)
		testenv.Match(t, err.Error(), `\.absent.*install libperfattach`)
		err = perfattach.Load("libm.so.6")
		wantError(t, err, perfattach.ErrUnavailable)
		testenv.Match(t, err.Error(), "is some other library")
		testenv.Match(t, must(perfattach.Version()), `^\d+\.\d+\.\d+$`)
	})
}

func TestTheLibraryIsLoadedOnce(t *testing.T) {
	check(t, perfattach.Load(testenv.Library(t)))
	wantError(t, perfattach.Load("libm.so.6"), perfattach.ErrAlreadyLoaded)
}

func TestLoadingFromBytes(t *testing.T) {
	inNewProcess(t, func(library string) {
		image := must(os.ReadFile(library))
		otherFile := filepath.Join(t.TempDir(), "other.so")
		testenv.Output(t, exec.Command("cc", "-shared", "-Wl,-z,nodelete", "-xc", os.DevNull, "-o", otherFile))
		other := must(os.ReadFile(otherFile))
		descriptors := len(must(os.ReadDir("/proc/self/fd")))
		for _, bad := range [][]byte{nil, image[:len(image)/2], bytes.Repeat([]byte("text"), 100)} {
			err := perfattach.LoadBytes(bad)
			wantError(t, err, perfattach.ErrUnavailable)
			testenv.Match(t, err.Error(), "not a whole ELF file")
		}
		// It stays loaded, under the path that the next would get.
		testenv.Match(t, perfattach.LoadBytes(other).Error(), "is some other library")

		check(t, perfattach.LoadBytes(image))
		check(t, perfattach.LoadBytes(image))
		check(t, perfattach.Load(""))
		wantError(t, perfattach.LoadBytes(other), perfattach.ErrAlreadyLoaded)
		wantError(t, perfattach.Load(library), perfattach.ErrAlreadyLoaded)
		wantEqual(t, "descriptors", len(must(os.ReadDir("/proc/self/fd"))), descriptors)
		for i := range image {
			image[i] = 0
		}
		wantFaults(t, must(perfattach.Measure("page-faults", testenv.TouchPages(t, pages)))[0].Count, pages)
		testenv.Match(t, string(must(os.ReadFile("/proc/self/maps"))), "/memfd:libperfattach")
	})
}
