// SPDX-License-Identifier: MIT
#include "binary/source_lines.hpp"

#include "binary/demangle.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include <cstring>
#include <map>

// Only calls that stay within the given files are made here. libdw opens .dwo files by their
// recorded paths if it is asked for a unit's sub-DIE.
namespace perfattach {
namespace {

using DwarfOwner = std::unique_ptr<Dwarf, int (*)(Dwarf *)>;

constexpr size_t deepest_nesting = 128;
// What libdw holds for each byte of a line program, at its peak.
constexpr uint64_t line_table_growth = 32;

bool is_needed(std::string_view name) {
    constexpr auto needed = std::to_array<std::string_view>(
        {".debug_abbrev", ".debug_addr", ".debug_info", ".debug_line", ".debug_line_str",
         ".debug_ranges", ".debug_rnglists", ".debug_str", ".debug_str_offsets"});
    return std::ranges::find(needed, name) != needed.end();
}

// libdw loads every section that it knows, and follows .gnu_debugaltlink to any path. It skips
// sections without bits, so the rest become that, in memory. False unless what stays fits.
bool keep_needed_sections(const ElfFile &file, uint64_t &memory) {
    size_t names = 0;
    elf_getshdrstrndx(file.handle(), &names);
    for (size_t i = 1; i < file.sections().size(); i++) {
        Elf_Scn *section = elf_getscn(file.handle(), i);
        GElf_Shdr header{};
        GElf_Chdr compression{};
        gelf_getshdr(section, &header);
        if (!is_needed(file.sections()[i].name)) {
            header.sh_type = SHT_NOBITS;
            if (i != names && !gelf_update_shdr(section, &header)) {
                return false;
            }
            continue;
        }
        if (header.sh_size > memory ||
            ((header.sh_flags & SHF_COMPRESSED) != 0 && !gelf_getchdr(section, &compression)) ||
            compression.ch_size > memory - header.sh_size) {
            return false;
        }
        memory -= header.sh_size + compression.ch_size;
    }
    // The table of names has to stay, so it must not pass for a section that libdw knows.
    return names < file.sections().size() && file.sections()[names].name.ends_with("strtab");
}

// libdw trusts that the last string of a section ends within it.
bool ends_its_strings(const ElfFile &file) {
    return std::ranges::all_of(file.sections(), [&](const Section &section) {
        if (section.name != ".debug_str" && section.name != ".debug_line_str") {
            return true;
        }
        const Elf_Data *data =
            elf_getdata(elf_getscn(file.handle(), &section - file.sections().data()), nullptr);
        return !data || !data->d_buf || data->d_size == 0 ||
               static_cast<const char *>(data->d_buf)[data->d_size - 1] == '\0';
    });
}

DwarfOwner begin_dwarf(const ElfFile &file) {
    DwarfOwner dwarf(dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr), dwarf_end);
    if (dwarf && !ends_its_strings(file)) {
        dwarf.reset();
    }
    return dwarf;
}

std::string bounded(const char *text) {
    return text ? std::string(text, strnlen(text, FileReader::longest_name)) : "";
}

std::string text_of(Dwarf_Die &die, unsigned name) {
    Dwarf_Attribute attribute;
    const bool is_sound =
        dwarf_attr_integrate(&die, name, &attribute) &&
        // This checks that an inline string ends within its unit.
        dwarf_getattrs(
            &die, [](Dwarf_Attribute *, void *) -> int { return DWARF_CB_OK; }, nullptr, 0) == 1;
    return is_sound ? bounded(dwarf_formstring(&attribute)) : "";
}

std::optional<Dwarf_Word> number_of(Dwarf_Die &die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    const bool found = dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0;
    return found ? std::optional(value) : std::nullopt;
}

std::string function_of(Dwarf_Die &die) {
    for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
        if (const std::string text = text_of(die, name); !text.empty()) {
            return demangle(text);
        }
    }
    return {};
}

// The indexes of the addresses in a DIE's code that still lack a line.
std::vector<size_t> wanted_in(Dwarf_Die &die, const Naming &naming) {
    std::vector<size_t> wanted;
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0;
         wanted.size() < naming.size() && (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
        // Linkers move the code that they discard to address 0.
        const Run run = start > 0 && end > start ? naming.within(start, end - start) : Run{};
        for (size_t i = run.first; i < run.last; i++) {
            if (naming.is_named(i) && naming.symbol(i).lines.front().number == 0) {
                wanted.push_back(i);
            }
        }
    }
    return wanted;
}

// One compilation unit, and the wanted addresses in it.
class Unit {
public:
    Unit(Dwarf_Die die, const std::vector<size_t> &wanted, Naming &naming)
        : die_(die), folder_(text_of(die, DW_AT_comp_dir)), naming_(naming) {
        for (const size_t i : wanted) {
            calls_.try_emplace(i);
        }
    }

    void add_lines() {
        find_inlined_calls();
        for (auto &[i, calls] : calls_) {
            add_lines(i, calls);
        }
    }

private:
    void find_inlined_calls() {
        std::vector<Dwarf_Die> path(1);
        bool more = dwarf_child(&die_, path.data()) == 0;
        const void *previous = nullptr;
        // A corrupt link to a sibling could lead backwards.
        while (more && path.back().addr > previous) {
            previous = path.back().addr;
            Dwarf_Die child;
            if (visit(path.back()) && path.size() < deepest_nesting &&
                dwarf_child(&path.back(), &child) == 0) {
                path.push_back(child);
                continue;
            }
            while (!path.empty() && dwarf_siblingof(&path.back(), &path.back()) != 0) {
                path.pop_back();
            }
            more = !path.empty();
        }
    }

