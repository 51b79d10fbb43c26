// SPDX-License-Identifier: MIT
#include "runtimes/go/names.hpp"

#include "runtimes/go/pclntab.hpp"

// The structures are functab, _func and inlinedCall, in Go's runtime.
namespace perfattach {
namespace {

// The fields of _func that follow its entry, in every format.
struct Function {
    uint32_t name;
    uint32_t argument_size;
    uint32_t defer_return;
    uint32_t stack_table;
    uint32_t file_table;
    uint32_t line_table;
    uint32_t table_count;
    uint32_t unit;
};

// A pc-value table, which has a value for each instruction of a function. It is pairs of varints:
// the change in the value, and the length of code that the value applies to.
class ValueTable {
public:
    ValueTable(FileReader &file, const GoLayout &layout, uint32_t table)
        : file_(file), unit_(layout.instruction_unit) {
        constexpr size_t most_steps = size_t{1} << 18;
        uint64_t at = layout.values + table;
        uint64_t end = 0;
        uint32_t value = UINT32_MAX;
        while (table != 0 && steps_.size() < most_steps) {
            const uint32_t change = varint(at);
            if (change == 0 && !steps_.empty()) {
                break;
            }
            value += (change >> 1) ^ -(change & 1);
            end += uint64_t{varint(at)} * unit_;
            steps_.push_back({end, static_cast<int32_t>(value)});
        }
    }

    uint64_t code_size() const { return steps_.empty() ? 0 : steps_.back().end; }

    // Returns -1 if the table does not cover `offset`.
    int32_t at(uint64_t offset) const {
        const auto step = std::ranges::upper_bound(steps_, offset, {}, &Step::end);
        return step == steps_.end() ? -1 : step->value;
    }

private:
    struct Step {
        uint64_t end;
        int32_t value;
    };

    uint32_t varint(uint64_t &at) {
        uint32_t value = 0;
        for (int shift = 0; shift < 32; shift += 7) {
            const auto byte = file_.get<uint8_t>(at++);
            value |= uint32_t{byte & 0x7fU} << shift;
            if (byte < 0x80) {
                break;
            }
        }
        return value;
    }

    FileReader &file_;
    uint8_t unit_;
    std::vector<Step> steps_;
};

class GoNames {
public:
    GoNames(const ElfFile &file, const GoLayout &layout, Naming &naming)
        : file_(file), reader_(file.reader()), layout_(layout), naming_(naming),
          field_size_(layout.version == 16 ? file.word_size() : 4) {}

    void name_all(bool source_lines) {
        for (size_t i = naming_.within(entry(0), 0).first; i < naming_.size();) {
            const uint64_t index = last_starting_by(naming_.address(i));
            if (index == layout_.function_count) {
                break;
            }
            name_function(index, source_lines);
            i = std::max(i + 1, naming_.within(entry(index + 1), 0).first);
        }
    }

private:
    // The table has a pair for each function: its entry address and the offset of its _func. The
    // end address of the last function follows.
    uint64_t table_field(uint64_t i) {
        return reader_.word(layout_.functions + (i * field_size_), field_size_);
    }
    uint64_t entry(uint64_t index) { return layout_.text + table_field(2 * index); }

