// SPDX-License-Identifier: MIT

package perfattach

import (
	"unsafe"

	"perfattach.invalid/perfattach/internal/raw"
)

// RecordKind is what a record says.
type RecordKind uint32

// The kinds of record. A newer library may return others.
const (
	RecordSample     RecordKind = raw.PERFATTACH_RECORD_SAMPLE     // An event overflowed, or a BPF program sent output.
	RecordLost       RecordKind = raw.PERFATTACH_RECORD_LOST       // Samples found no room in their CPU's buffer.
	RecordThrottle   RecordKind = raw.PERFATTACH_RECORD_THROTTLE   // The event sampled too fast, so the kernel paused it.
	RecordUnthrottle RecordKind = raw.PERFATTACH_RECORD_UNTHROTTLE // The kernel resumed it.
	RecordGap        RecordKind = raw.PERFATTACH_RECORD_GAP        // An unknown number of samples may be missing on this CPU.
	RecordExec       RecordKind = raw.PERFATTACH_RECORD_EXEC       // The process began to run another program. Only the event "dummy" gives these.
)

func (k RecordKind) String() string { return nameOf(raw.RecordKindNames, uint32(k)) }

// Fields are the members of a sample.
type Fields uint32

// The bits of Fields.
const (
	FieldTime       Fields = raw.PERFATTACH_FIELD_TIME
	FieldCPU        Fields = raw.PERFATTACH_FIELD_CPU  // It costs nothing, and is always there.
	FieldTask       Fields = raw.PERFATTACH_FIELD_TASK // PID and TID.
	FieldIP         Fields = raw.PERFATTACH_FIELD_IP
	FieldAddress    Fields = raw.PERFATTACH_FIELD_ADDRESS // Of faults, breakpoints and precise events.
	FieldPeriod     Fields = raw.PERFATTACH_FIELD_PERIOD
	FieldCounts     Fields = raw.PERFATTACH_FIELD_COUNTS // Only the first event of each group then samples.
	FieldChain      Fields = raw.PERFATTACH_FIELD_CHAIN  // By frame pointers.
	FieldRaw        Fields = raw.PERFATTACH_FIELD_RAW    // The payload of a tracepoint, probe or BPF program.
	FieldWeight     Fields = raw.PERFATTACH_FIELD_WEIGHT // Where the PMU gives it, as for the next two.
	FieldDataSource Fields = raw.PERFATTACH_FIELD_DATA_SOURCE
	FieldBranches   Fields = raw.PERFATTACH_FIELD_BRANCHES
)

func (f Fields) String() string { return namesOfBits(raw.FieldNames, uint32(f)) }

// StreamRecord is one record of a [Stream]. A member that Fields lacks is zero.
type StreamRecord struct {
	Kind   RecordKind
	Fields Fields
	Event  int // The event's index, or -1.
	CPU    int // Or -1.
	PID    int // 0 if the process is idle, gone or in another pid namespace.
	TID    int

	TimeNS     uint64 // On CLOCK_MONOTONIC. A loss or gap has the latest time that came before it.
	IP         uint64
	Address    uint64 // Of the data.
	Period     uint64 // The number of events that the sample stands for.
	Weight     uint64 // The PMU's measure of its cost, such as a load's latency.
	DataSource uint64 // A union perf_mem_data_src.
	Lost       uint64 // For RecordLost, the number of samples.

	Raw          []byte   // With up to 7 bytes of padding at the end.
	Chain        []uint64 // Leaf first.
	KernelFrames int      // How many of those, at the start, are the kernel's.
	Counts       []RecordCount
	Branches     []Branch // The latest first.

	Kernel  bool // The CPU was in kernel mode.
	ExactIP bool // IP is the very instruction of the event.
	Late    bool // It is older than a record that came before it, although the stream is in time order.
}

// RecordCount is a counter at the time of a sample, on its CPU, unscaled.
type RecordCount struct {
	Raw       uint64
	EnabledNS uint64
	RunningNS uint64
	Event     uint32 // The event's index.
	_         uint32
}

// Branch is a branch that was taken.
type Branch struct {
	From, To uint64
	Cycles   uint32 // Since the branch before it, or 0.
	flags    uint32
}

// These compile only if both have the size of the library's.
var (
	_ [unsafe.Sizeof(RecordCount{})]byte = [unsafe.Sizeof(raw.RecordCount{})]byte{}
	_ [unsafe.Sizeof(Branch{})]byte      = [unsafe.Sizeof(raw.Branch{})]byte{}
)

// Mispredicted tells whether the CPU had predicted another target, if the PMU says.
func (b Branch) Mispredicted() (mispredicted, known bool) {
	return b.flags&raw.PERFATTACH_BRANCH_MISPREDICTED != 0,
		b.flags&(raw.PERFATTACH_BRANCH_MISPREDICTED|raw.PERFATTACH_BRANCH_PREDICTED) != 0
}

// Clone returns a copy that shares no memory with the stream.
func (r *StreamRecord) Clone() *StreamRecord {
	clone := *r
	clone.Raw, clone.Chain = append([]byte(nil), r.Raw...), append([]uint64(nil), r.Chain...)
	clone.Counts, clone.Branches = append([]RecordCount(nil), r.Counts...), append([]Branch(nil), r.Branches...)
	return &clone
}

// The members are set one by one, as building a whole record and copying it would double the cost.
func (r *StreamRecord) set(from *raw.Record, data []uint64) {
	r.Kind, r.Fields, r.Event = RecordKind(from.Kind), Fields(from.Fields), int(int32(from.Event))
	r.CPU, r.PID, r.TID = int(from.Cpu), int(from.Pid), int(from.Tid)
	r.TimeNS, r.IP, r.Address, r.Period = from.TimeNs, from.Ip, from.Address, from.Period
	r.Weight, r.DataSource, r.Lost = from.Weight, from.DataSource, from.Lost
	r.Raw = elementsAt[byte](data, from.RawOffset, from.RawSize)
	r.Chain, r.KernelFrames = elementsAt[uint64](data, from.ChainOffset, from.ChainLength), int(from.KernelFrames)
	r.Counts = elementsAt[RecordCount](data, from.CountsOffset, from.CountsLength)
	r.Branches = elementsAt[Branch](data, from.BranchesOffset, from.BranchesLength)
	r.Kernel = from.Flags&raw.PERFATTACH_RECORD_FLAG_KERNEL != 0
	r.ExactIP = from.Flags&raw.PERFATTACH_RECORD_FLAG_EXACT_IP != 0
	r.Late = from.Flags&raw.PERFATTACH_RECORD_FLAG_LATE != 0
}

func elementsAt[T any](data []uint64, offset, length uint32) []T {
	if length == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[offset/8])), length)
}
