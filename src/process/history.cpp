// SPDX-License-Identifier: MIT
#include "process/history.hpp"

#include "base/error.hpp"
#include "kernel/clock.hpp"
#include "kernel/files.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// A process runs on in the kernel for a while after the record of its exit.
constexpr uint64_t afterlife = second / 2;
constexpr uint64_t longest_silence = 60 * second;

} // namespace

void History::expect(std::vector<Change> changes) {
    std::ranges::stable_sort(changes, {}, &Change::time);
    const auto known = std::ssize(pending_);
    std::ranges::move(changes, std::back_inserter(pending_));
    std::ranges::inplace_merge(pending_, pending_.begin() + known, {}, &Change::time);
}

void History::advance_to(uint64_t time) {
    while (!pending_.empty() && pending_.front().time <= time) {
        const Change change = std::move(pending_.front());
        pending_.pop_front();
        now_ = std::max(now_, change.time);
        apply(change);
    }
    now_ = std::max(now_, time);
    if (memory_ > budget_) {
        sweep();
    }
}

void History::apply(const Change &change) {
    Process *process = find(change.pid);
    switch (change.kind) {
    case Change::Kind::fork:
        apply_fork(change);
        break;
    case Change::Kind::exec:
        apply_exec(change);
        break;
    case Change::Kind::rename:
        if (process) {
            process->comms[change.tid] = change.comm;
        }
        break;
    case Change::Kind::map:
        if (process) {
            // A file that was overwritten can come back with the same inode at the same address.
            if (change.extent.inode != 0) {
                process->unmap_if_same(change.extent);
            }
            process->map(change.extent);
            // An exec maps the program before anything else.
            if (process->executable.empty() && change.extent.inode != 0) {
                process->executable = change.extent.path;
            }
        }
        break;
    case Change::Kind::exit:
        if (process && change.tid == change.pid) {
            process->exited_at = change.time;
        } else if (process) {
            process->comms.erase(change.tid);
        }
        break;
    case Change::Kind::kernel_map:
        kernel_code_.map(change.extent);
        break;
    case Change::Kind::kernel_unmap:
        kernel_code_.unmap(change.extent.start);
        break;
    case Change::Kind::lost:
        clear_processes();
        lost_changes_ = true;
        break;
    }
}

void History::apply_fork(const Change &change) {
    Process *parent = find(change.parent_pid);
    Process *child = parent;
    if (change.pid != change.parent_pid) {
        forget(change.pid);
        child = parent ? &add(parent->forked(change.pid)) : nullptr;
    }
    if (child) {
        if (const auto name = parent->comms.find(change.parent_tid); name != parent->comms.end()) {
            child->comms[change.tid] = name->second;
        }
    }
}

// From here on the records tell all that it maps, so procfs is not needed.
void History::apply_exec(const Change &change) {
    if (change.pid <= 0) {
        return;
    }
    Process fresh(change.pid);
    fresh.comms[change.tid] = change.comm;
    if (const Process *before = find(change.pid)) {
        fresh.mount_namespace = before->mount_namespace;
        fresh.cgroup_id = before->cgroup_id;
    }
    add(std::move(fresh));
}

Process &History::add(Process process) {
    constexpr size_t usual_growth = 2048; // until the next sweep measures it
    memory_ += process.memory() + usual_growth;
    process.active_at = now_;
    const pid_t pid = process.pid;
    return processes_.insert_or_assign(pid, std::move(process)).first->second;
}

Process *History::find(pid_t pid) {
    const auto found = processes_.find(pid);
    return found == processes_.end() ? nullptr : &found->second;
}

Process &History::process(pid_t pid, pid_t tid) {
    if (Process *known = find(pid)) {
        known->active_at = now_;
        return *known;
    }
    Process &process = add(Process(pid));
    reread_maps(process, tid);
    return process;
}

void History::reread_maps(Process &process, pid_t tid) {
    process.maps_read_at = now_;
    const auto is_its_exec = [&](const Change &change) {
        return change.pid == process.pid && change.kind == Change::Kind::exec;
    };
    if (process.pid == 0 || std::ranges::any_of(pending_, is_its_exec)) {
        return;
    }
    const std::vector<Extent> extents = parse_maps(read(process.pid, tid, "maps").value_or(""));
    for (const Extent &extent : extents) {
        process.map(extent);
    }
    if (process.executable.empty() && !extents.empty()) {
        const auto link =
            if_readable([&] { return read_link(kernel_.proc(fmt::format("{}/exe", tid))); });
        process.executable = without_deleted_mark(link.value_or(""));
    }
}

const std::string &History::comm(Process &process, pid_t tid) {
    if (const auto known = process.comms.find(tid); known != process.comms.end()) {
        return known->second;
    }
    auto name = process.pid == 0 ? std::nullopt : read(process.pid, tid, "comm");
    return process.comms[tid] = name.value_or("");
}

// The thread comes first: once the first thread has exited, the process's own files are empty.
std::optional<std::string> History::read(pid_t pid, pid_t tid, std::string_view file) const {
    return if_readable([&] {
        auto text = read_text(kernel_.proc(fmt::format("{}/task/{}/{}", pid, tid, file)));
        return text && !text->empty() ? text
                                      : read_text(kernel_.proc(fmt::format("{}/{}", pid, file)));
    });
}

void History::clear() {
    pending_.clear();
    clear_processes();
}

void History::clear_processes() {
    processes_.clear();
    kernel_code_ = Process(0);
    memory_ = 0;
}

void History::sweep() {
    std::erase_if(processes_, [&](const auto &entry) {
        const Process &process = entry.second;
        return now_ - std::max(process.active_at, process.exited_at) >
               (process.exited_at != 0 ? afterlife : longest_silence);
    });
    memory_ = kernel_code_.memory();
    std::vector<const Process *> by_age;
    for (const auto &[pid, process] : processes_) {
        memory_ += process.memory();
        by_age.push_back(&process);
    }
    if (memory_ <= budget_ / 4 * 3) {
        return;
    }
    // Down to half, so that this is not done again for each new process.
    std::ranges::sort(by_age, {}, [](const Process *process) {
        return std::pair(process->exited_at == 0, process->active_at);
    });
    for (const Process *oldest : by_age) {
        if (memory_ > budget_ / 2) {
            memory_ -= oldest->memory();
            forget(oldest->pid);
        }
    }
    if (memory_ > budget_ / 2) {
        clear_processes();
    }
}

} // namespace perfattach
