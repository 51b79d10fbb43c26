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
// Its lines have no times, and code at one address can be replaced. So the file's growth is
// followed, and a sample gets the line that was the last for its address at its time.
class PerfMap final : public NameSource {
public:
    // Of a larger map only the end is read, which has the code that is most likely still there.
    static constexpr uint64_t most_bytes = uint64_t{256} << 20;

    struct Owner {
        Fd tmp;    // its directory of that name
        pid_t pid; // in its own namespace
        Rights rights;
        uint64_t began_at = 0; // a map that was last written before is another process's
        // When it ended, or 0 while it lives. A map that was written after is another process's
        // too.
        std::function<uint64_t()> ended_at = [] { return uint64_t{0}; };
        std::function<bool()> lives = [] { return false; };
        // These two are as in ProcessFiles.
        uint64_t lowest_random_address = UINT64_MAX;
        std::function<bool(std::string_view, const FileStamp &)> has_written_all_of =
            [](std::string_view, const FileStamp &) { return false; };
    };

    explicit PerfMap(Owner owner);

    // What to have named for an address that was sampled at this time.
    CodePlace place_of(uint64_t address, uint64_t time);

    bool has_file() const { return has_file_; }
    // Some JITs write their map at exit.
    bool is_awaited() override { return has_lists() && owner_.lives(); }

    std::vector<Symbol> name(std::span<const CodePlace> places, size_t memory) override;

private:
    // Lines that were added between two looks.
    struct Growth {
        uint64_t from_time;
        uint64_t to_time;
        uint64_t before;
        uint64_t after;
        // The code that they name, merged and ascending. Not kept for very many lines.
        std::optional<std::vector<std::pair<uint64_t, uint64_t>>> ranges;

        bool covers(uint64_t address) const;
    };

    void close_files() override;
    std::string file_name() const { return path().substr(path().rfind('/') + 1); }
    void look();
    void open_file();
    uint64_t find_doubtful(const FileStamp &stamp) const;
    void add_growth(uint64_t size, uint64_t until);
    std::string bytes_before(uint64_t size) const;

    std::mutex mutex_;
    Owner owner_;
    std::shared_ptr<const Fd> file_;
    std::atomic<bool> has_file_ = false;
    uint64_t looked_at_ = 0;
    uint64_t next_open_at_ = 0;
    // Positions go on rising when the file is rewritten, so that older ones can be told.
    uint64_t start_ = 0;    // the position of the file's first byte
    uint64_t foreign_ = 0;  // the bytes at its start that an earlier process wrote
    uint64_t doubtful_ = 0; // the same, where it may have
    uint64_t size_ = 0;
    uint64_t buffer_size_ = 0; // if the writer has been seen to hold lines back; at most this
    std::string last_bytes_;
    std::deque<Growth> growths_;
    // What came before those, and for each sampled address the size when its line was settled.
    uint64_t settled_ = 0;
    uint64_t settled_at_ = 0;
    std::map<uint64_t, uint64_t> settled_sizes_;
};

} // namespace perfattach