    // Returns whether its children matter. Lambdas and local classes have their code within the
    // DIE of a function, but outside its addresses.
    bool visit(Dwarf_Die &die) {
        if (dwarf_tag(&die) != DW_TAG_inlined_subroutine) {
            return true;
        }
        const std::vector<size_t> wanted = wanted_in(die, naming_);
        for (const size_t i : wanted) {
            const auto calls = calls_.find(i);
            if (calls != calls_.end() && calls->second.size() < deepest_nesting) {
                calls->second.push_back(die);
            }
        }
        return !wanted.empty();
    }

    void add_lines(size_t i, std::vector<Dwarf_Die> &calls) {
        Dwarf_Line *row = dwarf_getsrc_die(&die_, naming_.address(i));
        Dwarf_Files *files = nullptr;
        int number = 0;
        if (dwarf_lineno(row, &number) != 0 || dwarf_getsrcfiles(&die_, &files, nullptr) != 0) {
            return;
        }
        std::vector<SourceLine> lines;
        SourceLine line{"", full_path(dwarf_linesrc(row, nullptr, nullptr)),
                        static_cast<uint32_t>(number)};
        for (; !calls.empty(); calls.pop_back()) {
            Dwarf_Die &call = calls.back();
            // Its name is missing if it is in a shared file that was not found.
            line.function = function_of(call);
            if (!line.function.empty()) {
                lines.push_back(line);
            }
            const Dwarf_Word file = number_of(call, DW_AT_call_file).value_or(UINT32_MAX);
            line.file = full_path(dwarf_filesrc(files, file, nullptr, nullptr));
            line.number = number_of(call, DW_AT_call_line).value_or(0);
        }
        const Symbol &symbol = naming_.symbol(i);
        line.function = symbol.lines.back().function;
        lines.push_back(line);
        naming_.give(i, std::move(lines), naming_.address(i) - symbol.offset);
    }

    // Below a relative folder, as reproducible builds record, libdw's path is as full as it gets.
    std::string full_path(const char *file) const {
        const std::string path = bounded(file);
        const bool is_full = path.empty() || path.starts_with('/') || !folder_.starts_with('/');
        return is_full ? path : folder_ + "/" + path;
    }

    Dwarf_Die die_;
    std::string folder_;
    Naming &naming_;
    std::map<size_t, std::vector<Dwarf_Die>> calls_; // for each index, the outermost first
};

// What reading a unit's line table will take, by the length that it starts with.
uint64_t line_table_cost(const ElfFile &file, Dwarf_Die &unit) {
    const Section *section = file.section(".debug_line");
    const Elf_Data *data =
        section ? elf_getdata(elf_getscn(file.handle(), section - file.sections().data()), nullptr)
                : nullptr;
    const auto offset = number_of(unit, DW_AT_stmt_list);
    uint32_t length = 0;
    if (!data || !offset || *offset > data->d_size || data->d_size - *offset < sizeof length) {
        return UINT64_MAX;
    }
    memcpy(&length, static_cast<const char *>(data->d_buf) + *offset, sizeof length);
    return std::min<uint64_t>(length, data->d_size) * line_table_growth;
}

// libdw keeps all that it has read of each unit. So this stops when that fills the memory, and
// returns the offset of the unit to go on from, or 0 when all are done.
Dwarf_Off add_from_units(const ElfFile &file, Dwarf *shared, Dwarf_Off from, Naming &naming,
                         uint64_t memory) {
    constexpr uint64_t unit_cost = 1024;
    const DwarfOwner dwarf = begin_dwarf(file);
    if (!dwarf) {
        return 0;
    }
    if (shared) {
        dwarf_setalt(dwarf.get(), shared);
    }
    uint64_t tables = 0;
    Dwarf_Die die;
    for (Dwarf_CU *unit = nullptr;
         memory >= unit_cost &&
         dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
        memory -= unit_cost;
        if (!die.addr || dwarf_dieoffset(&die) < from) {
            continue;
        }
        const std::vector<size_t> wanted = wanted_in(die, naming);
        const uint64_t cost = wanted.empty() ? UINT64_MAX : line_table_cost(file, die);
        if (cost > memory) {
            continue;
        }
        if (tables + cost > memory) {
            return dwarf_dieoffset(&die);
        }
        tables += cost;
        Unit(die, wanted, naming).add_lines();
    }
    return 0;
}

} // namespace

void add_source_lines(const ElfFile &file, const ElfFile &shared, Naming &naming, size_t memory) {
    uint64_t left = memory;
    if (!file.section(".debug_info") || !keep_needed_sections(file, left)) {
        return;
    }
    DwarfOwner shared_dwarf(nullptr, dwarf_end);
    if (uint64_t after = left; shared && keep_needed_sections(shared, after)) {
        shared_dwarf = begin_dwarf(shared);
        left = after;
    }
    for (Dwarf_Off from = 1; from != 0;) {
        from = add_from_units(file, shared_dwarf.get(), from, naming, left);
    }
}

} // namespace perfattach
