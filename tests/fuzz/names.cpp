// SPDX-License-Identifier: MIT
// The lists and tables that give addresses their names.
#include "runtimes/go/names.hpp"
#include "base/text.hpp"
#include "binary/definitions.hpp"
#include "binary/name_tables.hpp"
#include "binary/usdt_notes.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"
#include "process/kernel_symbols.hpp"
#include "process/region.hpp"
#include "runtimes/jit/perf_map.hpp"
#include "runtimes/jitdump/dump.hpp"
#include "target.hpp"
#include <fcntl.h>
#include <unistd.h>

using namespace perfattach;
using namespace fuzz;

namespace {

constexpr size_t name_memory = size_t{1} << 20;

void check_symbol(const Symbol &symbol) {
    require(symbol.lines.empty() || !symbol.lines.back().function.empty());
}

void check_symbols(const std::vector<Symbol> &symbols, size_t count) {
    require(symbols.size() == count);
    std::ranges::for_each(symbols, check_symbol);
}

} // namespace

FUZZ(maps) {
    for (const std::string_view text : split(input, '\n')) {
        const auto line = parse_maps_line(text);
        require(!line || (line->extent.start < line->extent.limit &&
                          text.find(line->extent.path) != std::string_view::npos));
    }
}

// The part after a form feed is /proc/modules.
FUZZ(kallsyms) {
    const size_t divide = std::min(input.find('\f'), input.size());
    write_fixture("modules", input.substr(divide));
    const std::string root = write_fixture("kallsyms", input.substr(0, divide));
    const Kernel kernel(root, root);
    KernelSymbols symbols(kernel);
    const auto addresses = addresses_from(0xffff0000, 0x48, 32);
    // The second call may answer from what the first remembered.
    for (const std::span<const uint64_t> batch : {std::span(addresses), {addresses.data(), 3}}) {
        const auto names = symbols.name(batch);
        require(names.size() == batch.size());
        for (const KernelSymbol &name : names) {
            check_symbol(name.symbol);
        }
    }
}

FUZZ(perf_map) {
    const auto addresses = addresses_from(0x1000, 0x18, 32);
    // The map is written in two steps, with samples between.
    const std::string folder = write_fixture("perf-1.map", input.substr(0, input.size() / 2));
    PerfMap map({open_directory(folder), 1, {getuid()}});
    std::vector<CodePlace> places;
    for (int step = 0; step < 2; step++) {
        const uint64_t time = monotonic_now();
        for (const uint64_t address : addresses) {
            places.push_back(map.place_of(address, time));
        }
        write_fixture("perf-1.map", input);
    }
    std::ranges::sort(places);
    check_symbols(map.name(places, name_memory), places.size());
}

FUZZ(jitdump) {
    // The dump is written in two steps, with samples between. Its size picks the kind of process.
    const std::string path = write_fixture("jit", input.substr(0, input.size() / 2)) + "/jit";
    Budget budget(16 << 10, 0);
    jitdump::Dump dump(path, Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC)),
                       {{.pid = 1, .began_at = 50, .is_inherited = input.size() % 8 == 1}}, budget);
    struct PatchyMemory final : RemoteMemory {
        size_t read_some(uint64_t address, std::span<uint8_t> out) override {
            return address % 3 == 0 ? 0 : out.size();
        }
    } memory;
    std::vector<CodePlace> places;
    for (const uint64_t time : {uint64_t{20}, uint64_t{40}, uint64_t{30}, uint64_t{0}}) {
        if (time == 0) {
            write_fixture("jit", input);
        }
        for (const uint64_t address : addresses_from(0x1000, 0x18, 12)) {
            const auto place = dump.place_of(address, time != 0 ? time : monotonic_now(), memory);
            places.push_back(place.value_or(CodePlace{address}));
            require(places.back().address == address);
        }
    }
    std::ranges::sort(places);
    check_symbols(dump.name(places, name_memory), places.size());
    require(budget.in_use() <= 16 << 10);
}

FUZZ(pclntab) {
    const Fd file = file_with(input);
    const auto addresses = addresses_from(0x1000, 5, 32);
    const ElfFile elf(file);
    if (const auto names = open_go_names(elf, name_memory)) {
        Naming naming(addresses, name_memory);
        names->name(naming);
        check_symbols(naming.take(), addresses.size());
        names->for_each_function([](const std::string &, uint64_t, bool) {});
    }
}

FUZZ(symbols) {
    const auto addresses = addresses_from(0x400, 0x30, 64);
    if (const auto binary = Binary::open(file_with(input), {Fd(), Rights()}, "")) {
        NameTables tables(*binary, true, name_memory);
        // The second batch builds indexes, and the third uses them.
        for (int batch = 0; batch < 3; batch++) {
            check_symbols(tables.name(addresses, name_memory), addresses.size());
        }
        require(if_readable([&] { return find_definitions(*binary, "*", 64); }).size() <= 64);
        for (const UsdtNote &note : read_usdt_notes(ElfFile(binary->fd()))) {
            require(note.name.size() + note.arguments.size() < input.size());
        }
    }
}
