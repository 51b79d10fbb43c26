// SPDX-License-Identifier: MIT

package perfattach_test

import (
	"os"
	"testing"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
	"perfattach.invalid/perfattach/internal/tinybpf"
)

func TestAProgramFiresOncePerEventUntilItIsDetached(t *testing.T) {
	testenv.NeedRoot(t)
	set := openOnThread(t, "minor-faults,page-faults", perfattach.SetOptions{SamplePeriod: 1})
	program, firings, err := tinybpf.LoadCounter()
	check(t, err)
	defer firings.Close()
	fired := func() (sum uint64) {
		for cpu := uint32(0); cpu < tinybpf.MaxCPUs; cpu++ {
			sum += must(firings.Lookup(cpu))
		}
		return sum
	}
	second := &perfattach.AttachOptions{Event: 1}
	check(t, set.Attach(program, second))
	wantError(t, set.Attach(program, second), perfattach.ReasonAttached)
	check(t, program.Close())
	wantEqual(t, "attached", must(set.Events())[1].Attachment != perfattach.AttachmentNone, true)

	check(t, set.Start())
	testenv.TouchPages(t, pages)()
	check(t, set.Stop())
	faults := must(set.Read(1, nil))[0]
	wantFaults(t, faults, pages)
	wantEqual(t, "firings", fired(), faults.Raw)

	check(t, set.Detach(1))
	wantError(t, set.Detach(1), perfattach.ReasonNotAttached)
	check(t, set.Start())
	testenv.TouchPages(t, pages)()
	wantEqual(t, "firings after the detach", fired(), faults.Raw)
}

func TestAFileIsNoProgram(t *testing.T) {
	set := openOnThread(t, "cpu-clock", perfattach.SetOptions{SampleHz: 99})
	file := testenv.Closing(t, must(os.Open(os.DevNull)))
	wantError(t, set.Attach(perfattach.RawFD(file.Fd()), nil), perfattach.ReasonBadProgram)
}

func TestFillMap(t *testing.T) {
	testenv.NeedRoot(t)
	set := testenv.Closing(t, must(perfattach.Open("page-faults", nil)))
	array := testenv.Closing(t, must(tinybpf.NewMap(tinybpf.PerfEventArray, 4, 4)))
	wantEqual(t, "entries", must(set.FillMap(0, array)), must(set.Info()).CPUs)
	hash := testenv.Closing(t, must(tinybpf.NewMap(tinybpf.Hash, 4, 4)))
	wantError(t, errorOf(set.FillMap(0, hash)), perfattach.ReasonBadMap)
}
