// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace perfattach {

// Where an event counts, as perf_event_open takes it.
struct Place {
    pid_t pid = 0; // a thread, -1 for all tasks, or a cgroup's fd
    int cpu = -1;
    unsigned long flags = 0;

    bool is_task() const { return pid != -1 && (flags & PERF_FLAG_PID_CGROUP) == 0; }
};

// An opened event, or the errno of the refusal.
struct Opened {
    Fd fd;
    int error = 0;
};

// The library's interface to the machine. Tests simulate other machines with different roots and by
// overriding the two perf calls. Reads need no override, as any file descriptor can be read.
class Kernel {
public:
    Kernel(std::string sysfs, std::string procfs);
    virtual ~Kernel() = default;

    // Only abi/ calls this. Other code is passed a Kernel.
    static const Kernel &real();

    Kernel with_procfs(std::string procfs) const { return {sysfs_, std::move(procfs)}; }

    std::string sys(std::string_view path) const;
    std::string proc(std::string_view path) const;

    virtual Opened open_event(const perf_event_attr &attr, Place place, int leader) const;
    // An ioctl on an event. Returns 0 or an errno.
    virtual int control(int event, unsigned long request, unsigned long argument) const;

private:
    std::string sysfs_;
    std::string procfs_;
};

// An event that counts nothing, for probing kernel features or keeping time. It needs no more
// privilege than any other event.
perf_event_attr dummy_attr();

// The attribute's config3, which came with Linux 6.3. With older headers it is kept in a field that
// means nothing without `sigtrap`, and open_event() moves it.
inline __u64 &config3_of(perf_event_attr &attr) {
#ifdef PERF_ATTR_SIZE_VER8
    return attr.config3;
#else
    return attr.sig_data;
#endif
}

// PERF_FORMAT_LOST, which came with Linux 6.0, and whether the running kernel has it.
inline constexpr uint64_t format_lost = 1U << 4;
bool events_count_losses(const Kernel &kernel);

// Whether the kernel has inherit_thread, which came with Linux 5.13.
bool can_inherit_to_threads_only(const Kernel &kernel);

// Returns the number of words read, or a negative errno. Unlike read(), it is not a cancellation
// point and adds no call frame, whose return the CPU would mispredict after the syscall.
inline long read_event(int fd, std::span<uint64_t> words) {
#if defined(__x86_64__) && defined(__LP64__)
    long bytes = SYS_read;
    asm volatile("syscall"
                 : "+a"(bytes)
                 : "D"(static_cast<long>(fd)), "S"(words.data()), "d"(words.size_bytes())
                 : "rcx", "r11", "memory");
#elif defined(__aarch64__) && defined(__LP64__)
    // Before the registers are set, as a call could overwrite them.
    uint64_t *const first = words.data();
    const size_t room = words.size_bytes();
    register long number asm("x8") = SYS_read;
    register long result asm("x0") = fd;
    register uint64_t *start asm("x1") = first;
    register size_t size asm("x2") = room;
    asm volatile("svc 0" : "+r"(result) : "r"(number), "r"(start), "r"(size) : "memory");
    const long bytes = result;
#else
    long bytes = syscall(SYS_read, fd, words.data(), words.size_bytes());
    if (bytes < 0) {
        bytes = -errno;
    }
#endif
    return bytes < 0 ? bytes : bytes / static_cast<long>(sizeof(uint64_t));
}

} // namespace perfattach
