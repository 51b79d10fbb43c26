// SPDX-License-Identifier: MIT
// The memory of CPython and HotSpot. An input is a list of changes to one that makes sense.
#include "../unit/scripted_vm.hpp"
#include "base/text.hpp"
#include "runtimes/cpython/code_objects.hpp"
#include "stream/record_reader.hpp"
#include "target.hpp"

using namespace perfattach;
using namespace fuzz;
using unit::ScriptedVm;

namespace {

// Each change is an offset, a length, and then as many bytes.
void apply_changes(RecordReader &changes, std::span<uint8_t> memory, size_t most) {
    for (size_t i = 0; i < most && !changes.is_at_end(); i++) {
        size_t at = changes.next<uint16_t>();
        for (const std::byte byte : changes.bytes(1 + (changes.next<uint8_t>() % 8))) {
            memory[at++ % memory.size()] = static_cast<uint8_t>(byte);
        }
    }
}

// One code object, and a record of a frame in it with no texts, and then one with them.
struct PythonImage {
    static constexpr uint64_t base = ScriptedVm::base;

    struct Record {
        cpython_record header{CPYTHON_3_12};
        cpython_frame bare{.address = base, .instruction = 196};
        cpython_frame full{.address = base, .text_hash = 1, .instruction = 300, .has_code = 1};
        cpython_code code{base + 0x220, 64, 8, 1, {8, 1}, {8, 4}};
        std::array<uint64_t, 3> texts{0x66, 0x61, 0x0101d8};
    } record;
    cpython_code_object object{.first_line = 1,
                               .file = base + 0x100,
                               .qualified_name = base + 0x100,
                               .line_table = base + 0x200};
};

} // namespace

FUZZ(hotspot) {
    RecordReader changes(std::as_bytes(std::span(input)));
    const uint64_t pc = ScriptedVm::code + (changes.next<uint16_t>() % 0x800);
    ScriptedVm vm;
    for (uint64_t time = 1; time < 4; time++) {
        apply_changes(changes, vm.bytes, 16);
        for (const auto &walked : {vm.walk(time, time), vm.walk(time, time, true, pc, false),
                                   vm.walk(time, time, true, pc, true)}) {
            require(is_printable(walked.frames));
            require(walked.end || walked.native_pc == ScriptedVm::native_caller);
        }
    }
}

FUZZ(cpython) {
    constexpr uint64_t base = PythonImage::base;
    RecordReader changes(std::as_bytes(std::span(input)));
    PythonImage image;
    ScriptedVm memory;
    memory.put(base, image.object);
    memory.put(base + 0x110, uint64_t{4}, uint64_t{0}, uint64_t{0x64}, uint64_t{0x6e69616d});
    memory.put(base + 0x210, uint64_t{300}, uint64_t{0}, uint64_t{0x0101d80101d7});
    apply_changes(changes, std::span(memory.bytes).first(0x400), changes.next<uint8_t>() % 16);
    memory.read(base, &image.object, sizeof image.object);
    image.record.bare.header_hash = cpython_header_hash(base, &image.object);
    image.record.full.header_hash = image.record.bare.header_hash;
    apply_changes(changes, {reinterpret_cast<uint8_t *>(&image.record), sizeof image.record}, 16);

    static const auto hints = std::make_shared<profiler_hints>();
    Budget budget(1 << 20, 0);
    CodeObjects codes(*find_python_version(12), 1, hints, budget);
    const auto record = PythonRecord::parse(
        {reinterpret_cast<const uint64_t *>(&image.record), sizeof image.record / 8});
    for (size_t i = 0; record && i < record->frames.size(); i++) {
        const SharedName name = codes.name_of(record->frames[i], memory);
        require(!name || name->lines.empty() ||
                (is_printable(name->lines[0].function.view()) &&
                 is_printable(name->lines[0].source_file.view())));
        codes.fit();
    }
}
