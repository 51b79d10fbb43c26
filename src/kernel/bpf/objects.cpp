// SPDX-License-Identifier: MIT
#include "kernel/bpf/objects.hpp"

#include "base/error.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/perf/privileges.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>

namespace perfattach {
namespace {

struct ObjectKind {
    std::string_view noun;
    std::string_view link_text;
    perfattach_reason reason;
};

constexpr ObjectKind program_kind{"program", "anon_inode:bpf-prog", PERFATTACH_REASON_BAD_PROGRAM};
constexpr ObjectKind map_kind{"map", "anon_inode:bpf-map", PERFATTACH_REASON_BAD_MAP};

// BPF_OBJ_GET_INFO_BY_FD accepts programs, maps and links without saying which it found, so the
// kind is read from procfs.
Fd duplicate_object(const Kernel &kernel, int fd, const ObjectKind &kind) {
    if (fcntl(fd, F_GETFD) < 0 && errno == EBADF) {
        throw Error(EBADF, kind.reason, "fd {} is not open; pass the fd of a BPF {}", fd,
                    kind.noun);
    }
    Fd copy = Fd::duplicate(fd);
    const auto what = read_link(kernel.proc(fmt::format("thread-self/fd/{}", copy.get())));
    if (what && *what != kind.link_text) {
        throw Error(EINVAL, kind.reason, "fd {} is not a BPF {}, but {}", fd, kind.noun, *what);
    }
    return copy;
}

template <typename Info>
Info describe(const Kernel &kernel, const Fd &object, const ObjectKind &kind) {
    Info info{};
    uint32_t size = sizeof info;
    const int code = -bpf_obj_get_info_by_fd(object.get(), &info, &size);
    if (code == 0) {
        return info;
    }
    if (code == EINVAL || code == EBADFD) {
        throw Error(EINVAL, kind.reason, "the fd is not a BPF {}", kind.noun);
    }
    if ((code == EPERM || code == ENOSYS) && Privileges(kernel).is_filtered()) {
        throw Error(
            code, PERFATTACH_REASON_SECCOMP,
            "a seccomp filter blocks bpf; allow it in the container's or service's profile");
    }
    throw system_error(code, fmt::format("examine the BPF {}", kind.noun));
}

Error attach_error(int code) {
    switch (code) {
    case EEXIST:
        return {code, PERFATTACH_REASON_ATTACHED,
                "it has a program already, or another set has attached this one to it"};
    case EINVAL:
    case EACCES:
        return {code, PERFATTACH_REASON_BAD_PROGRAM,
                "the program does not fit the event; check its section name, and that it reads "
                "only the fields that the event has"};
    case EPROTO:
        return {code, PERFATTACH_REASON_BAD_PROGRAM,
                "a program that takes stacks needs PERF_SAMPLE_CALLCHAIN on a precise event; leave "
                "out the p modifier"};
    case E2BIG:
        return {code, PERFATTACH_REASON_LIMIT,
                "the kernel's limit of programs on one tracepoint is reached; detach another"};
    default:
        return system_error(code, "attach the program");
    }
}

} // namespace

BpfProgram::BpfProgram(const Kernel &kernel, int fd, uint64_t cookie)
    : kernel_(&kernel), fd_(duplicate_object(kernel, fd, program_kind)),
      type_(static_cast<bpf_prog_type>(describe<bpf_prog_info>(kernel, fd_, program_kind).type)),
      cookie_(cookie),
      // A kernel with perf links rejects the bad descriptor. One without them returns EINVAL.
      uses_links_(create_link(-1) != -EINVAL) {}

std::string_view BpfProgram::type_name() const {
    const char *name = libbpf_bpf_prog_type_str(type_);
    return name ? name : "unknown";
}

Fd BpfProgram::attach(const Fd &event) const {
    if (!uses_links_) {
        if (const int code = kernel_->control(event.get(), PERF_EVENT_IOC_SET_BPF, fd_.get())) {
            throw attach_error(code);
        }
        return {};
    }
    const int link = create_link(event.get());
    if (link < 0) {
        throw attach_error(-link);
    }
    return Fd(link);
}

bool BpfProgram::is_occupied(const Fd &event) const {
    return !Fd(create_link(event.get()));
}

int BpfProgram::create_link(int event) const {
    bpf_link_create_opts options;
    std::memset(&options, 0, sizeof options); // libbpf checks the padding too
    options.sz = sizeof options;
    options.perf_event.bpf_cookie = cookie_;
    return bpf_link_create(fd_.get(), event, BPF_PERF_EVENT, &options);
}

BpfMap duplicate_map(const Kernel &kernel, int fd) {
    Fd copy = duplicate_object(kernel, fd, map_kind);
    const auto info = describe<bpf_map_info>(kernel, copy, map_kind);
    return {std::move(copy), info};
}

MappedArray::MappedArray(int map, size_t bytes)
    : start_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0)), bytes_(bytes) {
    if (start_ == MAP_FAILED) {
        throw system_error(errno, "map a BPF array");
    }
}

MappedArray::~MappedArray() {
    munmap(start_, bytes_);
}

bool set_map_bytes(int map, size_t size, std::span<const pid_t> positions) {
    const MappedArray array(map, size);
    auto *bytes = static_cast<char *>(array.start());
    bool changed = false;
    for (const size_t position : positions) {
        changed |= position < size && std::exchange(bytes[position], 1) == 0;
    }
    return changed;
}

PerfEventArray::PerfEventArray(const Kernel &kernel, int fd, uint32_t first_key)
    : first_key_(first_key) {
    auto [copy, info] = duplicate_map(kernel, fd);
    fd_ = std::move(copy);
    if (info.type != BPF_MAP_TYPE_PERF_EVENT_ARRAY) {
        const char *name = libbpf_bpf_map_type_str(static_cast<bpf_map_type>(info.type));
        throw Error(EINVAL, PERFATTACH_REASON_BAD_MAP,
                    "the map's type is {}; counters go into a BPF_MAP_TYPE_PERF_EVENT_ARRAY",
                    name ? name : "unknown");
    }
    id_ = info.id;
    entries_ = info.max_entries - first_key;
    preserves_entries_ = (info.map_flags & BPF_F_PRESERVE_ELEMS) != 0;
}

Fd PerfEventArray::open_again() const {
    return preserves_entries_ ? Fd() : Fd(bpf_map_get_fd_by_id(id_));
}

void PerfEventArray::store(int cpu, const Fd &event, const Fd &file) const {
    const uint32_t key = first_key_ + cpu;
    const int value = event.get();
    if (const int code = -bpf_map_update_elem((file ? file : fd_).get(), &key, &value, BPF_ANY)) {
        throw system_error(code, fmt::format("store CPU {}'s counter in the map", cpu)).on_cpu(cpu);
    }
}

void PerfEventArray::erase(int cpu) const noexcept {
    const uint32_t key = first_key_ + cpu;
    bpf_map_delete_elem(fd_.get(), &key);
}

} // namespace perfattach
