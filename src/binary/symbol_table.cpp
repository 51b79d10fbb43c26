// SPDX-License-Identifier: MIT
#include "binary/symbol_table.hpp"

#include "binary/demangle.hpp"

#include <map>
#include <tuple>

namespace perfattach {
namespace {

// The innermost symbol wins an address. Among aliases, the name that callers most likely wrote
// wins: `malloc` before `__libc_malloc`.
struct Candidate {
    const SymbolTable *table = nullptr; // null for no candidate
    uint64_t start = 0;
    uint64_t size = 0;
    uint32_t name = 0;
    bool is_local = false;

    auto place_rank() const { return std::tuple(table != nullptr, size > 0, start, ~size); }
    auto name_rank() const {
        const std::string text = table->name(name);
        return std::tuple(!text.empty(), ~text.find_first_not_of('_'), !is_local, ~text.size(),
                          ~name);
    }
    bool operator<(const Candidate &other) const {
        if (place_rank() != other.place_rank() || name == other.name) {
            return place_rank() < other.place_rank();
        }
        return name_rank() < other.name_rank();
    }
};

// A stub of the procedure linkage table, and the slot that it jumps through.
struct Stub {
    uint64_t start;
    uint64_t slot;
};

// The stub starts with `jmp *slot(%rip)`, after any `endbr64` and `bnd`.
std::optional<Stub> decode_x86_stub(FileReader &file, const Section &plt, uint64_t offset) {
    const uint64_t size = plt.entry_size == 8 ? 8 : 16;
    const uint64_t start = offset - (offset % size);
    uint64_t at = start;
    at += file.get<uint32_t>(plt.offset + at) == 0xfa1e0ff3 ? 4 : 0;
    at += file.get<uint8_t>(plt.offset + at) == 0xf2 ? 1 : 0;
    if (file.get<uint16_t>(plt.offset + at) != 0x25ff) {
        return std::nullopt;
    }
    return Stub{plt.address + start, plt.address + at + 6 + file.get<int32_t>(plt.offset + at + 2)};
}

// Four instructions, of which the first two are `adrp x16, page` and `ldr x17, [x16, offset]`.
std::optional<Stub> decode_arm64_stub(FileReader &file, const Section &plt, uint64_t offset) {
    for (uint64_t back = offset % 4; back < 16 && back <= offset; back += 4) {
        const auto adrp = file.get<uint32_t>(plt.offset + offset - back);
        const auto ldr = file.get<uint32_t>(plt.offset + offset - back + 4);
        if ((adrp & 0x9f00001f) == 0x90000010 && (ldr & 0xffc003ff) == 0xf9400211) {
            const uint64_t start = plt.address + offset - back;
            const uint64_t pages = ((adrp >> 3) & 0x1ffffc) | ((adrp >> 29) & 3);
            const uint64_t page = (start >> 12) + (pages ^ 0x100000) - 0x100000;
            return Stub{start, (page << 12) + (uint64_t{(ldr >> 10) & 0xfff} * 8)};
        }
    }
    return std::nullopt;
}

} // namespace

void SymbolNames::name(Naming &naming, size_t room) {
    const Section *section = file_.section_of_type(type_);
    if (!section || naming.is_complete()) {
        return;
    }
    const SymbolTable table(file_, *section);
    const auto scan = [&](auto emit) {
        const uint64_t thumb_bit = file_.machine() == EM_ARM ? 1 : 0;
        for_each_function(file_, type_, [&](const Elf64_Sym &symbol, const SymbolTable &) {
            // A function with no size covers one byte, as a stripped function may follow it.
            if (symbol.st_name != 0) {
                emit(symbol.st_value & ~thumb_bit, std::max<uint64_t>(symbol.st_size, 1),
                     Function{symbol.st_name, symbol.st_size > 0,
                              ELF64_ST_BIND(symbol.st_info) == STB_LOCAL});
            }
        });
    };
    Claims<Candidate> claims(naming.size());
    functions_.visit(naming.addresses(), room, scan,
                     [&](Run run, uint64_t start, uint64_t size, const Function &function) {
                         claims.add(run, {&table, start, function.has_size ? size : 0,
                                          function.name, function.is_local});
                     });
    for (size_t i = 0; i < naming.size(); i++) {
        const Candidate winner = naming.is_named(i) ? Candidate() : claims.winner(i);
        if (winner.table) {
            const auto read = [&] { return demangle(table.name(winner.name)); };
            naming.set_name(i, {{names_.get(winner.name, read)}}, winner.start);
        }
    }
}

void name_plt_stubs(const ElfFile &file, Naming &naming) {
    if (file.machine() != EM_X86_64 && file.machine() != EM_AARCH64) {
        return;
    }
    const auto decode = file.machine() == EM_X86_64 ? decode_x86_stub : decode_arm64_stub;
    std::multimap<uint64_t, std::pair<size_t, uint64_t>> by_slot;
    for (const char *name : {".plt", ".plt.sec", ".plt.got"}) {
        const Section *plt = file.section(name);
        const Run run = plt ? naming.within(plt->address, plt->size) : Run{};
        for (size_t i = run.first; i < run.last; i++) {
            const auto stub = decode(file.reader(), *plt, naming.address(i) - plt->address);
            if (stub && !naming.is_named(i)) {
                by_slot.insert({stub->slot, {i, stub->start}});
            }
        }
    }
    const auto name_stubs = [&](const Elf64_Rela &relocation, const Section &section) {
        const auto [first, last] = by_slot.equal_range(relocation.r_offset);
        const Section *symbols = file.linked(section);
        if (first == last || !symbols) {
            return;
        }
        const SymbolTable table(file, *symbols);
        const std::string name = table.name(table[ELF64_R_SYM(relocation.r_info)].st_name);
        for (auto stub = first; stub != last && !name.empty(); ++stub) {
            naming.set_name(stub->second.first, {{demangle(name) + "@plt"}}, stub->second.second);
        }
        by_slot.erase(first, last);
    };
    // Most are in this table, and the others can be a hundred times as large.
    if (const Section *usual = file.section(".rela.plt"); usual && !by_slot.empty()) {
        for_each_relocation(file, name_stubs, usual);
    }
    if (!by_slot.empty()) {
        for_each_relocation(file, name_stubs);
    }
}

} // namespace perfattach
