// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"
#include "process/process.hpp"

#include <set>

namespace perfattach {

// Opens the very files that processes have mapped: by inode, and never by path alone.
class Modules {
public:
    // `memory` is for the unwind rules of all of them.
    Modules(const Kernel &kernel, size_t memory);

    // Finds what names a region of a process whose thread was sampled at this time. For a region
    // that has been resolved it costs next to nothing.
    void resolve(Region &region, Process &process, pid_t tid, uint64_t time);

    // Holds on to a process's root folder for a moment, in case it exits before its files are
    // opened.
    void note_root(const Process &process, pid_t tid, uint64_t time);

    // Closes what nothing refers to any more.
    void sweep(uint64_t time);
    size_t memory() const { return memory_; }

    // The paths of some files that could not be opened since the last call.
    std::set<std::string> take_missing() { return std::exchange(missing_, {}); }

private:
    // A device and an inode, which no other file can get while this one is open.
    using FileId = std::pair<uint64_t, uint64_t>;
    struct Known {
        std::shared_ptr<Module> module;
        uint64_t used_at;
    };
    struct Root {
        Fd folder;
        uint64_t used_at;
    };

    std::shared_ptr<Module> known_module(FileId id, uint64_t time);
    // Null for what is no binary, and nothing if the file could not be opened.
    std::optional<std::shared_ptr<Module>> module_for(const Extent &extent, const Process &process,
                                                      pid_t tid, uint64_t time);
    std::shared_ptr<Module> make_module(std::shared_ptr<Binary> binary);
    Fd open_file(const Extent &extent, pid_t tid, const Fd &live_root, const Fd &kept_root) const;
    void seek_perf_map(Process &process, pid_t tid, uint64_t time);
    Fd root_of(pid_t tid) const;
    void measure();

    const Kernel &kernel_;
    size_t budget_;
    size_t most_files_;
    size_t memory_ = 0;
    std::map<FileId, Known> files_;
    std::vector<std::weak_ptr<const Fd>> perf_maps_;
    std::map<uint64_t, Root> roots_; // by mount namespace
    std::optional<std::shared_ptr<Module>> vdso_;
    std::set<std::string> missing_;
};

} // namespace perfattach
