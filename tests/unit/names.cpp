// SPDX-License-Identifier: MIT
#include "unit/names.hpp"

#include "base/text.hpp"
#include "binary/definitions.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

namespace names {
namespace {

std::string read_all(FILE *file) {
    if (!file) {
        throw system_error(errno, "open a file or a pipe");
    }
    std::string text;
    std::array<char, 4096> piece;
    while (!feof(file) && !ferror(file)) {
        text.append(piece.data(), fread(piece.data(), 1, piece.size(), file));
    }
    return text;
}

// By lines of "START-END permissions OFFSET ...".
uint64_t file_offset_of(uint64_t address, const std::vector<std::string_view> &lines) {
    for (std::string_view line : lines) {
        const Halves range = cut(take_word(line), '-');
        const auto start = parse_digits(range.before, 16);
        if (start && *start <= address && address < parse_digits(range.after, 16)) {
            take_word(line);
            return address - *start + parse_digits(take_word(line), 16).value();
        }
    }
    throw std::runtime_error("a place is not mapped");
}

std::string all_of(const Symbol &symbol) {
    std::string text = std::to_string(symbol.offset);
    for (const SourceLine &line : symbol.lines) {
        text +=
            fmt::format(" {} {}:{}", line.function.view(), line.source_file.view(), line.number);
    }
    return text;
}

// A symbolizer's later batches come from indexes, and must get what one pass over the file gives.
void assert_indexes_agree(const Binary &binary) {
    const ElfFile file(binary.fd());
    const Section &text = *file.section(".text");
    std::vector<uint64_t> addresses;
    for (uint64_t at = 0; at < text.size + 64; at += 1 + (text.size / 2000)) {
        addresses.push_back(text.address - 32 + at);
    }
    const std::vector<Symbol> expected = name_in(binary, addresses, true);
    NameTables tables(binary, true, plenty);
    for (const size_t first : {addresses.size() - 1, addresses.size() / 2, size_t{0}, size_t{0}}) {
        const std::vector<Symbol> symbols =
            tables.name(std::span(addresses).subspan(first), plenty);
        for (size_t i = 0; i < symbols.size(); i++) {
            assert_text(all_of(symbols[i]), all_of(expected[first + i]));
        }
    }
}

} // namespace

void require_fixture(const char *name, const char *tool) {
    const bool exists = access(fixture(name).c_str(), F_OK) == 0;
    if (!exists) {
        print_message("missing: %s\n", tool);
        skip();
    }
}

std::string fixture(std::string_view name) {
    return NAMES_FIXTURES "/" + std::string(name);
}

std::string content_of(const std::string &path) {
    const std::unique_ptr<FILE, int (*)(FILE *)> file(fopen(path.c_str(), "r"), fclose);
    return read_all(file.get());
}

std::string output_of(const std::string &command) {
    FILE *pipe = popen((command + " 2>&1").c_str(), "r"); // NOLINT(cert-env33-c)
    std::string output = read_all(pipe);
    assert_int_equal(pclose(pipe), 0);
    return output;
}

Fd open_path(const std::string &path) {
    Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    assert_true(static_cast<bool>(file));
    return file;
}

std::shared_ptr<Binary> open_alone(std::string_view name) {
    return Binary::open(open_path(fixture(name)), {Fd(), Rights()}, fixture(name));
}

std::shared_ptr<Binary> open_within(const unit::Folder &root, const std::string &path) {
    return Binary::open(open_path(root.path(path)), {open_path(root.path("")), Rights::all()},
                        "/" + path);
}

uint64_t address_in(const std::string &path, std::string_view function) {
    const auto binary = Binary::open(open_path(path), {Fd(), Rights()}, "");
    const Definitions found =
        find_definitions(*binary, std::string(function), 1).at(std::string(function));
    assert_int_equal(found.addresses.size(), 1);
    return *found.addresses.begin();
}

std::vector<Place> places_of(std::string_view name) {
    const std::string output = output_of("'" + fixture(name) + "'");
    const auto lines = split(output, '\n');
    std::vector<Place> places;
    for (const std::string_view line : lines) {
        if (line.starts_with('@')) {
            const auto fields = split(line.substr(1), '\t');
            const std::vector<std::string> frames(fields.begin() + 1, fields.end());
            places.push_back({file_offset_of(parse_number(fields[0]).value(), lines),
                              frames.back().substr(0, frames.back().rfind(':')),
                              join(frames, " ")});
        }
    }
    assert_true(places.size() >= 2);
    std::ranges::sort(places, {}, &Place::file_offset);
    return places;
}

std::vector<Symbol> name_in(const Binary &binary, std::span<const uint64_t> addresses,
                            bool source_lines, size_t memory) {
    return NameTables(binary, source_lines, memory).name(addresses);
}

std::vector<Symbol> name_places(const Binary &binary, const std::vector<Place> &places,
                                bool source_lines, size_t memory) {
    std::vector<uint64_t> addresses;
    addresses.reserve(places.size());
    for (const Place &place : places) {
        addresses.push_back(binary.address_of(place.file_offset).value());
    }
    return name_in(binary, addresses, source_lines, memory);
}

std::string functions(const std::vector<Symbol> &symbols) {
    std::string text;
    for (const Symbol &symbol : symbols) {
        text.append(symbol.lines.empty() ? "?" : symbol.lines.back().function.view()).append(" ");
    }
    return std::string(trim(text));
}

std::string functions(const std::vector<Place> &places, std::string_view unknown) {
    std::string text;
    for (const Place &place : places) {
        text += (place.function == unknown ? "?" : place.function) + " ";
    }
    return std::string(trim(text));
}

void assert_names(const Binary &binary, const std::vector<Place> &places, std::string_view source) {
    const std::vector<Symbol> plain = name_places(binary, places, false);
    const std::vector<Symbol> full = name_places(binary, places, true);
    assert_text(functions(plain), functions(places));
    assert_text(functions(full), functions(places));
    assert_indexes_agree(binary);
    for (size_t i = 0; i < places.size(); i++) {
        const bool has_lines_anyway =
            source.ends_with(".go") && places[i].function.starts_with("main.");
        if (!has_lines_anyway || places[i].lines.ends_with(":0")) {
            assert_int_equal(plain[i].lines.size(), 1);
        }
        assert_int_equal(plain[i].lines[0].number, has_lines_anyway ? full[i].lines[0].number : 0);
        assert_int_equal(plain[i].offset, full[i].offset);
        if (places[i].lines.ends_with(":0")) {
            continue;
        }
        std::string lines;
        for (const SourceLine &line : full[i].lines) {
            lines += fmt::format("{}:{} ", line.function.view(), line.number);
        }
        assert_text(trim(lines), places[i].lines);
        for (const SourceLine &line : full[i].lines) {
            assert_true(line.source_file.view().starts_with('/') &&
                        line.source_file.view().ends_with(source));
        }
    }
}

} // namespace names
