// SPDX-License-Identifier: MIT
#include "binary/elf_file.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

namespace perfattach {
namespace {

// The version table has a bit for symbols that only old binaries bind to.
bool is_superseded(Elf_Data *versions, int symbol) {
    GElf_Versym version = 0;
    return versions && gelf_getversym(versions, symbol, &version) && (version & 0x8000) != 0;
}

Elf_Scn *find_section(Elf *elf, GElf_Word type, GElf_Shdr &header) {
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        if (gelf_getshdr(section, &header) && header.sh_type == type) {
            return section;
        }
    }
    return nullptr;
}

std::optional<uint64_t> find_function(Elf *elf, GElf_Word table, std::string_view wanted) {
    GElf_Shdr header{};
    Elf_Data *versions = table == SHT_DYNSYM
                             ? elf_getdata(find_section(elf, SHT_GNU_versym, header), nullptr)
                             : nullptr;
    Elf_Data *symbols = elf_getdata(find_section(elf, table, header), nullptr);
    GElf_Sym symbol{};
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) {
            continue;
        }
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name && name == wanted && !is_superseded(versions, i)) {
            return symbol.st_value;
        }
    }
    return std::nullopt;
}

} // namespace

ElfFile::ElfFile(const std::string &path)
    // Without O_NONBLOCK a FIFO would hang the open.
    : fd_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)),
      elf_(nullptr, elf_end) {
    struct stat status{};
    if (!fd_ || fstat(fd_.get(), &status) != 0) {
        const int code = errno;
        throw system_error(code, "open " + quote(path));
    }
    elf_version(EV_CURRENT);
    if (S_ISREG(status.st_mode)) {
        elf_.reset(elf_begin(fd_.get(), ELF_C_READ, nullptr));
    }
    if (elf_kind(elf_.get()) != ELF_K_ELF) {
        throw Error(ENOEXEC, PERFATTACH_REASON_INVALID_ARGUMENT, "{} is not an ELF file",
                    quote(path));
    }
}

std::optional<uint64_t> ElfFile::function_address(std::string_view name) const {
    const auto exported = find_function(elf_.get(), SHT_DYNSYM, name);
    return exported ? exported : find_function(elf_.get(), SHT_SYMTAB, name);
}

std::optional<uint64_t> ElfFile::file_offset(uint64_t address) const {
    GElf_Phdr segment{};
    for (int i = 0; gelf_getphdr(elf_.get(), i, &segment); i++) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
            return address - segment.p_vaddr + segment.p_offset;
        }
    }
    return std::nullopt;
}

} // namespace perfattach
