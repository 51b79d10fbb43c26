// SPDX-License-Identifier: MIT

package perfattach

import (
	"math"
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// AllGroups stands for every group of a set, in place of a group's index.
const AllGroups = -1

// Read returns a group's totals since the last reset: a row per event, summed over CPUs and
// threads.
//
// The rows replace the contents of reuse, which may be nil. A read allocates only if reuse is too
// small, so pass each result to the next read.
func (s *Set) Read(group int, reuse []Count) ([]Count, error) {
	return s.read(raw.SetGroupRead, false, group, reuse)
}

// ReadPerCPU is [Set.Read] with a row per CPU and event, ordered by group, then CPU, then event.
func (s *Set) ReadPerCPU(group int, reuse []Count) ([]Count, error) {
	return s.read(raw.SetGroupReadPerCpu, true, group, reuse)
}

// Delta is [Set.Read] for the interval since the group's last delta or reset. Use it for rates, as
// scaled totals cannot be subtracted.
func (s *Set) Delta(group int, reuse []Count) ([]Count, error) {
	return s.read(raw.SetGroupDelta, false, group, reuse)
}

// DeltaPerCPU reads and ends the same interval as [Set.Delta], in the rows of [Set.ReadPerCPU].
func (s *Set) DeltaPerCPU(group int, reuse []Count) ([]Count, error) {
	return s.read(raw.SetGroupDeltaPerCpu, true, group, reuse)
}

type groupReader func(set *raw.Set, group uint32, counts *raw.SetCount, capacity, size uintptr) (int, error)

// read handles the common case with no closure or defer, whose cost is measurable next to a short
// syscall.
func (s *Set) read(call groupReader, perCPU bool, group int, rows []Count) ([]Count, error) {
	if cap(rows) == 0 || group < AllGroups || group > math.MaxInt32 {
		return s.readGrowing(call, perCPU, group, rows)
	}
	rows = rows[:cap(rows)]
	written, err := 0, ErrClosed
	s.handle.lock.RLock()
	if set := s.handle.object; set != nil {
		written, err = call(set, uint32(group), rows[0].toC(), uintptr(len(rows)), unsafe.Sizeof(rows[0]))
	}
	s.handle.lock.RUnlock()
	if err == nil {
		return rows[:written], nil
	}
	if lacksCapacity(err) {
		return s.readGrowing(call, perCPU, group, nil)
	}
	return rows[:0], public(err)
}

func (s *Set) readGrowing(call groupReader, perCPU bool, group int, rows []Count) ([]Count, error) {
	var a arguments
	index := a.indexOrAll("the group", group, raw.PERF_SET_ALL_GROUPS)
	if a.err != nil {
		return rows[:0], a.err
	}
	return get(&s.handle, func(set *raw.Set) ([]Count, error) {
		return fill(rows, func() (uint32, error) {
			info, err := describe(set, raw.SetGetInfo)
			if perCPU {
				return info.PerCpuRows, err
			}
			return info.Events, err
		}, func(first *Count, capacity, size uintptr) (int, error) {
			return call(set, index, first.toC(), capacity, size)
		})
	})
}

// Explain says why an event's total is unsupported, not counted, partial or cut off. The
// explanation is nil if nothing is wrong.
func (s *Set) Explain(event int) (explanation *Error, err error) {
	return explain(&s.handle, raw.SetExplain, event)
}

func explain[T any](h *handle[T], call func(*T, uint32, *raw.Error) (int, error), event int) (*Error, error) {
	var a arguments
	index := a.number("the event", event)
	if a.err != nil {
		return nil, a.err
	}
	var explanation raw.Error
	if err := h.use(func(object *T) (int, error) { return call(object, index, &explanation) }); err != nil {
		return nil, err
	}
	return errorFrom(&explanation), nil
}
