// SPDX-License-Identifier: MIT
#include "binary/source_lines.hpp"

#include "binary/demangle.hpp"
#include "binary/line_table.hpp"
#include "binary/range_cache.hpp"
#include "binary/text_cache.hpp"

#include <dwarf.h>

namespace perfattach {
namespace {

constexpr size_t deepest_inlining = 128;

struct Position {
    uint32_t file;
    uint32_t line;
};

struct InlinedCall {
    uint64_t callee : 63;   // the offset of its entry
    uint64_t is_shared : 1; // in dwz's file
    uint32_t order;         // in the unit; a call comes before those that it contains
    Position position;
};

// One unit's line and inlined calls for an address.
struct Finding {
    std::optional<Position> position;
    std::vector<InlinedCall> calls;
};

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

// A unit, with what has been read of it.
struct UnitLines {
    UnitLines(DwarfFile &file, DwarfFile *shared, uint64_t offset, size_t text_memory)
        : unit(file, shared, offset), table(unit), paths(text_memory), callees(text_memory) {}

    size_t memory() const {
        return unit.memory() + (split ? split->memory() : 0) + table.memory() + rows.memory() +
               calls.memory() + paths.memory() + callees.memory();
    }

    DwarfUnit unit;
    LineTable table;
    std::optional<SplitFile> own_file;
    std::optional<DwarfUnit> split;
    RangeCache<Position> rows;
    RangeCache<InlinedCall> calls;
    TextCache paths;
    TextCache callees;
};

// Linkers move the code that they discard to address 0.
void for_each_kept_range(const DwarfUnit &unit, const Die &die, auto visit) {
    unit.for_each_range(die, [&](uint64_t start, uint64_t end) {
        if (start > 0 && end > start) {
            visit(start, end - start);
        }
    });
}

class DwarfLines final : public SourceLines {
public:
    DwarfLines(const ElfFile &file, const ElfFile &shared, OpenSplitFile open_split, size_t memory)
        : limit_(memory - (memory / 8)), memory_(limit_),
          most_calls_(std::max<size_t>(memory / 8 / 64, 1024)), text_memory_(memory / 32),
          dwarf_(file, "", memory_), shared_(shared, "", memory_),
          open_split_(std::move(open_split)), demangled_(2 * text_memory_) {}

    size_t memory() const override {
        return limit_ - memory_ + unit_ranges_.memory() + demangled_.memory() + kept_memory_;
    }

    void add_to(Naming &naming, size_t room) override {
        steps_left_ = uint64_t{1} << 27; // bounds the time if many ranges cover all addresses
        dwarf_.allow_reads();
        shared_.allow_reads();
        if (package_) {
            package_->dwarf.allow_reads();
        }
        for (const auto &[offset, indexes] : group_by_unit(naming, room)) {
            auto kept = kept_.extract(offset);
            kept_memory_ -= kept ? kept.mapped()->memory() : 0;
            std::unique_ptr<UnitLines> lines = kept ? std::move(kept.mapped()) : open_unit(offset);
            // A unit is kept whole or not at all. One with a file of its own would hold it open.
            const size_t left = lines->own_file ? 0 : room - std::min(room, memory());
            if (add_lines(*lines, indexes, naming, left) && lines->memory() <= left) {
                const size_t bytes = lines->memory();
                kept_.emplace(offset, std::move(lines));
                kept_memory_ += bytes;
            }
        }
    }

private:
    void for_each_index(Run run, auto visit) {
        for (size_t i = run.first; i < run.last && steps_left_ > 0; i++, steps_left_--) {
            visit(i);
        }
    }

    // Several units can claim a function that the linker has merged. It keeps the first one's code.
    std::map<uint64_t, std::vector<size_t>> group_by_unit(const Naming &naming, size_t room) {
        const auto scan = [&](auto emit) {
            for (uint64_t offset = 0; offset < dwarf_.size(DwarfFile::info);) {
                const DwarfUnit unit(dwarf_, &shared_, offset);
                if (unit) {
                    for_each_kept_range(unit, unit.root(), [&](uint64_t start, uint64_t size) {
                        emit(start, size, offset);
                    });
                }
                offset = unit.end() > offset ? unit.end() : UINT64_MAX;
            }
        };
        std::vector<uint64_t> units(naming.size(), UINT64_MAX);
        unit_ranges_.visit(
            naming.addresses(), room / 2, scan, [&](Run run, uint64_t, uint64_t, uint64_t offset) {
                for_each_index(run, [&](size_t i) { units[i] = std::min(units[i], offset); });
            });
        std::map<uint64_t, std::vector<size_t>> groups;
        for (size_t i = 0; i < units.size(); i++) {
            if (units[i] != UINT64_MAX && naming.is_named(i) &&
                naming.symbol(i).lines.front().number == 0) {
                groups[units[i]].push_back(i);
            }
        }
        return groups;
    }

    std::unique_ptr<UnitLines> open_unit(uint64_t offset) {
        auto lines = std::make_unique<UnitLines>(dwarf_, &shared_, offset, text_memory_);
        if (lines->unit.root().split_name) {
            find_split_unit(lines->unit, lines->own_file, lines->split);
        }
        return lines;
    }

