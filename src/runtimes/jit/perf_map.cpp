// SPDX-License-Identifier: MIT
#include "runtimes/jit/perf_map.hpp"

#include "base/text.hpp"
#include "binary/demangle.hpp"
#include "binary/file_reader.hpp"
#include "binary/naming.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/file_stamp.hpp"
#include "kernel/fs/root.hpp"

#include <fmt/format.h>

#include <sys/stat.h>

#include <numeric>

namespace perfattach {
namespace {

// "START SIZE name"
struct Entry {
    uint64_t start;
    uint64_t size;
    std::string_view name;
};

std::optional<uint64_t> take_hexadecimal(std::string_view &text) {
    const std::string_view word = take_word(text);
    return parse_digits(word.substr(word.starts_with("0x") || word.starts_with("0X") ? 2 : 0), 16);
}

std::optional<Entry> parse_entry(std::string_view line) {
    const auto start = take_hexadecimal(line);
    const auto size = take_hexadecimal(line);
    if (!start || !size || line.empty()) {
        return std::nullopt;
    }
    return Entry{*start, *size, line};
}

void for_each_entry(const Fd &file, uint64_t from, uint64_t to,
                    const std::function<void(const Entry &, uint64_t offset)> &visit) {
    const uint64_t first = std::max(from, to - std::min(to, PerfMap::most_bytes));
    for_each_line(file, first, to, [&](std::string_view line, uint64_t offset) {
        const bool may_be_cut = first > from && offset == first;
        if (const auto entry = parse_entry(line); entry && !may_be_cut) {
            visit(*entry, offset);
        }
        return true;
    });
}

// Chooses among the lines that cover one place, in the order of the file.
struct Choice {
    // A line can be written up to `held_back` bytes after its code began to run.
    void add(const CodePlace &place, uint64_t position, uint64_t offset, size_t hash,
             uint64_t held_back) {
        const bool is_current = position < place.map_before;
        // A later line is used only if there is no earlier one, as in a map that is written at
        // exit.
        const bool is_late = position >= place.map_after;
        if (is_current || !line) {
            *this = {offset, hash, is_late};
        } else if (position < place.map_after + held_back || came_late) {
            is_ambiguous |= hash != name_hash;
        }
    }

    std::optional<uint64_t> offset() const { return is_ambiguous ? std::nullopt : line; }

