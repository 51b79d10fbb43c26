// SPDX-License-Identifier: MIT
#include "profiler/sources/change_records.hpp"

#include "stream/record_reader.hpp"

#include <sys/sysmacros.h>

namespace perfattach {
namespace {

void read_extent(RecordReader &reader, Extent &extent) {
    extent.start = reader.next<uint64_t>();
    extent.limit = extent.start + reader.next<uint64_t>();
    extent.file_offset = reader.next<uint64_t>();
    const auto major = reader.next<uint32_t>();
    const auto minor = reader.next<uint32_t>();
    extent.device = makedev(major, minor); // musl's evaluates its arguments twice
    extent.inode = reader.next<uint64_t>();
    reader.bytes(16); // the inode's generation, the protection and the flags
    extent.path = without_deleted_mark(reader.text());
    if (extent.inode == 0) {
        // Match procfs: perf writes "//anon", and the address as the offset.
        extent.file_offset = 0;
        extent.path = extent.path.starts_with('[') ? extent.path : "";
    }
}

void read_kernel_symbol(RecordReader &reader, Change &change) {
    change.extent.start = reader.next<uint64_t>();
    change.extent.limit = change.extent.start + reader.next<uint32_t>();
    reader.next<uint16_t>(); // its type
    const bool is_gone = (reader.next<uint16_t>() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0;
    change.kind = is_gone ? Change::Kind::kernel_unmap : Change::Kind::kernel_map;
    change.extent.path = reader.text();
}

} // namespace

void ask_for_changes(perf_event_attr &attr) {
    use_monotonic_clock(attr);
    attr.sample_type = PERF_SAMPLE_TIME;
    attr.sample_id_all = 1;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.ksymbol = attr.cgroup =
        1;
}

std::optional<Change> decode_change(std::span<const std::byte> record) {
    if (record.size() < sizeof(perf_event_header) + sizeof(uint64_t)) {
        return std::nullopt;
    }
    Change change;
    change.time = RecordReader(record.last(sizeof(uint64_t))).next<uint64_t>();
    RecordReader reader(record.first(record.size() - sizeof(uint64_t)));
    const auto header = reader.next<perf_event_header>();
    switch (header.type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        change.kind = header.type == PERF_RECORD_FORK ? Change::Kind::fork : Change::Kind::exit;
        change.pid = reader.next<pid_t>();
        change.parent_pid = reader.next<pid_t>();
        change.tid = reader.next<pid_t>();
        change.parent_tid = reader.next<pid_t>();
        break;
    case PERF_RECORD_COMM:
        change.kind =
            header.misc & PERF_RECORD_MISC_COMM_EXEC ? Change::Kind::exec : Change::Kind::rename;
        change.pid = reader.next<pid_t>();
        change.tid = reader.next<pid_t>();
        change.comm = reader.text();
        break;
    case PERF_RECORD_MMAP2:
        change.kind = Change::Kind::map;
        change.pid = reader.next<pid_t>();
        change.tid = reader.next<pid_t>();
        read_extent(reader, change.extent);
        break;
    case PERF_RECORD_KSYMBOL:
        read_kernel_symbol(reader, change);
        break;
    case PERF_RECORD_CGROUP:
        change.kind = Change::Kind::cgroup;
        change.cgroup_id = reader.next<uint64_t>();
        change.extent.path = reader.text();
        return change;
    case PERF_RECORD_LOST:
        return change;
    default:
        return std::nullopt;
    }
    // Pid 0 is any process outside our pid namespace.
    const bool is_ours = change.pid > 0 || header.type == PERF_RECORD_KSYMBOL;
    const bool has_extent = header.type == PERF_RECORD_MMAP2 || header.type == PERF_RECORD_KSYMBOL;
    if (reader.overran() || !is_ours ||
        (has_extent && change.extent.start >= change.extent.limit)) {
        return std::nullopt;
    }
    return change;
}

} // namespace perfattach
