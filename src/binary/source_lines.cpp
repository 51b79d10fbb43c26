// SPDX-License-Identifier: MIT
#include "binary/source_lines.hpp"

#include "binary/demangle.hpp"
#include "binary/line_table.hpp"

#include <dwarf.h>

namespace perfattach {
namespace {

constexpr size_t deepest_inlining = 128;

struct InlinedCall {
    DwarfValue callee;
    uint32_t file;
    uint32_t line;
};

// One unit's line and inlined calls for an address.
struct Finding {
    std::optional<LineTable::Row> row;
    std::vector<InlinedCall> calls; // the outermost first
};

using Findings = std::map<size_t, Finding>; // by index in the naming

// An open .dwo or .dwp file.
struct SplitFile {
    SplitFile(Fd opened, size_t &memory)
        : fd(std::move(opened)), elf(fd), dwarf(elf, ".dwo", memory) {}

    Fd fd;
    ElfFile elf;
    DwarfFile dwarf;
};

// Finds the unit that contains a .debug_info offset.
class UnitIndex {
public:
    UnitIndex(DwarfFile &file, DwarfFile *shared) : file_(file), shared_(shared) {}

    std::shared_ptr<DwarfUnit> unit_at(uint64_t offset) {
        constexpr size_t most_units = 1 << 17;
        while (starts_.back() <= offset && starts_.size() < most_units) {
            DwarfCursor cursor(file_, DwarfFile::info, starts_.back());
            uint8_t offset_size = 0;
            const uint64_t end = cursor.length(offset_size);
            starts_.push_back(cursor.failed() ? UINT64_MAX : end);
        }
        if (!last_ || !last_->holds(offset)) {
            last_ = std::make_shared<DwarfUnit>(file_, shared_,
                                                std::ranges::upper_bound(starts_, offset)[-1]);
        }
        return *last_ && last_->holds(offset) ? last_ : nullptr;
    }

private:
    DwarfFile &file_;
    DwarfFile *shared_;
    std::vector<uint64_t> starts_{0};
    std::shared_ptr<DwarfUnit> last_;
};

class LineFinder {
public:
    LineFinder(const ElfFile &file, const ElfFile &shared, const OpenSplitFile &open_split,
               Naming &naming, size_t memory)
        : memory_(memory - (memory / 8)), most_calls_(std::max<size_t>(memory / 8 / 64, 1024)),
          dwarf_(file, "", memory_), shared_(shared, "", memory_), open_split_(open_split),
          naming_(naming) {}

    void run() {
        for (uint64_t offset = 0; offset < dwarf_.size(DwarfFile::info);) {
            DwarfUnit unit(dwarf_, &shared_, offset);
            if (unit) {
                add_lines(unit);
            }
            offset = unit.end() > offset ? unit.end() : UINT64_MAX;
        }
    }

private:
    // Visits the indexes of the addresses in a range.
    void for_each_address(uint64_t start, uint64_t end, auto visit) {
        // Linkers move the code that they discard to address 0.
        const Run run = start > 0 && end > start ? naming_.within(start, end - start) : Run{};
        for (size_t i = run.first; i < run.last && steps_left_ > 0; i++, steps_left_--) {
            visit(i);
        }
    }

    void add_lines(DwarfUnit &unit) {
        Findings findings;
        unit.for_each_range(unit.root(), [&](uint64_t start, uint64_t end) {
            for_each_address(start, end, [&](size_t i) {
                if (naming_.is_named(i) && naming_.symbol(i).lines.front().number == 0) {
                    findings.try_emplace(i);
                }
            });
        });
        if (findings.empty()) {
            return;
        }
        const LineTable table(unit);
        table.for_each_row([&](const LineTable::Row &row) {
            for_each_address(row.start, row.end, [&](size_t i) {
                if (const auto found = findings.find(i); found != findings.end()) {
                    found->second.row = row;
                }
            });
        });
        std::optional<SplitFile> own_file;
        std::optional<DwarfUnit> split;
        if (unit.root().split_name) {
            find_split_unit(unit, own_file, split);
        }
        DwarfUnit &entries = split ? *split : unit;
        if (find_inlined_calls(entries, findings)) {
            for (const auto &[i, finding] : findings) {
                set_name(i, finding, entries, table);
            }
        }
    }

