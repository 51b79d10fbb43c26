// SPDX-License-Identifier: MIT
#include "binary/elf_file.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <fcntl.h>
#include <gelf.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace perfattach {
namespace {

// libelf allocates for every header as it opens a file, and a sparse file can claim billions.
// Linked programs have a few dozen.
template <typename Header>
bool has_few_headers(const Header &header) {
    const bool is_counted_elsewhere = header.e_shnum == 0 && header.e_shoff != 0;
    return header.e_phnum <= 1024 && header.e_shnum <= 16384 && !is_counted_elsewhere;
}

// libelf reads, and would inflate, the whole table of section names at the first lookup.
bool is_small_table(Elf *elf, size_t index) {
    GElf_Shdr header{};
    return gelf_getshdr(elf_getscn(elf, index), &header) && header.sh_size <= (size_t{2} << 20) &&
           (header.sh_flags & SHF_COMPRESSED) == 0;
}

} // namespace

ElfFile::ElfFile(const Fd &file) : reader_(file), elf_(nullptr, elf_end) {
    read_headers(file);
}

void ElfFile::read_headers(const Fd &file) {
    const uint64_t size = file_size(file);
    if (size < sizeof(Elf64_Ehdr)) {
        return;
    }
    const auto header = reader_.get<Elf64_Ehdr>(0);
    const int own_order = std::endian::native == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB;
    machine_ = header.e_machine;
    word_size_ = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    if (!std::equal(ELFMAG, &ELFMAG[SELFMAG], header.e_ident) ||
        header.e_ident[EI_DATA] != own_order ||
        !(word_size_ == 8 ? has_few_headers(header)
                          : has_few_headers(reader_.get<Elf32_Ehdr>(0)))) {
        return;
    }
    elf_version(EV_CURRENT);
    elf_.reset(elf_begin(file.get(), ELF_C_READ, nullptr));
    if (elf_kind(elf_.get()) != ELF_K_ELF) {
        elf_.reset();
        return;
    }
    GElf_Phdr segment{};
    for (int i = 0; gelf_getphdr(elf_.get(), i, &segment); i++) {
        if (segment.p_type == PT_LOAD) {
            segments_.push_back({segment.p_vaddr, segment.p_offset, segment.p_filesz,
                                 (segment.p_flags & PF_X) != 0});
        }
    }
    read_sections(size);
}

void ElfFile::read_sections(uint64_t file_size) {
    size_t names = 0;
    if (elf_getshdrstrndx(elf_.get(), &names) != 0 || !is_small_table(elf_.get(), names)) {
        return;
    }
    GElf_Shdr header{};
    for (size_t i = 0; gelf_getshdr(elf_getscn(elf_.get(), i), &header); i++) {
        const char *name = elf_strptr(elf_.get(), names, header.sh_name);
        const bool is_present = header.sh_type != SHT_NOBITS && header.sh_offset < file_size;
        sections_.push_back(
            {name ? std::string_view(name, strnlen(name, 64)) : "", header.sh_type, header.sh_link,
             header.sh_flags, header.sh_addr, header.sh_offset,
             is_present ? std::min(header.sh_size, file_size - header.sh_offset) : 0,
             header.sh_entsize});
    }
}

const Section *ElfFile::section(std::string_view name) const {
    const auto found = std::ranges::find_if(
        sections_, [&](const Section &each) { return each.name == name && each.size > 0; });
    return found == sections_.end() ? nullptr : &*found;
}

const Section *ElfFile::section_of_type(uint32_t type) const {
    const auto found = std::ranges::find_if(
        sections_, [&](const Section &each) { return each.type == type && each.size > 0; });
    return found == sections_.end() ? nullptr : &*found;
}

const Section *ElfFile::linked(const Section &from) const {
    return from.link > 0 && from.link < sections_.size() ? &sections_[from.link] : nullptr;
}

size_t ElfFile::memory() const {
    constexpr size_t per_header = 400;
    size_t names = 0;
    const bool has_names =
        elf_ && elf_getshdrstrndx(elf_.get(), &names) == 0 && names < sections_.size();
    size_t sections = 0;
    elf_getshdrnum(elf_.get(), &sections);
    return !elf_ ? 0
                 : FileReader::memory + (per_header * (sections + segments_.size())) +
                       (has_names ? sections_[names].size : 0);
}

std::string ElfFile::build_id() const {
    if (const Section *notes = section(".note.gnu.build-id")) {
        return find_build_id(reader_, notes->offset, notes->size);
    }
    std::string id;
    GElf_Phdr segment{};
    for (int i = 0; id.empty() && gelf_getphdr(elf_.get(), i, &segment); i++) {
        if (segment.p_type == PT_NOTE) {
            id = find_build_id(reader_, segment.p_offset, segment.p_filesz);
        }
    }
    return id;
}

std::optional<uint64_t> ElfFile::address_of(uint64_t file_offset) const {
    for (const Segment &segment : segments_) {
        if (segment.is_code && file_offset - segment.offset < segment.size) {
            return file_offset - segment.offset + segment.address;
        }
    }
    return std::nullopt;
}

std::optional<uint64_t> file_offset_in(std::span<const Segment> segments, uint64_t address) {
    for (const Segment &segment : segments) {
        if (address - segment.address < segment.size) {
            return address - segment.address + segment.offset;
        }
    }
    return std::nullopt;
}

std::string find_build_id(FileReader &file, uint64_t offset, uint64_t size) {
    const auto padded = [](uint64_t bytes) { return (bytes + 3) / 4 * 4; };
    Elf32_Nhdr note{};
    for (uint64_t at = 0; at < std::min<uint64_t>(size, 1 << 16) &&
                          file.read(offset + at, &note, sizeof note) == sizeof note;) {
        const uint64_t owner = offset + at + sizeof note;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && note.n_descsz <= 64 &&
            file.text(owner) == ELF_NOTE_GNU) {
            std::string id(note.n_descsz, '\0');
            return file.read(owner + 4, id.data(), id.size()) == id.size() ? hexadecimal(id) : "";
        }
        at += sizeof note + padded(note.n_namesz) + padded(note.n_descsz);
    }
    return {};
}

} // namespace perfattach