    // Returns false if the unit could not be read whole.
    bool add_lines(UnitLines &lines, std::span<const size_t> indexes, Naming &naming, size_t room) {
        std::vector<uint64_t> addresses;
        addresses.reserve(indexes.size());
        for (const size_t i : indexes) {
            addresses.push_back(naming.address(i));
        }
        std::vector<Finding> findings(indexes.size());
        const auto scan = [&](auto emit) {
            lines.table.for_each_row([&](const LineTable::Row &row) {
                emit(row.start, row.end - row.start,
                     Position{static_cast<uint32_t>(row.file), static_cast<uint32_t>(row.line)});
            });
        };
        lines.rows.visit(addresses, room / 2, scan, [&](Run run, uint64_t, uint64_t, Position row) {
            for_each_index(run, [&](size_t i) { findings[i].position = row; });
        });
        if (!find_inlined_calls(lines, addresses, findings, room / 2)) {
            return false;
        }
        for (size_t i = 0; i < indexes.size(); i++) {
            set_name(naming, indexes[i], findings[i], lines);
        }
        return true;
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

    // Returns false if some calls may be missing.
    bool find_inlined_calls(UnitLines &lines, std::span<const uint64_t> addresses,
                            std::vector<Finding> &findings, size_t room) {
        DwarfUnit &unit = lines.split ? *lines.split : lines.unit;
        DwarfCursor cursor(unit.file(), DwarfFile::info, unit.first_child());
        const auto scan = [&](auto emit) {
            for (uint32_t order = 0; unit.root().has_children; order++) {
                const Die die = unit.find_die(cursor, DW_TAG_inlined_subroutine);
                if (die.tag == 0) {
                    break;
                }
                const InlinedCall call{die.origin.number & INT64_MAX,
                                       die.origin.kind == DwarfValue::Kind::shared_reference,
                                       order,
                                       {static_cast<uint32_t>(die.call_file.number),
                                        static_cast<uint32_t>(die.call_line.number)}};
                for_each_kept_range(
                    unit, die, [&](uint64_t start, uint64_t size) { emit(start, size, call); });
            }
        };
        size_t calls_left = most_calls_;
        lines.calls.visit(
            addresses, room, scan, [&](Run run, uint64_t, uint64_t, const InlinedCall &call) {
                for_each_index(run, [&](size_t i) {
                    if (findings[i].calls.size() < deepest_inlining && calls_left > 0) {
                        findings[i].calls.push_back(call);
                        calls_left--;
                    }
                });
            });
        return calls_left > 0 && steps_left_ > 0 && !cursor.failed();
    }

    // Prefers the mangled name, which includes the scopes, but may be a few references away.
    SharedText function_at(DwarfUnit &home, DwarfValue reference) {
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
            // Many units inline the same functions, whose names the linker has merged.
            const auto read = [&] { return demangle(unit->text(die.linkage_name)); };
            const bool is_merged =
                die.linkage_name.kind == DwarfValue::Kind::str && &unit->file() == &dwarf_;
            if (SharedText name =
                    is_merged ? demangled_.get(die.linkage_name.number, read) : read();
                !name.empty()) {
                return name;
            }
            plain = plain.empty() ? unit->text(die.name) : plain;
            reference = die.origin;
        }
        return plain;
    }

    void set_name(Naming &naming, size_t i, Finding &finding, UnitLines &unit) {
        if (!finding.position) {
            return;
        }
        const auto line_at = [&](Position position, SharedText function) {
            const auto read = [&] { return unit.table.path_of(position.file); };
            return SourceLine{std::move(function), unit.paths.get(position.file, read),
                              position.line};
        };
        std::vector<SourceLine> lines;
        lines.reserve(finding.calls.size() + 1);
        Position position = *finding.position;
        std::ranges::sort(finding.calls, std::greater(), &InlinedCall::order);
        for (const InlinedCall &call : finding.calls) {
            using Kind = DwarfValue::Kind;
            const DwarfValue callee{call.is_shared ? Kind::shared_reference : Kind::reference,
                                    call.callee};
            SharedText function = unit.callees.get((callee.number * 2) + call.is_shared, [&] {
                return callee.number == 0
                           ? ""
                           : function_at(unit.split ? *unit.split : unit.unit, callee);
            });
            // The name is empty if it is in a dwz file that was not found.
            if (!function.empty()) {
                lines.push_back(line_at(position, std::move(function)));
            }
            position = call.position;
        }
        const Symbol &symbol = naming.symbol(i);
        lines.push_back(line_at(position, symbol.lines.back().function));
        naming.set_name(i, std::move(lines), naming.address(i) - symbol.offset);
    }

    size_t limit_;
    size_t memory_; // what is left of `limit_` for inflated sections
    size_t most_calls_;
    size_t text_memory_;
    uint64_t steps_left_ = 0;
    DwarfFile dwarf_;
    DwarfFile shared_;
    UnitIndex units_{dwarf_, &shared_};
    UnitIndex shared_units_{shared_, nullptr};
    std::optional<SplitFile> package_;
    OpenSplitFile open_split_;
    TextCache demangled_;
    RangeCache<uint64_t> unit_ranges_;
    std::map<uint64_t, std::unique_ptr<UnitLines>> kept_; // by offset
    size_t kept_memory_ = 0;
};

} // namespace

std::unique_ptr<SourceLines> open_source_lines(const ElfFile &file, const ElfFile &shared,
                                               OpenSplitFile open_split, size_t memory) {
    return std::make_unique<DwarfLines>(file, shared, std::move(open_split), memory);
}

} // namespace perfattach
