// SPDX-License-Identifier: MIT
#include "cli/profile/wait_kind.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <array>

namespace perfattach::cli {
namespace {

// Both lists are words with spaces between them.
struct WaitKind {
    std::string_view name;
    std::string_view in_kernel; // parts of functions' names
    std::string_view calls;     // whole names of the C library's functions
};

constexpr auto wait_kinds = std::to_array<WaitKind>({
    {"futex", "futex",
     "lll_lock_wait lll_lock_wait_private futex_abstimed_wait_common futex_wait runtime.futex "
     "pthread_mutex_lock pthread_cond_wait pthread_cond_timedwait pthread_join sem_wait"},
    {"sleep", "nanosleep", "clock_nanosleep nanosleep usleep sleep runtime.usleep"},
    {"pipe", "pipe_ fifo_open wait_for_partner", ""},
    {"socket", "sk_wait sk_stream_wait unix_ inet_ tcp_ sock_ skb_",
     "recv recvfrom recvmsg send sendto sendmsg accept accept4 connect"},
    {"poll", "ep_poll epoll do_select do_poll do_sys_poll poll_schedule",
     "epoll_wait epoll_pwait poll ppoll select pselect"},
    {"disk",
     "io_schedule folio_wait wait_on_page wait_on_buffer blk_ submit_bio jbd2 fsync filemap_ "
     "balance_dirty_pages iomap_dio rq_qos xlog_ ext4_ xfs_ btrfs_ blkdev_ swap_",
     "fsync fdatasync pread64 pwrite64"},
    {"io_uring", "io_cqring_wait", ""},
    {"child", "do_wait kernel_clone", "wait4 waitpid waitid vfork"},
    {"signal", "sigsuspend sigtimedwait sys_pause", "sigsuspend sigtimedwait pause"},
    {"stopped", "do_signal_stop ptrace_stop freezer refrigerator", ""},
    {"terminal", "tty_", ""},
    {"file lock", "locks_lock fcntl_setlk sys_flock", "flock"},
    {"semaphore", "semtimedop", "semop semtimedop"},
});

template <typename Test>
bool any_word(std::string_view words, Test test) {
    while (!words.empty()) {
        if (test(take_word(words))) {
            return true;
        }
    }
    return false;
}

bool is_kernels(const perfattach_frame &frame) {
    return (frame.flags & PERFATTACH_FRAME_KERNEL) != 0;
}

bool shows_in_kernel(const WaitKind &kind, std::string_view name) {
    return any_word(kind.in_kernel,
                    [&](std::string_view part) { return name.find(part) != name.npos; });
}

bool shows(const WaitKind &kind, const perfattach_frame &frame) {
    std::string_view name = frame.function;
    if (is_kernels(frame)) {
        return shows_in_kernel(kind, name);
    }
    name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
    return any_word(kind.calls, [&](std::string_view call) { return name == call; });
}

bool is_standard(const perfattach_frame &frame) {
    constexpr std::string_view libraries =
        "libc. libc- libpthread ld- libstdc++ libc++ libgcc libstd- [";
    // In a static program, these are in the executable.
    constexpr std::string_view prefixes =
        "__ pthread_ std:: <std:: core:: <core:: alloc:: "
        "parking_lot runtime. runtime/ internal/ syscall. sync. os. time.";
    const std::string_view path = frame.file;
    const std::string_view file = path.substr(path.rfind('/') + 1);
    const std::string_view name = frame.function;
    return any_word(libraries, [&](std::string_view start) { return file.starts_with(start); }) ||
           any_word(prefixes, [&](std::string_view start) { return name.starts_with(start); }) ||
           any_word("read write syscall", [&](std::string_view call) { return name == call; }) ||
           std::ranges::any_of(wait_kinds,
                               [&](const WaitKind &kind) { return shows(kind, frame); });
}

} // namespace

std::string_view wait_kind(std::span<const perfattach_frame> frames) {
    for (const perfattach_frame &frame : frames) {
        // Folded stacks do not show that a leaf is the kernel's only frame.
        const bool is_bare_leaf =
            &frame == frames.data() && *frame.file == '\0' &&
            (frame.flags & (PERFATTACH_FRAME_JIT | PERFATTACH_FRAME_INTERPRETED)) == 0;
        for (const WaitKind &kind : wait_kinds) {
            if (shows(kind, frame) || (is_bare_leaf && shows_in_kernel(kind, frame.function))) {
                return kind.name;
            }
        }
        // Callers of the innermost user function may be anything.
        if (!is_kernels(frame) && (frame.flags & PERFATTACH_FRAME_INLINED) == 0) {
            break;
        }
    }
    // An ordinary user gets only this one frame of the kernel, and these three share it.
    const bool is_woken = !frames.empty() && std::string_view(frames[0].function) == "wait_woken";
    return is_woken ? "socket/tty/inotify" : "other";
}

size_t own_frame(std::span<const perfattach_frame> frames, std::string_view executable) {
    size_t in_library = frames.size();
    for (size_t i = 0; i < frames.size(); i++) {
        if (is_kernels(frames[i]) || is_standard(frames[i])) {
            continue;
        }
        // Code with no file is the program's own, as a JIT compiled it.
        if (frames[i].file == executable || (*frames[i].file == 0 && *frames[i].function != 0)) {
            // Every stack of the first thread ends there.
            const bool is_entry = std::string_view(frames[i].function) == "_start";
            return is_entry ? in_library : i;
        }
        in_library = std::min(in_library, i);
    }
    return in_library;
}

} // namespace perfattach::cli
