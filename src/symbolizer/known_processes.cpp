// SPDX-License-Identifier: MIT
#include "symbolizer/known_processes.hpp"

#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"

#include <fcntl.h>

namespace perfattach {

bool KnownProcess::update(const Kernel &kernel, pid_t pid, size_t memory) {
    const uint64_t now = monotonic_now();
    // The first thread may have exited, and then has no mappings.
    ProcessFiles files(kernel, std::make_shared<Image>(pid, 0));
    files.set_thread(pid, 0);
    const std::string path = files.path("maps");
    if (!Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC)) && errno != ENOENT && errno != ESRCH) {
        const int code = errno;
        throw code == EACCES ? Error(code, PERFATTACH_REASON_PERMISSION,
                                     "cannot read the mappings of process {}; run as its user, or "
                                     "grant CAP_SYS_PTRACE",
                                     pid)
                             : system_error(code, "read " + path);
    }
    const TaskStat stat(read_text(kernel.proc(fmt::format("{}/stat", pid))).value_or(""));
    const bool is_same = !stat.empty() && stat.text(TaskStat::start_time) == start_time;

    Regions fresh;
    size_t bytes = sizeof *this + sizeof(Image);
    const bool is_alive = for_each_mapping(path, [&](MapsLine &line) {
        if (line.is_code) {
            bytes += sizeof(Region) + 64 + line.extent.path.size();
            Region *known = is_same ? region_at(regions, line.extent.start) : nullptr;
            fresh.push_back(known && *known == line.extent
                                ? known->shared_from_this()
                                : std::make_shared<Region>(std::move(line.extent), now));
        }
        return bytes <= memory;
    });
    if (!is_alive && (stat.empty() || is_same)) {
        return false;
    }
    // After an exec the program's own mapping is another.
    if (!is_same || fresh.empty() || regions.empty() || fresh.front() != regions.front()) {
        image = files.image();
    }
    start_time = stat.text(TaskStat::start_time);
    mount_namespace = inode_of(files.path("ns/mnt"));
    regions = std::move(fresh);
    is_cut = bytes > memory;
    charge.set(bytes);
    read_at = now;
    return true;
}

Region &KnownProcess::renew(const Region &region) {
    const auto place = std::ranges::find(regions, &region, &std::shared_ptr<Region>::get);
    return *(*place = std::make_shared<Region>(static_cast<const Extent &>(region), read_at));
}

std::shared_ptr<KnownProcess> KnownProcesses::find_or_add(pid_t pid) {
    const std::lock_guard lock(mutex_);
    const auto read_at = [](const auto &entry) { return entry.second->read_at.load(); };
    while (!processes_.empty() &&
           budget_.used(Budget::history) > budget_.allowance(Budget::history) / 2) {
        processes_.erase(std::ranges::min_element(processes_, {}, read_at));
    }
    const auto known = processes_.find(pid);
    return known != processes_.end()
               ? known->second
               : processes_.emplace(pid, std::make_shared<KnownProcess>(budget_)).first->second;
}

bool KnownProcesses::evict_unused() {
    const uint64_t now = monotonic_now();
    const std::lock_guard lock(mutex_);
    std::erase_if(processes_, [&](const auto &entry) {
        return entry.second.use_count() == 1 && entry.second->read_at + kept_for < now;
    });
    return !processes_.empty();
}

} // namespace perfattach
