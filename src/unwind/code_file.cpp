// SPDX-License-Identifier: MIT
#include "unwind/code_file.hpp"

#include "unwind/frame_rule.hpp"

#include <algorithm>
#include <gelf.h>
#include <unistd.h>

namespace perfattach {
namespace {

FileRange section_range(const ElfFile &elf, std::string_view name) {
    const Section *section = elf.section(name);
    return section && (section->flags & SHF_COMPRESSED) == 0
               ? FileRange{section->offset, section->size, section->address}
               : FileRange{};
}

} // namespace

CodeFile::CodeFile(const Fd &file) : fd_(file.get()) {
    const ElfFile elf(file);
    GElf_Ehdr header{};
    if (this_machine == Architecture::other || !gelf_getehdr(elf.handle(), &header) ||
        elf.word_size() != 8 || elf.machine() != (on_arm64 ? EM_AARCH64 : EM_X86_64)) {
        return;
    }
    entry_ = header.e_entry;
    runtime_ = find_runtime_format(elf);
    eh_frame_ = section_range(elf, ".eh_frame");
    // Managed code's .debug_frame is wrong wherever stacks are switched.
    debug_frame_ = is_managed() ? FileRange{} : section_range(elf, ".debug_frame");
    GElf_Phdr part{};
    for (int i = 0; gelf_getphdr(elf.handle(), i, &part); i++) {
        if (part.p_type == PT_GNU_EH_FRAME) {
            eh_frame_header_ = {part.p_offset, part.p_filesz, part.p_vaddr};
        }
    }
    for (const Segment &segment : elf.segments()) {
        const FileRange range{segment.offset, segment.size, segment.address};
        if (segment.is_code) {
            code_.push_back(range);
        }
        // Without section headers, all that is known of .eh_frame is that it shares this segment.
        if (eh_frame_.size == 0 && eh_frame_header_.size != 0 &&
            eh_frame_header_.address - range.address < range.size) {
            eh_frame_ = range;
        }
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
        // A final call that never returns has its return address at the segment's end.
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