    uint64_t last_starting_by(uint64_t address) {
        uint64_t low = 0;
        for (uint64_t high = layout_.function_count; low < high;) {
            const uint64_t middle = high - ((high - low) / 2);
            if (entry(middle) <= address) {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        return low;
    }

    void name_function(uint64_t index, bool source_lines) {
        const uint64_t start = entry(index);
        const uint64_t place = layout_.functions + table_field((2 * index) + 1) + field_size_;
        const auto function = reader_.get<Function>(place);
        // Padding or C code may come before the next entry, but the stack table ends with the
        // function.
        const uint64_t size = ValueTable(reader_, layout_, function.stack_table).code_size();
        const Run run = naming_.within(start, std::min(size, entry(index + 1) - start));
        if (source_lines) {
            name_with_lines(run, start, function, place);
            return;
        }
        const std::string name = reader_.text(layout_.names + function.name);
        for (size_t i = run.first; i < run.last; i++) {
            naming_.set_name(i, {{name}}, start);
        }
    }

    void name_with_lines(Run run, uint64_t start, const Function &function, uint64_t place) {
        constexpr uint32_t inlining_table = 2;
        constexpr size_t deepest_inlining = 128;
        // The offsets of further tables follow a word of small fields and, from Go 1.20, a start
        // line.
        const uint64_t tables = place + sizeof function + (layout_.version >= 20 ? 8 : 4);
        const ValueTable files(reader_, layout_, function.file_table);
        const ValueTable numbers(reader_, layout_, function.line_table);
        const ValueTable calls(reader_, layout_,
                               function.table_count > inlining_table
                                   ? reader_.get<uint32_t>(tables + (uint64_t{4} * inlining_table))
                                   : 0);
        const auto tree = find_inlining_tree(tables, function);
        const std::string name = reader_.text(layout_.names + function.name);
        const auto line_at = [&](uint64_t offset, const std::string &in, uint64_t start_line_at) {
            return SourceLine{in, file_name(function, files.at(offset)),
                              static_cast<uint32_t>(std::max(numbers.at(offset), 0)),
                              layout_.version >= 20 ? reader_.get<uint32_t>(start_line_at) : 0};
        };
        for (size_t i = run.first; i < run.last; i++) {
            std::vector<SourceLine> lines;
            uint64_t offset = naming_.address(i) - start;
            while (tree && calls.at(offset) >= 0 && lines.size() < deepest_inlining) {
                // A call's name is followed by the offset of an instruction at its call site, and
                // from Go 1.20 by the line on which the callee begins.
                const uint64_t call = calls.at(offset);
                const uint64_t at =
                    *tree + (layout_.version >= 20 ? (call * 16) + 4 : (call * 20) + 12);
                lines.push_back(line_at(
                    offset, reader_.text(layout_.names + reader_.get<uint32_t>(at)), at + 8));
                offset = reader_.get<uint32_t>(at + 4);
            }
            // If an inlined call could not be followed, omit the line, which is another function's.
            lines.push_back(calls.at(offset) < 0 ? line_at(offset, name, place + sizeof function)
                                                 : SourceLine{name});
            naming_.set_name(i, std::move(lines), start);
        }
    }

    // The offset in the file of the function's array of inlined calls.
    std::optional<uint64_t> find_inlining_tree(uint64_t tables, const Function &function) {
        constexpr uint64_t tree_index = 3;
        if (!layout_.function_data || reader_.get<uint8_t>(tables - 1) <= tree_index) {
            return std::nullopt;
        }
        uint64_t data = tables + (uint64_t{4} * function.table_count);
        data += data % field_size_;
        const uint64_t tree = reader_.word(data + (tree_index * field_size_), field_size_);
        if (tree == (layout_.version == 16 ? 0 : UINT32_MAX)) {
            return std::nullopt;
        }
        return file_.file_offset(*layout_.function_data + tree);
    }

    std::string file_name(const Function &function, int32_t index) {
        const auto offset =
            reader_.get<uint32_t>(layout_.units + (4 * (uint64_t{function.unit} + index)));
        return index < 0 || offset == UINT32_MAX ? "" : reader_.text(layout_.files + offset);
    }

    const ElfFile &file_;
    FileReader &reader_;
    const GoLayout &layout_;
    Naming &naming_;
    size_t field_size_;
};

} // namespace

void name_go_functions(const ElfFile &file, bool source_lines, Naming &naming) {
    if (const auto layout = find_go_layout(file, source_lines)) {
        GoNames(file, *layout, naming).name_all(source_lines);
    }
}

bool may_be_go_code(const ElfFile &file, uint64_t address) {
    const auto layout = find_go_layout(file, false);
    if (!layout) {
        return is_go(file);
    }
    Naming naming({&address, 1}, FileReader::longest_name);
    GoNames(file, *layout, naming).name_all(false);
    return naming.is_named(0);
}

} // namespace perfattach