    std::optional<uint64_t> line;
    size_t name_hash = 0;
    bool came_late = false;
    bool is_ambiguous = false;
    bool has_doubtful_line = false;
};

// A snapshot of the PerfMap members with these names.
struct Contents {
    uint64_t start;
    uint64_t foreign;
    uint64_t doubtful;
    uint64_t size;
    uint64_t buffer_size;
};

// Returns a Choice for each place, or an empty vector if that takes too many steps.
std::vector<Choice> choose_lines(const Fd &file, const Contents &contents,
                                 uint64_t lowest_random_address, std::span<const CodePlace> places,
                                 const Naming &naming) {
    std::vector<Choice> choices(places.size());
    uint64_t steps_left = uint64_t{1} << 27; // bounds the work if many lines cover many places
    for_each_entry(file, contents.foreign, contents.size, [&](const Entry &entry, uint64_t offset) {
        const Run run = naming.within(entry.start, entry.size);
        const bool is_doubtful = offset < contents.doubtful && entry.start < lowest_random_address;
        const size_t hash = run.empty() ? 0 : std::hash<std::string_view>()(trim(entry.name));
        for (size_t i = run.first; i < run.last && steps_left > 0; i++, steps_left--) {
            if (is_doubtful) {
                choices[i].has_doubtful_line = true;
            } else {
                choices[i].add(places[i], contents.start + offset, offset, hash,
                               contents.buffer_size);
            }
        }
    });
    choices.resize(steps_left > 0 ? choices.size() : 0);
    return choices;
}

bool ends_a_block(uint64_t size, uint64_t buffer_size) {
    return buffer_size != 0 && size % buffer_size == 0;
}

// A buffered writer stops in the middle of a line, at a multiple of its buffer's size. Returns the
// largest buffer size that fits, or 0 if the file does not end that way.
uint64_t buffer_size_of(uint64_t size, std::string_view last_bytes) {
    constexpr uint64_t smallest = 512;
    constexpr uint64_t largest = 64 << 10;
    const bool is_cut = size != 0 && size % smallest == 0 && !last_bytes.ends_with('\n');
    return is_cut ? std::gcd(size, largest) : 0;
}

} // namespace

PerfMap::PerfMap(Owner owner)
    : NameSource(fmt::format("/tmp/perf-{}.map", owner.pid)), owner_(std::move(owner)) {}

bool PerfMap::Growth::covers(uint64_t address) const {
    if (!ranges) {
        return true;
    }
    const auto next = std::ranges::upper_bound(*ranges, std::pair(address, UINT64_MAX));
    return next != ranges->begin() && address < next[-1].second;
}

CodePlace PerfMap::place_of(uint64_t address, uint64_t time) {
    constexpr size_t most_settled = 2048;
    const std::lock_guard lock(mutex_);
    if (time >= polled_at_) {
        poll_file();
    }
    if (time < settled_at_) {
        return {address, start_, settled_};
    }
    std::optional<uint64_t> size;
    for (const Growth &growth : growths_) {
        if (time <= growth.from_time || !growth.covers(address)) {
            continue;
        }
        if (time < growth.to_time) {
            return {address, growth.before, growth.after};
        }
        size = growth.after;
    }
    // Any map size selects the same line until the address gets a new one. Reusing one size keeps
    // its samples in one frame.
    if (!size) {
        if (settled_sizes_.size() >= most_settled && !settled_sizes_.contains(address)) {
            return {address, settled_, settled_};
        }
        size = settled_sizes_.try_emplace(address, settled_).first->second;
    }
    return {address, *size, *size};
}

void PerfMap::open_file() {
    next_open_at_ = monotonic_now() + (second / 10);
    // Anyone may write to /tmp, and a symlink could lead to any file of root's.
    Fd file = open_in_root(owner_.tmp, file_name(), owner_.rights, FinalSymlink::refuse);
    struct stat status{};
    if (file && fstat(file.get(), &status) == 0 &&
        (status.st_uid == owner_.rights.user || status.st_uid == 0)) {
        file_ = std::make_shared<const Fd>(std::move(file));
        has_file_ = true;
    }
}

std::string PerfMap::bytes_before(uint64_t size) const {
    std::string bytes(std::min<uint64_t>(size, 256), '\0');
    FileReader(*file_).read(size - bytes.size(), bytes.data(), bytes.size());
    return bytes;
}

void PerfMap::poll_file() {
    const uint64_t now = monotonic_now();
    if (now >= next_open_at_ && (!file_ || FileStamp::of(*file_).links == 0)) {
        open_file();
    }
    if (!file_) {
        polled_at_ = now;
        return;
    }
    const FileStamp stamp = FileStamp::of(*file_);
    const FileTime write(stamp.written);
    if (stamp.size < size_ || bytes_before(size_) != last_bytes_) {
        // The file was rewritten. If none of this process's lines were lost, earlier samples can
        // still be named by later lines.
        start_ = settled_ = size_ > foreign_ ? start_ + size_ + 1 : start_;
        size_ = foreign_ = doubtful_ = buffer_size_ = 0;
        growths_.clear();
        settled_sizes_.clear();
    }
    const auto ended_at = static_cast<int64_t>(stamp.size > size_ ? owner_.ended_at() : 0);
    if (size_ == 0 && write.latest < static_cast<int64_t>(owner_.began_at)) {
        size_ = foreign_ = stamp.size;
    } else if (stamp.size > size_ && (ended_at == 0 || write.earliest <= ended_at)) {
        doubtful_ = polled_at_ == 0 ? find_doubtful(stamp) : doubtful_;
        buffer_size_ = std::gcd(buffer_size_, buffer_size_of(stamp.size, bytes_before(stamp.size)));
        add_growth(stamp.size, std::clamp<int64_t>(write.latest, 0, static_cast<int64_t>(now)));
    }
    last_bytes_ = bytes_before(size_);
    polled_at_ = now;
}

// A map that is older than its process, and was written before the first poll, has been either
// truncated or appended to. Only its last line is certainly the process's own.
uint64_t PerfMap::find_doubtful(const FileStamp &stamp) const {
    const std::optional<int64_t> birth = birth_time(*file_);
    if ((birth && FileTime(*birth).latest >= static_cast<int64_t>(owner_.began_at)) ||
        owner_.began_at == 0 || owner_.has_written_all_of(file_name(), stamp)) {
        return 0;
    }
    uint64_t last_line = stamp.size;
    const uint64_t tail = std::min<uint64_t>(stamp.size, FileReader::longest_name);
    for_each_entry(*file_, stamp.size - tail, stamp.size,
                   [&](const Entry &, uint64_t offset) { last_line = offset; });
    return last_line;
}

void PerfMap::add_growth(uint64_t size, uint64_t until) {
    constexpr uint64_t most_followed = 64 << 10;
    constexpr size_t most_growths = 8;
    Growth growth{polled_at_, until, size_ == foreign_ ? start_ : start_ + size_, start_ + size};
    // Lines that are still in the writer's buffer may name any code.
    if (size_ > foreign_ && size - size_ <= most_followed && !ends_a_block(size, buffer_size_)) {
        std::vector<std::pair<uint64_t, uint64_t>> all;
        // The last poll may have ended in the middle of a line.
        const size_t partial = last_bytes_.size() - (last_bytes_.rfind('\n') + 1);
        for_each_entry(*file_, size_ - partial, size, [&](const Entry &entry, uint64_t) {
            all.emplace_back(entry.start, saturating_add(entry.start, entry.size));
        });
        std::ranges::sort(all);
        auto &merged = growth.ranges.emplace();
        for (const auto &range : all) {
            if (merged.empty() || range.first > merged.back().second) {
                merged.push_back(range);
            }
            merged.back().second = std::max(merged.back().second, range.second);
        }
    }
    growths_.push_back(std::move(growth));
    size_ = size;
    if (growths_.size() > most_growths) {
        const Growth &oldest = growths_.front();
        std::erase_if(settled_sizes_,
                      [&](const auto &entry) { return oldest.covers(entry.first); });
        settled_ = oldest.after;
        settled_at_ = oldest.to_time;
        growths_.pop_front();
    }
}

std::vector<Symbol> PerfMap::name(std::span<const CodePlace> places, size_t memory) {
    std::unique_lock lock(mutex_);
    next_open_at_ = 0;
    poll_file();
    const std::shared_ptr<const Fd> file = file_;
    const Contents contents{start_, foreign_, doubtful_, size_, buffer_size_};
    lock.unlock();

    std::vector<uint64_t> addresses;
    addresses.reserve(places.size());
    for (const CodePlace &place : places) {
        addresses.push_back(place.address);
    }
    Naming naming(addresses, memory);
    if (!file) {
        return naming.take();
    }
    const std::vector<Choice> choices =
        choose_lines(*file, contents, owner_.lowest_random_address, places, naming);
    const bool holds_lines = ends_a_block(contents.size, contents.buffer_size);
    FileReader reader(*file);
    std::string line(FileReader::longest_name, '\0');
    for (size_t i = 0; i < choices.size(); i++) {
        const std::optional<uint64_t> offset = choices[i].offset();
        if (holds_lines && places[i].map_after >= contents.start + contents.size) {
            note_missing_names(MissingNames::buffered_map);
        } else if (offset && places[i].map_before >= contents.start) {
            const std::string_view text(line.data(),
                                        reader.read(*offset, line.data(), line.size()));
            const Halves whole = cut(text, '\n');
            const bool is_cut = holds_lines && !whole.found && text.size() < line.size();
            // The file may have been rewritten meanwhile.
            const auto entry = parse_entry(whole.before);
            if (entry && !is_cut && addresses[i] - entry->start < entry->size) {
                naming.set_name(i, {{demangle(std::string(trim(entry->name)))}}, entry->start);
            }
        } else if (choices[i].has_doubtful_line) {
            note_missing_names(MissingNames::inherited_map);
        }
    }
    return naming.take();
}

void PerfMap::close_files() {
    const std::lock_guard lock(mutex_);
    file_.reset();
    owner_.tmp = Fd();
    has_file_ = false;
    growths_.clear();
    settled_sizes_.clear();
}

} // namespace perfattach
