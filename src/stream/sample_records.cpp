// SPDX-License-Identifier: MIT
#include "stream/sample_records.hpp"

#include <sys/sysmacros.h>

#include <algorithm>
#include <bit>
#include <ctime>

namespace perfattach {
namespace {

// Reads a record from front to back. Past the end it gives zeros, and remembers that.
class Cursor {
public:
    explicit Cursor(std::span<const std::byte> bytes) : rest_(bytes) {}

    bool overran() const { return overran_; }

    std::span<const std::byte> bytes(uint64_t count) {
        if (count > rest_.size()) {
            overran_ = true;
            return rest_ = {};
        }
        return std::exchange(rest_, rest_.subspan(count)).first(count);
    }

    template <typename T>
    T next() {
        T value{};
        std::ranges::copy(bytes(sizeof value), reinterpret_cast<std::byte *>(&value));
        return value;
    }

    std::span<const uint64_t> words(uint64_t count) {
        const auto raw = bytes(std::min<uint64_t>(count, UINT32_MAX) * sizeof(uint64_t));
        return {reinterpret_cast<const uint64_t *>(raw.data()), raw.size() / sizeof(uint64_t)};
    }

    // A string that is padded to the end.
    std::string text() {
        const auto raw = bytes(rest_.size());
        const std::string_view padded(reinterpret_cast<const char *>(raw.data()), raw.size());
        return std::string(padded.substr(0, padded.find('\0')));
    }

private:
    std::span<const std::byte> rest_;
    bool overran_ = false;
};

void use_the_clock_of_bpf(perf_event_attr &attr) {
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
}

// The frames between a context marker and the next.
std::span<const uint64_t> part_of_chain(std::span<const uint64_t> chain, uint64_t marker) {
    auto first = std::ranges::find(chain, marker);
    if (first == chain.end()) {
        return {};
    }
    first++;
    const auto is_marker = [](uint64_t entry) {
        return entry >= static_cast<uint64_t>(PERF_CONTEXT_MAX);
    };
    return {first, std::find_if(first, chain.end(), is_marker)};
}

void read_user_state(Cursor &cursor, Sample &sample) {
    const auto abi = cursor.next<uint64_t>();
    const auto registers =
        cursor.words(abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : std::popcount(Registers::perf_mask()));
    const auto room = cursor.bytes(cursor.next<uint64_t>());
    const uint64_t copied = room.empty() ? 0 : cursor.next<uint64_t>();
    if (abi == PERF_SAMPLE_REGS_ABI_64 && !cursor.overran()) {
        sample.has_registers = true;
        sample.user.registers = Registers::from_perf(registers);
        sample.user.stack = room.first(std::min<uint64_t>(copied, room.size()));
        sample.user.is_copy_full = copied >= room.size();
    }
}

void read_extent(Cursor &cursor, Extent &extent) {
    extent.start = cursor.next<uint64_t>();
    extent.limit = extent.start + cursor.next<uint64_t>();
    extent.file_offset = cursor.next<uint64_t>();
    const auto major = cursor.next<uint32_t>();
    const auto minor = cursor.next<uint32_t>();
    extent.device = makedev(major, minor); // musl's evaluates its arguments twice
    extent.inode = cursor.next<uint64_t>();
    cursor.bytes(16); // the inode's generation, the protection and the flags
    extent.path = without_deleted_mark(cursor.text());
    if (extent.inode == 0) {
        // Make it as procfs has it: perf writes "//anon", and the address as the offset.
        extent.file_offset = 0;
        extent.path = extent.path.starts_with('[') ? extent.path : "";
    }
}

void read_kernel_symbol(Cursor &cursor, Change &change) {
    change.extent.start = cursor.next<uint64_t>();
    change.extent.limit = change.extent.start + cursor.next<uint32_t>();
    cursor.next<uint16_t>(); // its type
    const bool is_gone = (cursor.next<uint16_t>() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0;
    change.kind = is_gone ? Change::Kind::kernel_unmap : Change::Kind::kernel_map;
    change.extent.path = cursor.text();
}

} // namespace

void ask_for_samples(perf_event_attr &attr, bool kernel_stack, bool user_stack,
                     uint32_t stack_bytes) {
    use_the_clock_of_bpf(attr);
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CALLCHAIN |
                       (attr.precise_ip != 0 ? PERF_SAMPLE_IP : 0);
    // With a fixed period, asking for it makes a software event sample every single occurrence.
    if (attr.freq) {
        attr.sample_type |= PERF_SAMPLE_PERIOD;
    }
    attr.exclude_callchain_kernel = !kernel_stack || attr.exclude_kernel;
    attr.exclude_callchain_user = !user_stack;
    if (stack_bytes != 0) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = Registers::perf_mask();
        attr.sample_stack_user = stack_bytes;
    }
}

std::optional<RingSample> decode_sample(std::span<const std::byte> record, SampleLayout layout) {
    const uint64_t sample_type = layout.sample_type;
    Cursor cursor(record);
    if (cursor.next<perf_event_header>().type != PERF_RECORD_SAMPLE) {
        return std::nullopt;
    }
    RingSample sample;
    sample.precise_address = sample_type & PERF_SAMPLE_IP ? cursor.next<uint64_t>() : 0;
    // A task that has been reaped has -1.
    sample.pid = std::max(cursor.next<pid_t>(), 0);
    sample.tid = std::max(cursor.next<pid_t>(), 0);
    sample.time = cursor.next<uint64_t>();
    sample.event_id = sample_type & PERF_SAMPLE_ID ? cursor.next<uint64_t>() : 0;
    sample.period = sample_type & PERF_SAMPLE_PERIOD ? cursor.next<uint64_t>() : 0;
    const auto chain = cursor.words(cursor.next<uint64_t>());
    sample.kernel = part_of_chain(chain, PERF_CONTEXT_KERNEL);
    sample.user.chain = part_of_chain(chain, PERF_CONTEXT_USER);
    // The two walks share one limit.
    sample.chain_limit = layout.most_frames - std::min(sample.kernel.size(), layout.most_frames);
    if (sample_type & PERF_SAMPLE_STACK_USER) {
        read_user_state(cursor, sample);
    }
    // A cgroup that the perf_event controller has not reached yet passes for the root, which is 1.
    const uint64_t cgroup = sample_type & PERF_SAMPLE_CGROUP ? cursor.next<uint64_t>() : 0;
    sample.cgroup_id = cgroup > 1 ? cgroup : 0;
    return cursor.overran() ? std::nullopt : std::optional(sample);
}

std::optional<uint64_t> decode_loss(std::span<const std::byte> record) {
    Cursor cursor(record);
    const uint32_t type = cursor.next<perf_event_header>().type;
    if (type != PERF_RECORD_LOST && type != PERF_RECORD_LOST_SAMPLES) {
        return std::nullopt;
    }
    cursor.bytes(type == PERF_RECORD_LOST ? sizeof(uint64_t) : 0); // the event's id
    return cursor.next<uint64_t>();
}

void ask_for_changes(perf_event_attr &attr) {
    use_the_clock_of_bpf(attr);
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
    change.time = Cursor(record.last(sizeof(uint64_t))).next<uint64_t>();
    Cursor cursor(record.first(record.size() - sizeof(uint64_t)));
    const auto header = cursor.next<perf_event_header>();
    switch (header.type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        change.kind = header.type == PERF_RECORD_FORK ? Change::Kind::fork : Change::Kind::exit;
        change.pid = cursor.next<pid_t>();
        change.parent_pid = cursor.next<pid_t>();
        change.tid = cursor.next<pid_t>();
        change.parent_tid = cursor.next<pid_t>();
        break;
    case PERF_RECORD_COMM:
        change.kind =
            header.misc & PERF_RECORD_MISC_COMM_EXEC ? Change::Kind::exec : Change::Kind::rename;
        change.pid = cursor.next<pid_t>();
        change.tid = cursor.next<pid_t>();
        change.comm = cursor.text();
        break;
    case PERF_RECORD_MMAP2:
        change.kind = Change::Kind::map;
        change.pid = cursor.next<pid_t>();
        change.tid = cursor.next<pid_t>();
        read_extent(cursor, change.extent);
        break;
    case PERF_RECORD_KSYMBOL:
        read_kernel_symbol(cursor, change);
        break;
    case PERF_RECORD_CGROUP:
        change.kind = Change::Kind::cgroup;
        change.cgroup_id = cursor.next<uint64_t>();
        change.extent.path = cursor.text();
        return change;
    case PERF_RECORD_LOST:
        return change;
    default:
        return std::nullopt;
    }
    // Pid 0 is any process outside our pid namespace.
    const bool is_ours = change.pid > 0 || header.type == PERF_RECORD_KSYMBOL;
    const bool has_extent = header.type == PERF_RECORD_MMAP2 || header.type == PERF_RECORD_KSYMBOL;
    if (cursor.overran() || !is_ours ||
        (has_extent && change.extent.start >= change.extent.limit)) {
        return std::nullopt;
    }
    return change;
}

} // namespace perfattach
