// SPDX-License-Identifier: MIT
#include "process/perf_map.hpp"

#include "base/text.hpp"
#include "binary/demangle.hpp"
#include "binary/file_reader.hpp"
#include "binary/naming.hpp"
#include "kernel/root.hpp"

#include <sys/stat.h>

namespace perfattach {
namespace {

// Of a larger map only the end is read, which has the code that is most likely still there.
constexpr uint64_t most_bytes = uint64_t{256} << 20;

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

} // namespace

Fd open_perf_map(const Fd &root, pid_t pid, uid_t owner) {
    // Anyone may write to /tmp, and a symlink could lead to any file of root's.
    Fd map = open_in_root(root, "/tmp/perf-" + std::to_string(pid) + ".map", FinalSymlink::refuse);
    struct stat status{};
    if (!map || fstat(map.get(), &status) != 0 || (status.st_uid != owner && status.st_uid != 0)) {
        return {};
    }
    return map;
}

std::vector<Symbol> name_from_perf_map(const Fd &map, std::span<const uint64_t> addresses) {
    Naming naming(addresses, size_t{1} << 20);
    // What is appended from now on is left for the next call.
    const uint64_t size = addresses.empty() ? 0 : file_size(map);
    const uint64_t from = size - std::min(size, most_bytes);
    Claims<std::optional<uint64_t>> lines(addresses.size());
    for_each_line(map, from, size, [&](std::string_view line, uint64_t offset) {
        const bool may_be_cut = from > 0 && offset == from;
        if (const auto entry = parse_entry(line); entry && !may_be_cut) {
            lines.add(naming.within(entry->start, entry->size), offset);
        }
        return true;
    });
    FileReader reader(map);
    std::string line(FileReader::longest_name, '\0');
    for (size_t i = 0; i < addresses.size(); i++) {
        const auto offset = lines.winner(i);
        const std::string_view text(line.data(),
                                    offset ? reader.read(*offset, line.data(), line.size()) : 0);
        // The file may have been rewritten meanwhile.
        const auto entry = parse_entry(cut(text, '\n').before);
        if (entry && addresses[i] - entry->start < entry->size) {
            naming.give(i, {{demangle(std::string(trim(entry->name)))}}, entry->start);
        }
    }
    return naming.take();
}

} // namespace perfattach