    void find_split_unit(const DwarfUnit &skeleton, std::optional<SplitFile> &own_file,
                         std::optional<DwarfUnit> &split) {
        const auto is_its_unit = [&] { return *split && split->split_id() == skeleton.split_id(); };
        if (!package_) {
            package_.emplace(open_split_(""), memory_);
        }
        if (const auto parts = find_in_package(package_->dwarf, skeleton.split_id())) {
            split.emplace(package_->dwarf, nullptr, (*parts)[DwarfFile::info], &skeleton, *parts);
            if (is_its_unit()) {
                return;
            }
        }
        const std::string name = skeleton.text(skeleton.root().split_name);
        const std::string directory = skeleton.text(skeleton.root().directory);
        const std::string recorded = name.starts_with('/') ? name : directory + "/" + name;
        for (const std::string &path : {recorded, name.substr(name.rfind('/') + 1)}) {
            size_t memory = memory_;
            split.reset();
            DwarfFile &file = own_file.emplace(open_split_(path), memory).dwarf;
            // Units of types may come first.
            for (uint64_t offset = 0; offset < file.size(DwarfFile::info);) {
                if (split.emplace(file, nullptr, offset, &skeleton); is_its_unit()) {
                    return;
                }
                offset = split->end() > offset ? split->end() : UINT64_MAX;
            }
        }
        split.reset();
    }

    // Skips only the children of inlined calls: lambdas and local classes are nested in a
    // function's entry, but lie outside its address ranges. Returns false if some calls may be
    // missing.
    bool find_inlined_calls(DwarfUnit &unit, Findings &findings) {
        size_t room = most_calls_;
        DwarfCursor cursor(unit.file(), DwarfFile::info, unit.first_child());
        while (unit.root().has_children && cursor.position() < unit.end() && !cursor.failed()) {
            const Die die = unit.read_die(cursor);
            if (die.tag != DW_TAG_inlined_subroutine) {
                continue;
            }
            bool is_wanted = false;
            unit.for_each_range(die, [&](uint64_t start, uint64_t end) {
                for_each_address(start, end, [&](size_t i) {
                    const auto found = findings.find(i);
                    if (found != findings.end() && found->second.calls.size() < deepest_inlining &&
                        room > 0) {
                        found->second.calls.push_back(
                            {die.origin, static_cast<uint32_t>(die.call_file.number),
                             static_cast<uint32_t>(die.call_line.number)});
                        is_wanted = true;
                        room--;
                    }
                });
            });
            if (!is_wanted && die.sibling.number > cursor.position()) {
                cursor.seek(die.sibling.number);
            }
        }
        return room > 0 && steps_left_ > 0 && !cursor.failed();
    }

    // Prefers the mangled name, which includes the scopes, but may be a few references away.
    std::string function_at(DwarfUnit &home, DwarfValue reference) {
        constexpr int most_links = 16;
        std::string plain;
        std::shared_ptr<DwarfUnit> other;
        DwarfUnit *unit = &home;
        for (int links = 0; reference && links < most_links; links++) {
            const bool is_shared = reference.kind == DwarfValue::Kind::shared_reference;
            if (is_shared || !unit->holds(reference.number)) {
                other = is_shared || &unit->file() == &shared_
                            ? shared_units_.unit_at(reference.number)
                        : &unit->file() == &dwarf_ ? units_.unit_at(reference.number)
                                                   : nullptr;
                unit = other.get();
            }
            if (!unit) {
                break;
            }
            DwarfCursor cursor(unit->file(), DwarfFile::info, reference.number);
            const Die die = unit->read_die(cursor);
            if (const std::string mangled = unit->text(die.linkage_name); !mangled.empty()) {
                return demangle(mangled);
            }
            plain = plain.empty() ? unit->text(die.name) : plain;
            reference = die.origin;
        }
        return plain;
    }

    void set_name(size_t i, const Finding &finding, DwarfUnit &unit, const LineTable &table) {
        if (!finding.row) {
            return;
        }
        std::vector<SourceLine> lines;
        SourceLine line{"", table.path_of(finding.row->file),
                        static_cast<uint32_t>(finding.row->line)};
        for (auto call = finding.calls.rbegin(); call != finding.calls.rend(); ++call) {
            // The name is empty if it is in a dwz file that was not found.
            line.function = function_at(unit, call->callee);
            if (!line.function.empty()) {
                lines.push_back(line);
            }
            line.file = table.path_of(call->file);
            line.number = call->line;
        }
        const Symbol &symbol = naming_.symbol(i);
        line.function = symbol.lines.back().function;
        lines.push_back(line);
        naming_.set_name(i, std::move(lines), naming_.address(i) - symbol.offset);
    }

    size_t memory_;
    size_t most_calls_;
    uint64_t steps_left_ = uint64_t{1} << 27; // bounds the time if many ranges cover all addresses
    DwarfFile dwarf_;
    DwarfFile shared_;
    UnitIndex units_{dwarf_, &shared_};
    UnitIndex shared_units_{shared_, nullptr};
    std::optional<SplitFile> package_;
    const OpenSplitFile &open_split_;
    Naming &naming_;
};

} // namespace

void add_source_lines(const ElfFile &file, const ElfFile &shared, const OpenSplitFile &open_split,
                      Naming &naming, size_t memory) {
    if (file.section(".debug_info")) {
        LineFinder(file, shared, open_split, naming, memory).run();
    }
}

} // namespace perfattach
