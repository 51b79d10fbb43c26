// SPDX-License-Identifier: MIT
#include "process/process_files.hpp"

#include "base/error.hpp"
#include "kernel/files.hpp"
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
    // It may have been split or merged. Some kernels give an overlay's file one inode here, and
    // another in perf's records.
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

bool ProcessFiles::is_running(pid_t tid) const {
    const std::string path = kernel_.proc(fmt::format("{}/task/{}/stat", image_->pid, tid));
    const std::string stat = if_readable([&] { return read_text(path); }).value_or("");
    return stat.substr(stat.rfind(')') + 1).starts_with(" R");
}

size_t ProcessFiles::read_memory(uint64_t address, std::span<uint8_t> out) {
    if (!memory_) {
        memory_.emplace(open(path("mem").c_str(), O_RDONLY | O_CLOEXEC));
    }
    return std::max<ssize_t>(
        pread(memory_->get(), out.data(), out.size(), static_cast<off_t>(address)), 0);
}

} // namespace perfattach
