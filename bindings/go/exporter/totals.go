// SPDX-License-Identifier: MIT

package main

import (
	"fmt"
	"strings"
	"time"

	"perfattach.invalid/perfattach"
)

// overflowPath names the cgroups that had no slot in the table. Real paths start with "/".
const overflowPath = "overflow"

// totalsByPath sums a meter's deltas by path. A Prometheus counter must never decrease, and the
// meter's own totals can: when they are scaled, and when a cgroup is removed and made again.
type totalsByPath map[string]*cgroupTotals

type cgroupTotals struct {
	containerID string
	totals      []total // By event.
	lastSeen    time.Time
}

type total struct {
	value   uint64
	counted bool
	scaled  bool
	flags   perfattach.CountFlags
}

// A "?" in a path may stand for any unprintable byte, so only the id tells such cgroups apart.
func labelOf(cgroup perfattach.Cgroup) string {
	switch {
	case cgroup.Overflow:
		return overflowPath
	case strings.Contains(cgroup.Path, "?"):
		return fmt.Sprintf("%s#%d", cgroup.Path, cgroup.ID)
	}
	return cgroup.Path
}

func (m totalsByPath) add(deltas []perfattach.Cgroup, now time.Time) {
	for _, cgroup := range deltas {
		path := labelOf(cgroup)
		entry := m[path]
		if entry == nil {
			entry = &cgroupTotals{containerID: cgroup.ContainerID, totals: make([]total, len(cgroup.Counts))}
			m[path] = entry
		}
		entry.lastSeen = now
		for event, delta := range cgroup.Counts {
			entry.totals[event].add(delta)
		}
	}
}

func (m totalsByPath) forgetBefore(limit time.Time) {
	for path, entry := range m {
		if entry.lastSeen.Before(limit) {
			delete(m, path)
		}
	}
}

func (t *total) add(delta perfattach.Count) {
	value, counted := delta.Value()
	t.value += value
	t.counted = t.counted || counted
	t.scaled = t.scaled || delta.State == perfattach.StateScaled
	t.flags |= delta.Flags
}

func (t *total) caveats() []string { return caveatsOf(t.scaled, t.flags) }

// caveatsOf names each way in which a number is not an exact count of everything.
func caveatsOf(scaled bool, flags perfattach.CountFlags) (names []string) {
	if scaled {
		names = append(names, perfattach.StateScaled.String())
	}
	for flags &^= perfattach.CountEnded; flags != 0; flags &= flags - 1 {
		names = append(names, (flags & -flags).String())
	}
	return names
}
