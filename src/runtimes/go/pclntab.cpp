// SPDX-License-Identifier: MIT
#include "runtimes/go/pclntab.hpp"

#include "binary/elf_tables.hpp"

// The structures are pcHeader and moduledata, in Go's runtime/symtab.go.
namespace perfattach {
namespace {

// Bounds the time that a search of one section can take.
constexpr uint64_t longest_search = uint64_t{256} << 20;

// The pointer that is at an address once the file is loaded where it was linked, or 0.
uint64_t pointer_at(const ElfFile &file, uint64_t address) {
    const auto offset = file.file_offset(address);
    uint64_t pointer = offset ? file.reader().word(*offset, file.word_size()) : 0;
    // In a PIE, some linkers leave it to the relocation alone.
    if (pointer == 0) {
        for_each_relocation(file, [&](const Elf64_Rela &relocation, const Section &) {
            if (relocation.r_offset == address) {
                pointer = relocation.r_addend;
            }
        });
    }
    return pointer;
}

int version_of(uint32_t magic) {
    switch (magic) {
    case 0xfffffffa:
        return 16;
    case 0xfffffff0:
        return 18;
    case 0xfffffff1:
        return 20;
    default:
        return 0;
    }
}

std::optional<GoLayout> read_header(const ElfFile &file, const Section &section, uint64_t at) {
    FileReader &reader = file.reader();
    const uint64_t start = section.offset + at;
    const int version = version_of(reader.get<uint32_t>(start));
    if (version == 0 || reader.get<uint16_t>(start + 4) != 0 ||
        reader.get<uint8_t>(start + 7) != file.word_size()) {
        return std::nullopt;
    }
    const auto word = [&](size_t i) {
        return reader.word(start + 8 + (i * file.word_size()), file.word_size());
    };
    const size_t first = version == 16 ? 2 : 3;
    std::array<uint64_t, 5> tables{};
    for (size_t i = 0; i < tables.size(); i++) {
        tables[i] = start + word(first + i);
    }
    constexpr uint64_t least_per_function = 8;
    if (tables[0] <= start || !std::ranges::is_sorted(tables) ||
        tables[4] - section.offset >= section.size || word(0) > most_table_entries ||
        word(0) > (section.offset + section.size - tables[4]) / least_per_function) {
        return std::nullopt;
    }
    return GoLayout{version,   reader.get<uint8_t>(start + 6),
                    word(0),   tables[0],
                    tables[1], tables[2],
                    tables[3], tables[4]};
}

// moduledata starts with pointers to the header and to the table of names.
uint64_t find_module(const ElfFile &file, uint64_t header, uint64_t names) {
    if (const Section *own = file.section(".go.module")) {
        return own->address;
    }
    const size_t word = file.word_size();
    const Section *data = file.section(".noptrdata");
    for (uint64_t at = 0; data && at < std::min(data->size, longest_search); at += word) {
        if (file.reader().word(data->offset + at, word) == header &&
            file.reader().word(data->offset + at + word, word) == names) {
            return data->address + at;
        }
    }
    uint64_t module = 0;
    for_each_relocation(file, [&](const Elf64_Rela &relocation, const Section &) {
        if (static_cast<uint64_t>(relocation.r_addend) == header) {
            module = relocation.r_offset;
        }
    });
    return module;
}

// Fills in `text` and `function_data`. With cgo, Go's code starts somewhere within .text.
void find_bases(const ElfFile &file, const Section &section, uint64_t at, bool for_inlining,
                GoLayout &layout) {
    const size_t word = file.word_size();
    const uint64_t header = section.address + at;
    const auto field = [&](uint64_t module, size_t i) {
        return pointer_at(file, module + (i * word));
    };
    const uint64_t names = section.address + layout.names - section.offset;
    // Go 1.26 took the start of the text out of the header, and gave the module a section.
    if (!file.section(".go.module")) {
        layout.text = pointer_at(file, header + 8 + (2 * word));
        const uint64_t module = for_inlining ? find_module(file, header, names) : 0;
        if (module != 0) {
            layout.function_data = field(module, layout.version == 18 ? 38 : 40);
        }
        return;
    }
    const uint64_t module = find_module(file, header, names);
    layout.text = field(module, 22);
    // Go 1.26 also moved the function data into the header's section, which distinguishes that
    // field from those that later releases put before it.
    for (size_t i = 40; for_inlining && !layout.function_data && i < 48; i++) {
        if (const uint64_t pointer = field(module, i); pointer - header < section.size) {
            layout.function_data = pointer;
        }
    }
}

} // namespace

bool is_go(const ElfFile &file) {
    return file.section(".go.buildinfo") || file.section(".gopclntab") ||
           file.section(".note.go.buildid");
}

std::optional<GoLayout> find_go_layout(const ElfFile &file, bool for_inlining) {
    if (!is_go(file)) {
        return std::nullopt;
    }
    // Before Go 1.26, the C linker merges a PIE's table into the last of these.
    for (const char *name : {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"}) {
        const Section *section = file.section(name);
        for (uint64_t at = 0; section && at < std::min(section->size, longest_search);
             at += file.word_size()) {
            auto layout = read_header(file, *section, at);
            if (!layout) {
                continue;
            }
            if (layout->version == 16) {
                layout->function_data = 0;
                return layout;
            }
            find_bases(file, *section, at, for_inlining, *layout);
            return layout->text != 0 ? layout : std::nullopt;
        }
    }
    return std::nullopt;
}

} // namespace perfattach
