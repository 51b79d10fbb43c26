// SPDX-License-Identifier: MIT

package main

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"perfattach.invalid/perfattach"
	"perfattach.invalid/perfattach/internal/testenv"
)

func delta(t *testing.T, path string, value int, state perfattach.State, flags perfattach.CountFlags) perfattach.Cgroup {
	cgroup := perfattach.Cgroup{Path: path, Counts: make([]perfattach.Count, 1)}
	text := fmt.Sprintf(`{"Value": %d, "State": %d, "Flags": %d}`, value, state, flags)
	testenv.Check(t, json.Unmarshal([]byte(text), &cgroup.Counts[0]))
	return cgroup
}

func TestTotalsKeepCaveatsAndForgetWhatIsGone(t *testing.T) {
	start, sums := time.Now(), totalsByPath{}
	sums.add([]perfattach.Cgroup{
		delta(t, "/shared", 10, perfattach.StateScaled, perfattach.CountPartial),
		delta(t, "/gone", 5, perfattach.StateExact, perfattach.CountEnded),
	}, start)
	sums.add([]perfattach.Cgroup{
		delta(t, "/shared", 3, perfattach.StateExact, 0),
		delta(t, "/starved", 0, perfattach.StateNotCounted, perfattach.CountStarved),
	}, start.Add(time.Minute))
	for path, want := range map[string]string{"/shared": "true 13 [scaled partial]", "/gone": "true 5 []", "/starved": "false 0 [starved]"} {
		total := sums[path].totals[0]
		if got := fmt.Sprint(total.counted, total.value, total.caveats()); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
	sums.forgetBefore(start.Add(time.Second))
	if sums["/gone"] != nil || len(sums) != 2 {
		t.Errorf("got %v, want all but /gone", sums)
	}
}

func TestTotalsKeepCgroupsWithUnprintableNamesApart(t *testing.T) {
	first, second := delta(t, "/a?", 1, perfattach.StateExact, 0), delta(t, "/a?", 2, perfattach.StateExact, 0)
	first.ID, second.ID = 7, 8
	sums := totalsByPath{}
	sums.add([]perfattach.Cgroup{first, second}, time.Now())
	if got := fmt.Sprint(sums["/a?#7"].totals[0].value, sums["/a?#8"].totals[0].value); got != "1 2" {
		t.Errorf("got %s, want 1 2", got)
	}
}
