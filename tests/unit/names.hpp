// SPDX-License-Identifier: MIT
// The binaries that fixtures/names/build.sh makes, and what they say of themselves.
#pragma once

#include "binary/name_tables.hpp"
#include "unit/harness.hpp"

namespace names {

using namespace perfattach;

constexpr size_t plenty = size_t{64} << 20;

// Skips the test unless the tool that makes this fixture was found. It comes first in a test.
void require_fixture(const char *name, const char *tool);

std::string fixture(std::string_view name);
std::string content_of(const std::string &path);
std::string output_of(const std::string &command);
Fd open_path(const std::string &path);

// A fixture, without any root to find its debug files in.
std::shared_ptr<Binary> open_alone(std::string_view name);
// The file at a path in a folder that stands for a container's root.
std::shared_ptr<Binary> open_within(const unit::Folder &root, const std::string &path);

uint64_t address_in(const std::string &path, std::string_view function);

struct Place {
    uint64_t file_offset;
    std::string function;
    std::string lines; // "inlined:12 function:34"; "function:0" if the program cannot know
};

// Runs a fixture. Its places ascend.
std::vector<Place> places_of(std::string_view name);

// Names ascending addresses in one batch.
std::vector<Symbol> name_in(const Binary &binary, std::span<const uint64_t> addresses,
                            bool source_lines, size_t memory = plenty);
std::vector<Symbol> name_places(const Binary &binary, const std::vector<Place> &places,
                                bool source_lines, size_t memory = plenty);

// The functions of the symbols, with "?" for none, and spaces between.
std::string functions(const std::vector<Symbol> &symbols);
// What that should give: the places' functions, but "?" for those named `unknown`.
std::string functions(const std::vector<Place> &places, std::string_view unknown = "");

// Each place has its function; and with source lines its lines too, in a file of that name.
void assert_names(const Binary &binary, const std::vector<Place> &places, std::string_view source);

} // namespace names
