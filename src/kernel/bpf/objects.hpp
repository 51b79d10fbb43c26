// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

#include <linux/bpf.h>

namespace perfattach {

// Our own reference to a caller's loaded program, and how this kernel attaches it to events.
class BpfProgram {
public:
    BpfProgram(const Kernel &kernel, int fd, uint64_t cookie);

    const Fd &fd() const { return fd_; }
    bpf_prog_type type() const { return type_; }
    std::string_view type_name() const;
    uint64_t cookie() const { return cookie_; }
    // Without links, the program is attached by ioctl, has no cookie, and stays until the event is
    // closed.
    bool uses_links() const { return uses_links_; }

    // Returns the link, if links are used. It neither enables the event nor takes over its fd.
    Fd attach(const Fd &event) const;

    // Whether the event has a program, as when a forked child keeps a closed link alive.
    bool is_occupied(const Fd &event) const;

private:
    int create_link(int event) const;

    const Kernel *kernel_;
    Fd fd_;
    bpf_prog_type type_;
    uint64_t cookie_;
    bool uses_links_;
};

// Our own reference to a caller's map.
struct BpfMap {
    Fd fd;
    bpf_map_info info;
};
BpfMap duplicate_map(const Kernel &kernel, int fd);

// The memory of an array that was made with BPF_F_MMAPABLE.
class MappedArray {
public:
    MappedArray(int map, size_t bytes);
    MappedArray(const MappedArray &) = delete;
    ~MappedArray();

    void *start() const { return start_; }

private:
    void *start_;
    size_t bytes_;
};

// Sets bytes of a mappable array to 1, while programs may write others. Returns false if all were
// already set.
bool set_map_bytes(int map, size_t size, std::span<const pid_t> positions);

// Our own reference to a caller's BPF_MAP_TYPE_PERF_EVENT_ARRAY. It shares the caller's open file,
// as the kernel drops an entry when the file that it was stored through is closed.
class PerfEventArray {
public:
    // Covers the entries from `first_key` on, one per CPU.
    PerfEventArray(const Kernel &kernel, int fd, uint32_t first_key);

    using Id = std::pair<uint32_t, uint32_t>;
    Id id() const { return {id_, first_key_}; }
    uint32_t entries() const { return entries_; }

    // Opens the map as another file. Closing that drops only the entries that were stored through
    // it and are still there. Returns an empty Fd without CAP_SYS_ADMIN, or for
    // BPF_F_PRESERVE_ELEMS.
    Fd open_again() const;

    // Stores the event through `file`, or through the caller's open file if `file` is empty.
    void store(int cpu, const Fd &event, const Fd &file) const;
    void erase(int cpu) const noexcept;

private:
    Fd fd_;
    uint32_t id_;
    uint32_t first_key_;
    uint32_t entries_;
    bool preserves_entries_;
};

} // namespace perfattach
