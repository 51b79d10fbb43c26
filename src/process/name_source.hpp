// SPDX-License-Identifier: MIT
#pragma once

#include "binary/symbol.hpp"
#include "process/budget.hpp"

#include <deque>
#include <mutex>
#include <optional>
#include <span>

namespace perfattach {

class Binary;

// An address to be named.
struct CodePlace {
    uint64_t address = 0;
    // JIT code can be replaced. These positions in the perf map bound its size at the time of the
    // sample, which shows which lines were current. A jitdump has its own use for them.
    uint64_t map_before = 0;
    uint64_t map_after = 0;

    auto operator<=>(const CodePlace &) const = default;
};

struct FrameName {
    std::vector<SourceLine> lines; // the innermost inlined one first; none if it has no name
    uint64_t offset = 0;           // from the start of its function, or 0
};

// The places that one profile wants one source to name, and their names. Thread-safe.
class NameList {
public:
    explicit NameList(Budget &budget) : budget_(budget), charge_(budget, Budget::names) {}

    // Returns the index to pass to take().
    uint32_t want(CodePlace place);
    FrameName take(uint32_t index);
    // Whether some names did not fit the budget.
    bool is_short() const { return is_short_; }

private:
    friend class NameSource;

    // Returns up to `most` places that have not been returned before, with their indices.
    std::vector<std::pair<CodePlace, uint32_t>> next_wanted(size_t most);
    void set_names(std::span<const std::pair<CodePlace, uint32_t>> wanted,
                   std::vector<Symbol> symbols);

    Budget &budget_;
    Budget::Charge charge_;
    std::mutex mutex_;
    std::deque<std::pair<CodePlace, FrameName>> entries_;
    size_t asked_ = 0;
    std::atomic<bool> is_short_ = false;
};

// Why a file's frames lack names.
enum class MissingNames : uint8_t {
    gone,
    changed,
    forbidden,
    descriptors,
    inherited_map,
    buffered_map,
    unknown_dump,
    damaged_dump,
    buffered_dump,
    large_dump
};

// A file that names code. It is closed soon after its processes exit, so that their file system can
// be unmounted. The addresses sampled so far are named before the close.
//
// Its file descriptors are in the workers' table, so only a worker may name or close. Any thread
// may destroy a closed source.
class NameSource : public std::enable_shared_from_this<NameSource> {
public:
    explicit NameSource(std::string path) : path_(std::move(path)) {}
    NameSource(const NameSource &) = delete;
    virtual ~NameSource() = default;

    const std::string &path() const { return path_; }
    // Why it has withheld names since the last call, if it has.
    std::optional<MissingNames> take_missing_names() {
        return has_missing_.exchange(false) ? std::optional(missing_.load()) : std::nullopt;
    }

    std::shared_ptr<NameList> new_list(Budget &budget);

    // Names every place in its lists, using about `memory` bytes of working memory.
    void name_wanted(size_t memory);
    void close();
    // Whether it will be asked again, so that what speeds that up is worth keeping.
    void expect_more(bool expects) { expects_more_ = expects; }

    // In hexadecimal, or "".
    virtual std::string_view build_id() const { return ""; }
    // The hash_of_head_and_tail() of a file that has no build id, or "".
    virtual std::string_view file_hash() const { return ""; }

    // Null unless it is one. Only a worker that has pinned it may call this.
    virtual const Binary *as_binary() const { return nullptr; }

    // Whether it has no name for the place so far, so that another source may take the frame.
    virtual bool may_lack_name(const CodePlace & /*place*/) const { return false; }

    // Whether it should stay open, because wanted names may still be written to the file.
    virtual bool is_awaited() { return false; }

protected:
    bool has_lists();
    bool expects_more() const { return expects_more_; }
    void note_missing_names(MissingNames missing) {
        missing_ = missing;
        has_missing_ = true;
    }
    // `places` is in ascending order.
    virtual std::vector<Symbol> name(std::span<const CodePlace> places, size_t memory) = 0;
    virtual void close_files() = 0;

private:
    std::string path_;
    // With clang 14, an atomic optional would need libatomic.
    std::atomic<MissingNames> missing_;
    std::atomic<bool> has_missing_ = false;
    std::atomic<bool> expects_more_ = false;
    std::mutex lists_mutex_;
    std::vector<std::weak_ptr<NameList>> lists_;
    std::mutex naming_;
    bool is_closed_ = false;
};

} // namespace perfattach
