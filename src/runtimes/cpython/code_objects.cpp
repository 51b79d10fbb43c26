// SPDX-License-Identifier: MIT
#include "runtimes/cpython/code_objects.hpp"

#include "runtimes/cpython/line_table.hpp"

namespace perfattach {
namespace {

long read_for_cpython(void *memory, void *to, __u64 size, __u64 from) {
    return static_cast<RemoteMemory *>(memory)->read(from, to, size) ? 0 : -1;
}

std::atomic_ref<__u32> known_mark(profiler_hints &hints, uint64_t id) {
    return std::atomic_ref(hints.cpython[id % CPYTHON_KNOWN_CODES]);
}

} // namespace

CodeObjects::CodeObjects(const PythonVersion &version, uint64_t image,
                         std::shared_ptr<profiler_hints> hints, Budget &budget)
    : version_(version), image_(image), hints_(std::move(hints)), budget_(budget),
      charge_(budget, Budget::runtimes) {}

void CodeObjects::fit() {
    if (is_over_share(budget_, charge_)) {
        for (const auto &[id, code] : codes_) {
            known_mark(*hints_, id) = 0;
        }
        codes_ = {};
        charge_.set(0);
    }
}

SharedName CodeObjects::name_of(const PythonRecord::RecordedFrame &frame, RemoteMemory &memory) {
    Code *code = find(frame, memory);
    if (!code) {
        return std::make_shared<KnownName>(FrameKind::interpreted, cpython_runtime,
                                           std::vector<SourceLine>());
    }
    // From 3.13 on, a frame with no source stands between a class's caller and its __init__.
    if (code->function.start_number == 0 && code->function.function.view() == "__init__") {
        return nullptr;
    }
    SharedName &name = code->names[frame.instruction];
    if (!name) {
        SourceLine line = code->function;
        line.number = line_of(*code, frame, memory);
        name = std::make_shared<KnownName>(FrameKind::interpreted, cpython_runtime,
                                           std::vector{std::move(line)});
        constexpr size_t name_memory = 224;
        charge(name_memory);
    }
    return name;
}

CodeObjects::Code *CodeObjects::find(const PythonRecord::RecordedFrame &frame,
                                     RemoteMemory &memory) {
    const uint64_t id = cpython_code_id(image_, &frame);
    const auto known = codes_.find(id);
    Code *code = known != codes_.end() ? &known->second : nullptr;
    // Without a hash of its texts, only the code object as it is now can name a frame.
    if (!code || frame.text_hash == 0) {
        cpython_texts buffer;
        const auto texts = frame.texts ? frame.texts : read(frame, memory, buffer);
        if (!texts) {
            return nullptr;
        }
        code = &add(id, *texts);
    }
    known_mark(*hints_, id).store(id >> 32, std::memory_order_relaxed);
    return code;
}

CodeObjects::Code &CodeObjects::add(uint64_t id, const CodeTexts &texts) {
    constexpr size_t code_memory = 512;
    Code &code = codes_[id] = {{python_text(texts.name, texts.code.name),
                                python_text(texts.file, texts.code.file), 0, texts.code.first_line},
                               std::string(texts.table),
                               texts.code.table_address,
                               texts.code.table_size};
    charge(code_memory + code.function.function.size() + code.function.source_file.size() +
           code.table.size());
    return code;
}

// Returns nullopt unless the process still has the code object that the frame ran.
std::optional<CodeTexts> CodeObjects::read(const cpython_frame &frame, RemoteMemory &memory,
                                           cpython_texts &buffer) const {
    cpython_code_object object{};
    if (!memory.read(frame.address, &object, sizeof object) ||
        cpython_header_hash(frame.address, &object) != frame.header_hash) {
        return std::nullopt;
    }
    cpython_code code{};
    const uint32_t hash =
        cpython_read_code(read_for_cpython, &memory, version_.layout, &object, &code, &buffer);
    if (hash == 0 || (frame.text_hash != 0 && hash != frame.text_hash)) {
        return std::nullopt;
    }
    const auto text = [](const __u64 *words, size_t size) {
        return std::string_view(reinterpret_cast<const char *>(words), size);
    };
    return CodeTexts{
        code, text(buffer.name, code.name.bytes), text(buffer.file, code.file.bytes),
        text(buffer.table, std::min<uint64_t>(code.table_size, CPYTHON_HASHED_TABLE_BYTES))};
}

uint32_t CodeObjects::line_of(Code &code, const cpython_frame &frame, RemoteMemory &memory) {
    constexpr uint64_t largest_table = 1 << 20;
    const uint32_t first_line = code.function.start_number;
    // Up to 3.12, a frame that has yet to start is just before its bytecode.
    if (frame.instruction < version_.bytecode) {
        return first_line;
    }
    const uint64_t unit = (frame.instruction - version_.bytecode) / 2;
    const auto line = python_line_at(code.table, first_line, unit);
    const uint64_t size = std::min(code.table_size, largest_table);
    if (line || code.table.size() >= size || size > budget_.room(Budget::runtimes)) {
        return line.value_or(0);
    }
    std::string table(size, '\0');
    if (cpython_texts buffer;
        !memory.read(code.table_address, table.data(), size) || !read(frame, memory, buffer)) {
        return 0;
    }
    charge(size);
    code.table = std::move(table);
    return python_line_at(code.table, first_line, unit).value_or(0);
}

} // namespace perfattach
