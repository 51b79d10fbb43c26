// SPDX-License-Identifier: MIT
#include "process/history.hpp"

#include "base/error.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/tasks.hpp"

#include <algorithm>

namespace perfattach {
namespace {

// A process runs on in the kernel for a while after the record of its exit.
constexpr uint64_t exit_grace = second / 2;
constexpr uint64_t max_idle_time = 60 * second;

} // namespace

void History::enqueue(std::vector<Change> changes) {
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
    for (; !exited_threads_.empty() && exited_threads_.front().time + exit_grace < now_;
         exited_threads_.pop_front()) {
        if (Process *process = find(exited_threads_.front().pid)) {
            process->comms.erase(exited_threads_.front().tid);
        }
    }
    if (charge_.bytes() > budget_.allowance(Budget::history)) {
        evict_unused();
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
            if (change.extent.inode != 0 || !process->has(change.extent)) {
                map(*process, change.extent, change.time);
            }
            // An exec maps the program before anything else.
            if (process->executable.empty() && change.extent.inode != 0) {
                process->executable = change.extent.path;
            }
        }
        break;
    case Change::Kind::exit:
        if (process) {
            process->image->last_exit_at = change.time;
        }
        if (process && change.tid == change.pid) {
            process->exited_at = change.time;
        } else if (process) {
            exited_threads_.push_back({change.time, change.pid, change.tid});
        }
        break;
    case Change::Kind::kernel_map:
        map(kernel_code_, change.extent, change.time);
        break;
    case Change::Kind::kernel_unmap:
        kernel_code_.unmap_if(
            [&](const Region &code) { return code.start == change.extent.start; });
        break;
    case Change::Kind::cgroup:
        break;
    case Change::Kind::lost:
        gaps_++;
        gap_until_ = std::max(gap_until_, change.until);
        kernel_code_ = Process(0, 0);
        lost_changes_ = true;
        break;
    }
}

// One process may use at most a quarter of the history's allowance.
void History::map(Process &process, const Extent &extent, uint64_t time) {
    const size_t before = process.memory();
    process.map(extent, time, std::max<size_t>(budget_.allowance(Budget::history) / 4, 16 << 10));
    charge_.set(charge_.bytes() + std::max(process.memory(), before) - before);
}

void History::apply_fork(const Change &change) {
    Process *parent = find(change.parent_pid);
    Process *child = parent;
    if (change.pid != change.parent_pid) {
        forget(change.pid);
        child = parent ? &add(parent->forked(change.pid, change.time)) : nullptr;
    }
    if (child) {
        if (const auto name = parent->comms.find(change.parent_tid); name != parent->comms.end()) {
            child->comms[change.tid] = name->second;
        }
    }
}

// After an exec, the records show every mapping, so procfs is not needed.
void History::apply_exec(const Change &change) {
    if (change.pid <= 0) {
        return;
    }
    Process fresh(change.pid, change.time);
    fresh.checked_gaps = gaps_;
    fresh.comms[change.tid] = change.comm;
    if (const Process *before = find(change.pid)) {
        before->image->last_exit_at = change.time;
        fresh.mount_namespace = before->mount_namespace;
        fresh.cgroup_id = before->cgroup_id;
    }
    add(std::move(fresh));
}

Process &History::add(Process process) {
    constexpr size_t usual_growth = 512; // until the next sweep measures it
    charge_.set(charge_.bytes() + process.memory() + usual_growth);
    process.checked_gaps = now_ <= gap_until_ ? 0 : process.checked_gaps;
    process.active_at = now_;
    const pid_t pid = process.pid;
    return processes_.insert_or_assign(pid, std::move(process)).first->second;
}

Process *History::find(pid_t pid) {
    const auto found = processes_.find(pid);
    return found == processes_.end() ? nullptr : &found->second;
}

Process &History::process(pid_t pid, pid_t tid) {
    Process *process = find(pid);
    if (!process) {
        process = &add(Process(pid, 0));
        reread_maps(*process, tid);
    } else if (process->checked_gaps != gaps_) {
        check_after_gap(*process, tid);
    }
    process->checked_gaps = gaps_;
    process->active_at = now_;
    return *process;
}

