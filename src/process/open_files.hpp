// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"
#include "process/name_source.hpp"

#include <map>
#include <set>

namespace perfattach {

// The binaries and perf maps that are open, and when each is closed. Only workers use it.
class OpenFiles {
    struct Entry;

public:
    // Keeps a source open while a sample is being resolved.
    class Pin {
    public:
        Pin() = default;
        explicit operator bool() const { return entry_ != nullptr; }
        NameSource &source() const { return *entry_->source; }
        const std::shared_ptr<NameSource> &shared() const { return entry_->source; }

    private:
        friend class OpenFiles;
        struct Release {
            void operator()(Entry *entry) const { entry->pins--; }
        };
        std::unique_ptr<Entry, Release> entry_;
    };

    // `memory` is the working memory for naming.
    OpenFiles(const Kernel &kernel, size_t memory);

    size_t capacity() const { return most_files_; }
    // If too many files are open, closes the least recently used.
    Pin add(std::shared_ptr<NameSource> source, pid_t user);
    // Returns an empty pin if the source has been closed. `user` is a thread that maps it, or 0.
    Pin pin(const NameSource *source, pid_t user);
    std::vector<Pin> pin_all();

    void name_wanted(NameSource &source);

    // Closes files that have been unused for `idle_time`, or sooner if their users have exited, as
    // an open file keeps a stopped container's file system busy. Returns true if any stay open.
    bool close_unused(uint64_t idle_time);
    // Closes without naming. Call only when no other worker runs.
    void close_all() noexcept;

private:
    struct Entry {
        std::shared_ptr<NameSource> source;
        std::atomic<int> pins = 0;
        uint64_t used_at = 0;
        bool is_awaited = false;
        std::vector<pid_t> users; // only the first few
    };
    using Entries = std::map<const NameSource *, Entry>;

    static Pin pin_locked(Entry &entry, pid_t user);
    std::set<pid_t> exited_users();
    void close(Entries::iterator entry, std::unique_lock<std::mutex> &lock);

    const Kernel &kernel_;
    size_t memory_;
    size_t most_files_;
    std::mutex mutex_;
    Entries entries_;
    std::atomic<uint64_t> naming_since_ = 0;
};

} // namespace perfattach
