// SPDX-License-Identifier: MIT
#include "binary/code_file.hpp"

#include "binary/frame_rule.hpp"

#include <algorithm>
#include <cstring>
#include <elf.h>
#include <string_view>
#include <unistd.h>

namespace perfattach {
namespace {

// Linked files have dozens of each.
constexpr size_t most_headers = 1024;
constexpr size_t most_name_bytes = 65536;

bool is_for_this_machine(const Elf64_Ehdr &header) {
    return this_machine != Machine::other && std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
           header.e_ident[EI_CLASS] == ELFCLASS64 &&
           header.e_machine == (on_arm64 ? EM_AARCH64 : EM_X86_64);
}

} // namespace

template <typename T>
std::vector<T> CodeFile::read_array(uint64_t offset, size_t count) const {
    std::vector<T> items(count);
    const size_t size = count * sizeof(T);
    items.resize(read({offset, size}, 0, items.data(), size) / sizeof(T));
    return items;
}

CodeFile::CodeFile(const Fd &file) : fd_(file.get()) {
    Elf64_Ehdr header{};
    read({0, sizeof header}, 0, &header, sizeof header);
    if (is_for_this_machine(header)) {
        entry_ = header.e_entry;
        read_segments(header.e_phoff, std::min<size_t>(header.e_phnum, most_headers));
        read_sections(header.e_shoff, std::min<size_t>(header.e_shnum, most_headers),
                      header.e_shstrndx);
    }
}

void CodeFile::read_segments(uint64_t offset, size_t count) {
    const auto segments = read_array<Elf64_Phdr>(offset, count);
    for (const Elf64_Phdr &segment : segments) {
        const FileRange range{segment.p_offset, segment.p_filesz, segment.p_vaddr};
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
            code_.push_back(range);
        } else if (segment.p_type == PT_GNU_EH_FRAME) {
            eh_frame_header_ = range;
        }
    }
    // Without section headers, all that is known of .eh_frame is that it shares this segment.
    for (const Elf64_Phdr &segment : segments) {
        if (segment.p_type == PT_LOAD && eh_frame_header_.size != 0 &&
            eh_frame_header_.address - segment.p_vaddr < segment.p_filesz) {
            eh_frame_ = {segment.p_offset, segment.p_filesz, segment.p_vaddr};
        }
    }
}

void CodeFile::read_sections(uint64_t offset, size_t count, size_t names_index) {
    const auto sections = read_array<Elf64_Shdr>(offset, count);
    if (names_index >= sections.size()) {
        return;
    }
    const Elf64_Shdr &table = sections[names_index];
    auto names =
        read_array<char>(table.sh_offset, std::min<uint64_t>(table.sh_size, most_name_bytes));
    names.push_back('\0');
    for (const Elf64_Shdr &section : sections) {
        if (section.sh_name >= names.size() || section.sh_type == SHT_NOBITS ||
            (section.sh_flags & SHF_COMPRESSED) != 0) {
            continue;
        }
        const std::string_view name = &names[section.sh_name];
        const FileRange range{section.sh_offset, section.sh_size, section.sh_addr};
        if (name == ".eh_frame") {
            eh_frame_ = range;
        } else if (name == ".debug_frame") {
            debug_frame_ = range;
        } else if (name == ".go.buildinfo" || name.ends_with(".gopclntab")) {
            is_go_ = true;
        }
    }
    // Go's own .debug_frame ignores the frame pointer, and is wrong wherever stacks are switched.
    if (is_go_) {
        debug_frame_ = {};
    }
}

size_t CodeFile::read(const FileRange &range, uint64_t position, void *to, size_t size) const {
    if (position >= range.size) {
        return 0;
    }
    const ssize_t got = pread(fd_, to, std::min<uint64_t>(size, range.size - position),
                              static_cast<off_t>(range.offset + position));
    return got > 0 ? got : 0;
}

const uint8_t *CodeFile::code_at(uint64_t address) {
    if (address - cached_.address < cached_.size) {
        return &window_[margin + (address - cached_.address)];
    }
    for (const FileRange &segment : code_) {
        // A last call that never returns leaves a return address at the very end.
        if (const uint64_t position = address - segment.address; position <= segment.size) {
            const size_t before = std::min<uint64_t>(position, margin);
            const size_t wanted = window_.size() - margin + before;
            window_ = {};
            cached_ = {};
            const size_t got = read(segment, position - before, &window_[margin - before], wanted);
            if (got < before || got == 0) {
                return nullptr;
            }
            cached_ = {0, std::min(got - before, window_.size() - (2 * margin)), address};
            return &window_[margin];
        }
    }
    return nullptr;
}

} // namespace perfattach