// procfs shows a later moment than now(), so mappings that the pending records create are removed
// from the listing.
History::Listing History::list_code(const Process &process, pid_t tid) {
    Listing listing;
    size_t room = budget_.allowance(Budget::history) / 4;
    const auto read_maps = [&](pid_t thread) {
        listing.thread = thread;
        return for_each_mapping(
            kernel_.proc(fmt::format("{}/task/{}/maps", process.pid, thread)), [&](MapsLine &line) {
                if (line.is_code) {
                    room -= std::min(room, sizeof line + line.extent.path.size());
                    listing.extents.push_back(std::move(line.extent));
                }
                return room > 0;
            });
    };
    // The maps of an exited thread are empty, even while other threads of its process run.
    if (process.pid != 0 && !read_maps(tid)) {
        for (const pid_t other :
             if_readable([&] { return list_threads(kernel_, process.pid, false); })) {
            if (read_maps(other)) {
                break;
            }
        }
    }
    catch_up_();
    listing.time = monotonic_now();
    listing.is_certain = now_ > gap_until_;
    for (const Change &change : pending_) {
        listing.is_certain &= change.kind != Change::Kind::lost;
        if (change.pid != process.pid) {
            continue;
        }
        // The pid now belongs to another program or process.
        const bool is_other = change.kind == Change::Kind::exec ||
                              (change.kind == Change::Kind::fork && change.tid == change.pid);
        if (is_other || change.kind == Change::Kind::map) {
            std::erase_if(listing.extents, [&](const Extent &extent) {
                return is_other || (extent.start < change.extent.limit &&
                                    change.extent.start < extent.limit && !process.has(extent));
            });
        }
    }
    return listing;
}

void History::reread_maps(Process &process, pid_t tid) {
    apply_listing(process, list_code(process, tid));
}

// After lost records, keeps only the mappings that are the same before and after the gap.
void History::check_after_gap(Process &process, pid_t tid) {
    Listing listing = list_code(process, tid);
    process.unmap_if(
        [&](const Extent &region) { return !std::ranges::binary_search(listing.extents, region); });
    process.comms.clear();
    if (!listing.extents.empty()) {
        process.executable.clear();
    }
    apply_listing(process, std::move(listing));
}

void History::apply_listing(Process &process, Listing listing) {
    process.maps_read_at = now_;
    if (process.executable.empty() && !listing.extents.empty()) {
        const auto link = if_readable(
            [&] { return read_link(kernel_.proc(fmt::format("{}/exe", listing.thread))); });
        process.executable = without_deleted_mark(link.value_or(""));
    }
    std::vector<Change> later;
    for (Extent &extent : listing.extents) {
        if (process.has(extent)) {
            continue;
        }
        if (listing.is_certain) {
            map(process, extent, listing.time);
        } else {
            later.push_back({.kind = Change::Kind::map,
                             .time = listing.time,
                             .pid = process.pid,
                             .extent = std::move(extent)});
        }
    }
    enqueue(std::move(later));
}

const std::string &History::comm(Process &process, pid_t tid) {
    if (const auto known = process.comms.find(tid); known != process.comms.end()) {
        return known->second;
    }
    auto name = process.pid == 0 ? std::nullopt : read(process.pid, tid, "comm");
    return process.comms[tid] = name.value_or("");
}

// Tries the thread's file first: once the main thread has exited, the process's files are empty.
std::optional<std::string> History::read(pid_t pid, pid_t tid, std::string_view file) const {
    return if_readable([&] {
        auto text = read_text(kernel_.proc(fmt::format("{}/task/{}/{}", pid, tid, file)));
        return text && !text->empty() ? text
                                      : read_text(kernel_.proc(fmt::format("{}/{}", pid, file)));
    });
}

void History::clear() {
    pending_.clear();
    exited_threads_.clear();
    clear_processes();
}

void History::clear_processes() {
    processes_.clear();
    kernel_code_ = Process(0, 0);
    charge_.set(0);
}

void History::evict_unused() {
    std::erase_if(processes_, [&](const auto &entry) {
        const Process &process = entry.second;
        return now_ - std::max(process.active_at, process.exited_at) >
               (process.exited_at != 0 ? exit_grace : max_idle_time);
    });
    const size_t allowance = budget_.allowance(Budget::history);
    size_t memory = kernel_code_.memory();
    std::vector<const Process *> by_age;
    for (const auto &[pid, process] : processes_) {
        memory += process.memory();
        by_age.push_back(&process);
    }
    // Evict down to half, so that this is not repeated for each new process.
    if (memory > allowance / 4 * 3) {
        std::ranges::sort(by_age, {}, [](const Process *process) {
            return std::pair(process->exited_at == 0, process->active_at);
        });
        for (const Process *oldest : by_age) {
            if (memory > allowance / 2) {
                memory -= oldest->memory();
                forget(oldest->pid);
            }
        }
    }
    charge_.set(memory);
}

} // namespace perfattach
