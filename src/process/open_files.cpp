// SPDX-License-Identifier: MIT
#include "process/open_files.hpp"

#include "kernel/clock.hpp"
#include "process/process_files.hpp"

#include <algorithm>
#include <thread>

namespace perfattach {
namespace {

// RLIMIT_NOFILE applies to each file descriptor table. A binary can use six descriptors, with its
// debug files and root directory.
size_t files_we_may_hold() {
    return std::clamp<size_t>(descriptor_limit() / 8, 4, 4096);
}

} // namespace

OpenFiles::OpenFiles(const Kernel &kernel, size_t memory)
    : kernel_(kernel), memory_(memory), most_files_(files_we_may_hold()) {}

OpenFiles::Pin OpenFiles::add(std::shared_ptr<NameSource> source, pid_t user) {
    std::unique_lock lock(mutex_);
    if (entries_.size() >= most_files_) {
        const auto oldest = std::ranges::min_element(entries_, {}, [](const auto &entry) {
            return std::tuple(entry.second.pins > 0, entry.second.is_awaited, entry.second.used_at);
        });
        if (oldest->second.pins == 0) {
            close(oldest, lock);
        }
    }
    Entry &entry = entries_[source.get()];
    entry.source = std::move(source);
    return pin_locked(entry, user);
}

OpenFiles::Pin OpenFiles::pin(const NameSource *source, pid_t user) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(source);
    return found == entries_.end() ? Pin() : pin_locked(found->second, user);
}

std::vector<OpenFiles::Pin> OpenFiles::pin_all() {
    const std::lock_guard lock(mutex_);
    std::vector<Pin> pins;
    pins.reserve(entries_.size());
    for (auto &[source, entry] : entries_) {
        pins.push_back(pin_locked(entry, 0));
    }
    return pins;
}

OpenFiles::Pin OpenFiles::pin_locked(Entry &entry, pid_t user) {
    constexpr size_t most_users = 8;
    if (user != 0) {
        entry.used_at = coarse_now().count();
        if (entry.users.size() < most_users && std::ranges::count(entry.users, user) == 0) {
            entry.users.push_back(user);
        }
    }
    entry.pins++;
    Pin pin;
    pin.entry_.reset(&entry);
    return pin;
}

// Names one source at a time to bound memory, but stops waiting for a file that hangs.
void OpenFiles::name_wanted(NameSource &source) {
    constexpr uint64_t timeout = 5 * second;
    uint64_t began = 0;
    for (;;) {
        uint64_t other = naming_since_;
        began = monotonic_now();
        if ((other == 0 || began - other > timeout) &&
            naming_since_.compare_exchange_strong(other, began)) {
            break;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    try {
        source.name_wanted(memory_);
    } catch (...) {
        naming_since_.compare_exchange_strong(began, 0);
        throw;
    }
    naming_since_.compare_exchange_strong(began, 0);
}

// Releases `lock` while it names and closes the source.
void OpenFiles::close(Entries::iterator entry, std::unique_lock<std::mutex> &lock) {
    const std::shared_ptr<NameSource> source = std::move(entry->second.source);
    entries_.erase(entry);
    lock.unlock();
    try {
        name_wanted(*source);
    } catch (...) {
        source->close();
        throw;
    }
    source->close();
    lock.lock();
}

// Reads procfs without the lock.
std::set<pid_t> OpenFiles::exited_users() {
    std::set<pid_t> users;
    {
        const std::lock_guard lock(mutex_);
        for (const auto &[source, entry] : entries_) {
            users.insert(entry.users.begin(), entry.users.end());
        }
    }
    std::erase_if(users, [&](pid_t user) { return !!open_root_of(kernel_, user); });
    return users;
}

bool OpenFiles::close_unused(uint64_t idle_time) {
    const std::set<pid_t> exited = exited_users();
    const uint64_t now = coarse_now().count();
    size_t awaited = 0;
    std::unique_lock lock(mutex_);
    for (auto next = entries_.begin(); next != entries_.end();) {
        const NameSource *key = next->first;
        Entry &entry = next->second;
        std::erase_if(entry.users, [&](pid_t user) { return exited.contains(user); });
        entry.is_awaited = awaited < most_files_ / 2 && entry.source->is_awaited();
        awaited += entry.is_awaited ? 1 : 0;
        if (entry.pins == 0 && !entry.is_awaited &&
            entry.used_at + (entry.users.empty() ? second : idle_time) <= now) {
            close(next, lock);
        }
        next = entries_.upper_bound(key);
    }
    return !entries_.empty();
}

void OpenFiles::close_all() noexcept {
    for (auto &[key, entry] : entries_) {
        entry.source->close();
    }
    entries_.clear();
}

} // namespace perfattach
