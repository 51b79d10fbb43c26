// SPDX-License-Identifier: MIT
#include "process/process_files.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/tasks.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace perfattach {

Fd open_root_of(const Kernel &kernel, pid_t tid) {
    return Fd(open(kernel.proc(fmt::format("{}/root", tid)).c_str(), O_PATH | O_CLOEXEC));
}

void ProcessFiles::set_thread(pid_t tid, uint64_t mount_namespace) {
    tid_ = root_ ? tid_ : tid;
    mount_namespace_ = mount_namespace;
}

const Fd &ProcessFiles::root() {
    if (!root_ && !root_.emplace(open_root_of(kernel_, tid_))) {
        for (const pid_t other :
             if_readable([&] { return list_threads(kernel_, image_->pid, false); })) {
            if (root_.emplace(open_root_of(kernel_, other))) {
                tid_ = other;
                break;
            }
        }
    }
    return *root_;
}

std::optional<uint64_t> ProcessFiles::own_pid() {
    return parse_digits(split(status_field(status(), "NStgid"), '\t').back(), 10);
}

std::function<bool()> ProcessFiles::liveness_test() const {
    return [&kernel = kernel_, image = image_] { return !!ProcessFiles(kernel, image).root(); };
}

pid_t ProcessFiles::thread() {
    root();
    return tid_;
}

std::string ProcessFiles::path(std::string_view entry) {
    return kernel_.proc(fmt::format("{}/{}", thread(), entry));
}

const std::string &ProcessFiles::status() {
    if (!status_) {
        status_ = if_readable([&] { return read_text(path("status")); }).value_or("");
    }
    return *status_;
}

bool ProcessFiles::maps(const Extent &extent) {
    if (!root()) {
        return false;
    }
    const auto link = if_readable([&] {
        return read_link(path(fmt::format("map_files/{:x}-{:x}", extent.start, extent.limit)));
    });
    if (link && without_deleted_mark(*link) == extent.path) {
        return true;
    }
    // The mapping may have been split or merged. Some kernels report one inode for an overlay's
    // file here, and another in perf's records.
    bool is_there = false;
    for_each_mapping(path("maps"), [&](const MapsLine &line) {
        const Extent &now = line.extent;
        is_there = now.start < extent.limit && extent.start < now.limit && line.is_code &&
                   (now.inode == extent.inode || now.path == extent.path) &&
                   (extent.inode == 0 || now.offset_of(0) == extent.offset_of(0));
        return !is_there && now.limit < extent.limit;
    });
    return is_there;
}

std::optional<Rights> ProcessFiles::rights_while_mapping(const Extent &extent) {
    const bool is_in_our_namespace =
        inode_of(path("ns/user")) == inode_of(kernel_.proc("self/ns/user"));
    const Rights rights = Rights::of(status(), is_in_our_namespace);
    return !status().empty() && maps(extent) ? std::optional(rights) : std::nullopt;
}

TaskStat ProcessFiles::stat_of(pid_t tid) const {
    const std::string path = kernel_.proc(fmt::format("{}/task/{}/stat", image_->pid, tid));
    return TaskStat(if_readable([&] { return read_text(path); }).value_or(""));
}

bool ProcessFiles::is_running(pid_t tid) const {
    return stat_of(tid).text(TaskStat::state) == "R";
}

uint64_t ProcessFiles::start_time() const {
    const uint64_t ticks = stat_of(image_->pid).number(TaskStat::start_time);
    timespec since_boot{};
    (void)clock_gettime(CLOCK_BOOTTIME, &since_boot);
    const uint64_t age = to_nanoseconds(since_boot) - (ticks * (second / sysconf(_SC_CLK_TCK)));
    return monotonic_now() - std::min(monotonic_now(), age);
}

// The kernel places mappings in the top eighth, below the stack, where no program can ask for a
// fixed address. A forked process has its parent's layout, and 32-bit addresses have too little
// randomness.
uint64_t ProcessFiles::lowest_random_address() const {
    const TaskStat stat = stat_of(image_->pid);
    const uint64_t flags =
        stat.number(TaskStat::flags) & (TaskStat::forked_without_exec | TaskStat::randomized);
    const uint64_t stack = stat.number(TaskStat::stack_start);
    return flags == TaskStat::randomized && stack > UINT32_MAX ? stack / 8 * 7 : UINT64_MAX;
}

bool ProcessFiles::has_written_all_of(std::string_view name, const FileStamp &file) {
    const auto is_writer = [&](const std::string &fd) {
        const std::string link = path("fd/" + fd);
        // Check the name first, as a stat of any other file could hang.
        if (!read_link(link).value_or("").ends_with(name) || inode_of(link) != file.inode) {
            return false;
        }
        const std::string info = read_text(path("fdinfo/" + fd)).value_or("");
        const uint64_t flags = parse_digits(status_field(info, "flags"), 8).value_or(O_RDONLY);
        return (flags & O_ACCMODE) != O_RDONLY && (flags & O_APPEND) == 0 &&
               parse_digits(status_field(info, "pos"), 10).value_or(0) >= file.size;
    };
    // A perf map is opened early, so its file descriptor has a low number.
    constexpr int most_fds = 1024;
    return if_readable([&] {
        for (int fd = 0; fd < most_fds; fd++) {
            if (is_writer(std::to_string(fd))) {
                return true;
            }
        }
        return false;
    });
}

size_t ProcessFiles::read_memory(uint64_t address, std::span<uint8_t> out) {
    if (!memory_) {
        memory_.emplace(open(path("mem").c_str(), O_RDONLY | O_CLOEXEC));
    }
    return std::max<ssize_t>(
        pread(memory_->get(), out.data(), out.size(), static_cast<off_t>(address)), 0);
}

} // namespace perfattach
