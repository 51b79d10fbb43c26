// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/fs/file_stamp.hpp"
#include "kernel/fs/rights.hpp"
#include "process/image.hpp"
#include "process/name_source.hpp"

#include <functional>
#include <map>

namespace perfattach {

// The /tmp/perf-PID.map in which a JIT names its code. The file need not be there yet.
//
// Its lines have no timestamps, and the code at an address can be replaced. So the file's size is
// polled, and a sample gets the latest line for its address at the time of the sample.
class PerfMap final : public NameSource {
public:
    // Only the end of a larger map is read, as that code is the most likely to still exist.
    static constexpr uint64_t most_bytes = uint64_t{256} << 20;

    struct Owner {
        Fd tmp;    // the process's /tmp directory
        pid_t pid; // in its own namespace
        Rights rights;
        uint64_t began_at = 0; // a map last written before this time is another process's
        // Returns the exit time, or 0 while the process is alive. A map that was written after that
        // time is another process's too.
        std::function<uint64_t()> ended_at = [] { return uint64_t{0}; };
        std::function<bool()> lives = [] { return false; };
        // These two are as in ProcessFiles.
        uint64_t lowest_random_address = UINT64_MAX;
        std::function<bool(std::string_view, const FileStamp &)> has_written_all_of =
            [](std::string_view, const FileStamp &) { return false; };
    };

    explicit PerfMap(Owner owner);

    // Returns the place to name for an address that was sampled at `time`.
    CodePlace place_of(uint64_t address, uint64_t time);

    bool has_file() const { return has_file_; }
    // Some JITs write their map at exit.
    bool is_awaited() override { return has_lists() && owner_.lives(); }

    std::vector<Symbol> name(std::span<const CodePlace> places, size_t memory) override;

private:
    // Lines that were added between two polls.
    struct Growth {
        uint64_t from_time;
        uint64_t to_time;
        uint64_t before;
        uint64_t after;
        // The address ranges of the lines, merged and ascending. nullopt means any address, as when
        // there are very many lines.
        std::optional<std::vector<std::pair<uint64_t, uint64_t>>> ranges;

        bool covers(uint64_t address) const;
    };

    void close_files() override;
    std::string file_name() const { return path().substr(path().rfind('/') + 1); }
    void poll_file();
    void open_file();
    uint64_t find_doubtful(const FileStamp &stamp) const;
    void add_growth(uint64_t size, uint64_t until);
    std::string bytes_before(uint64_t size) const;

    std::mutex mutex_;
    Owner owner_;
    std::shared_ptr<const Fd> file_;
    std::atomic<bool> has_file_ = false;
    uint64_t polled_at_ = 0;
    uint64_t next_open_at_ = 0;
    // Positions keep rising when the file is rewritten, so that stale positions can be recognised.
    uint64_t start_ = 0;    // the position of the file's first byte
    uint64_t foreign_ = 0;  // the bytes at its start that an earlier process wrote
    uint64_t doubtful_ = 0; // the bytes at its start that an earlier process may have written
    uint64_t size_ = 0;
    uint64_t buffer_size_ = 0; // an upper bound, or 0 if the writer has not been seen to buffer
    std::string last_bytes_;
    std::deque<Growth> growths_;
    // The position and time at which `growths_` begins, and for each sampled address the position
    // that was chosen for it before then.
    uint64_t settled_ = 0;
    uint64_t settled_at_ = 0;
    std::map<uint64_t, uint64_t> settled_sizes_;
};

} // namespace perfattach
