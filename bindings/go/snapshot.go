// SPDX-License-Identifier: MIT

package perfattach

import (
	"sync"
	"time"
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// Snapshot is one read of a meter's cgroups. The zero value is ready for [Meter.ReadCgroups]. It is
// plain Go memory, with nothing to close, and not safe to read while it is being filled.
type Snapshot struct {
	Cgroups    []Cgroup      // In no order. Two may have had the same path.
	Overflowed int           // How many cgroups currently have no slot in the table.
	Monotonic  time.Duration // The CLOCK_MONOTONIC time up to which every CPU is counted.

	counts []Count
}

// Cgroup is one cgroup of a snapshot.
type Cgroup struct {
	Path        string  // Below the cgroup mount; it starts with "/".
	ContainerID string  // If the path contains one.
	ID          uint64  // The inode number of its directory.
	Removed     bool    // It is gone, and these are its last counts.
	Overflow    bool    // It sums all cgroups that had no slot in the table, and has no ID or Path.
	Counts      []Count // Descendants included. The next read into the snapshot overwrites them.
}

// staging is the library's snapshot, from which each read is copied.
type staging struct {
	lock     sync.Mutex
	snapshot *raw.Snapshot
	info     raw.SnapshotInfo
	cgroups  []raw.Cgroup
}

// ReadCgroups replaces the contents of into with every watched cgroup. It reuses the memory, and
// allocates only when the cgroups change. A removed cgroup appears in one more read, which then
// frees its slot in the table.
func (m *Meter) ReadCgroups(flags ReadFlags, into *Snapshot) error {
	if into == nil {
		return invalid("the snapshot is nil")
	}
	return m.handle.use(func(meter *raw.Meter) (int, error) {
		m.staging.lock.Lock()
		defer m.staging.lock.Unlock()
		if err := m.staging.read(meter, flags); err != nil {
			return 0, err
		}
		return 0, m.staging.copyTo(into)
	})
}

func (s *staging) read(meter *raw.Meter, flags ReadFlags) (err error) {
	if s.snapshot == nil {
		var opened *raw.Snapshot
		if _, err = raw.SnapshotOpen(&opened); err != nil {
			return err
		}
		s.snapshot = opened
	}
	if _, err = raw.MeterReadCgroups(meter, uint32(flags), s.snapshot); err != nil {
		return err
	}
	if _, err = raw.SnapshotGetInfo(s.snapshot, &s.info, unsafe.Sizeof(s.info)); err != nil {
		return err
	}
	s.cgroups, err = fill(s.cgroups, func() (uint32, error) { return s.info.Cgroups, nil },
		func(first *raw.Cgroup, capacity, size uintptr) (int, error) {
			return raw.SnapshotGetCgroups(s.snapshot, first, capacity, size)
		})
	return err
}

func (s *staging) copyTo(into *Snapshot) error {
	counts, err := fill(into.counts, func() (uint32, error) { return s.info.Cgroups * s.info.Rows, nil },
		func(first *Count, capacity, size uintptr) (int, error) {
			return raw.SnapshotGetCounts(s.snapshot, first.toC(), capacity, size)
		})
	if err != nil {
		return err
	}
	cgroups := into.Cgroups[:cap(into.Cgroups)]
	if lacking := len(s.cgroups) - len(cgroups); lacking > 0 {
		cgroups = append(cgroups, make([]Cgroup, lacking)...)
	}
	rows := int(s.info.Rows)
	for i, from := range s.cgroups {
		cgroups[i] = Cgroup{
			Path:        reuseString(cgroups[i].Path, from.Path),
			ContainerID: reuseString(cgroups[i].ContainerID, from.ContainerId),
			ID:          from.Id,
			Removed:     from.Flags&raw.PERFATTACH_CGROUP_REMOVED != 0,
			Overflow:    from.Flags&raw.PERFATTACH_CGROUP_OVERFLOW != 0,
			Counts:      counts[i*rows : (i+1)*rows : (i+1)*rows],
		}
	}
	*into = Snapshot{cgroups[:len(s.cgroups)], int(s.info.Overflowed), time.Duration(s.info.TimeNs), counts}
	return nil
}

func reuseString(old string, text *byte) string {
	if current := raw.Bytes(text); string(current) != old {
		return string(current)
	}
	return old
}

func (s *staging) free() {
	if s.snapshot != nil {
		raw.SnapshotClose(s.snapshot)
		s.snapshot, s.cgroups = nil, nil
	}
}
