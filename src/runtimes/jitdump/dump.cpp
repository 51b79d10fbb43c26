// SPDX-License-Identifier: MIT
#include "runtimes/jitdump/dump.hpp"

#include "binary/demangle.hpp"
#include "binary/naming.hpp"
#include "kernel/clock.hpp"

#include <bit>

namespace perfattach::jitdump {
namespace {

using End = CodeLog::End;

// A longer dump is read over several samples.
constexpr int64_t steps_for_a_sample = 1 << 16;
constexpr int64_t steps_for_naming = 1 << 22;

// A place in known code has its CodeLoad's position in `map_before`, and this in `map_after`. An
// awaited place has 0 and a time.
struct InCode {
    uint32_t offset;
    uint32_t debug_distance;
};

// Names the places at `indexes`, which ascend within one function.
void name_in_code(FileReader &reader, uint64_t load, std::span<const CodePlace> places,
                  std::span<const size_t> indexes, Naming &naming, uint64_t &steps) {
    std::vector<uint64_t> offsets;
    InCode in_code{};
    for (const size_t i : indexes) {
        in_code = std::bit_cast<InCode>(places[i].map_after);
        offsets.push_back(in_code.offset);
    }
    std::vector<SourceLine> lines;
    if (in_code.debug_distance != 0) {
        lines = read_lines(reader, load - in_code.debug_distance, reader.get<CodeLoad>(load).size,
                           offsets, steps);
    }
    lines.resize(indexes.size());
    const SharedText function = demangle(read_name(reader, load));
    for (size_t i = 0; i < indexes.size(); i++) {
        lines[i].function = function;
        naming.set_name(indexes[i], {lines[i]}, naming.address(indexes[i]) - offsets[i]);
    }
}

} // namespace

Dump::Dump(std::string path, Fd file, Owner owner, Budget &budget, MissingNames unopened)
    : NameSource(std::move(path)), owner_(std::move(owner)), budget_(budget), unopened_(unopened),
      file_(std::move(file)), charge_(budget, Budget::tables),
      is_shared_(owner_.writer.is_inherited) {}

std::optional<CodePlace> Dump::place_of(uint64_t address, uint64_t time, RemoteMemory &memory) {
    const std::lock_guard lock(mutex_);
    last_sample_at_ = std::max(last_sample_at_, time);
    if (time >= replay_at_) {
        replay(time, steps_for_a_sample);
    }
    if (failure()) {
        return CodePlace{address};
    }
    LoadedCode *code = log_.code_at(address, time);
    const bool is_certain = trusts(code) && time < log_.complete_until();
    if (!is_certain && log_.end() == End::out_of_steps) {
        return await_record(address, time, code, false);
    }
    const Bytes bytes = !code        ? Bytes::unknown
                        : is_certain ? Bytes::same
                                     : compare(*code, address, time, memory);
    const bool seems_flushed = trusts(code) && log_.end() == End::whole_record;
    if (code && (bytes == Bytes::same || (bytes == Bytes::unknown && seems_flushed))) {
        code->sampled_until = std::max(code->sampled_until, time);
        return place_in(*code, address);
    }
    if (is_certain || is_shared_) {
        return is_short_of_memory_ ? std::optional(CodePlace{address}) : std::nullopt;
    }
    return await_record(address, time, code, bytes == Bytes::different);
}

void Dump::replay(uint64_t until, int64_t steps) {
    const uint64_t now = monotonic_now();
    if (log_.is_rewritten(file_)) {
        // The new writer may be a process with the same pid in another container.
        is_shared_ = true;
        forget_records();
    }
    steps_ = steps;
    log_.replay(file_, owner_.writer, until, *this, steps_);
    charge_for(0);
    replay_at_ = log_.end() == End::out_of_steps ? 0
                 : log_.complete_until() > until ? log_.complete_until()
                                                 : now;
}

void Dump::forget_records() {
    start_ += log_.position();
    log_ = {};
    awaited_.clear();
    disproved_.clear();
    matches_ = {};
}

// One dump may use half of what is left for tables.
bool Dump::charge_for(size_t more_entries) {
    constexpr size_t entry_memory = 128;
    const size_t entries = log_.size() + awaited_.size() + disproved_.size();
    charge_.set(entries * entry_memory);
    const bool fits = more_entries == 0 ||
                      (entries + more_entries) * entry_memory <= budget_.room(Budget::tables);
    is_short_of_memory_ |= !fits;
    return fits;
}

std::optional<MissingNames> Dump::failure() const {
    if (!file_) {
        return unopened_;
    }
    return log_.end() == End::unknown_format ? std::optional(MissingNames::unknown_dump)
                                             : std::nullopt;
}

// Whether the records alone show what was there. `code` may be null.
bool Dump::trusts(const LoadedCode *code) const {
    return !is_shared_ && (!code || log_.is_intact_since(*code));
}

void Dump::on_removed(const LoadedCode &old, uint64_t time) {
    if (old.sampled_until >= time) {
        disproved_.emplace(start_ + old.load, old.start);
    }
    on_added({.start = old.start, .size = old.size, .time = time});
    matches_ = {};
}

bool Dump::on_added(const LoadedCode &code) {
    for (auto each = awaited_.lower_bound({code.start});
         each != awaited_.end() && each->first.address - code.start < code.size; each++, steps_--) {
        Awaited &awaited = each->second;
        awaited.is_open = false;
        if (code.time <= each->first.map_after) {
            awaited.code = code;
            awaited.differs = false;
        } else {
            awaited.is_ambiguous |= code.time <= awaited.until;
        }
    }
    return code.load != 0 && charge_for(1);
}

// Compares only the bytes near the address, as JITs patch their code here and there.
Dump::Bytes Dump::compare(const LoadedCode &code, uint64_t address, uint64_t time,
                          RemoteMemory &memory) {
    auto &match = matches_[address % matches_.size()];
    if (match.first == address && time < match.second) {
        return Bytes::same;
    }
    const uint64_t now = monotonic_now();
    std::array<uint8_t, 64> running{};
    std::array<uint8_t, 64> stored{};
    const size_t size = std::min<size_t>(code.size, running.size());
    const uint64_t offset = address - code.start;
    const uint64_t from = std::min(offset - std::min<uint64_t>(offset, size / 2), code.size - size);
    FileReader reader(file_);
    const auto bytes = find_code_bytes(reader, code.load);
    if (!bytes || !memory.read(code.start + from, running.data(), size)) {
        return Bytes::unknown;
    }
    if (reader.read(*bytes + from, stored.data(), size) != size || running != stored) {
        return Bytes::different;
    }
    match = {address, now};
    // Code that is still there was also there for the samples that have waited for its record.
    for (auto each = awaited_.lower_bound({address});
         each != awaited_.end() && each->first.address == address; each++) {
        each->second.is_confirmed |= !each->second.is_open && each->second.code.time == code.time;
    }
    return Bytes::same;
}

CodePlace Dump::place_in(const LoadedCode &code, uint64_t address) const {
    const InCode in_code{static_cast<uint32_t>(address - code.start), code.debug_distance};
    return {address, start_ + code.load, std::bit_cast<uint64_t>(in_code)};
}

CodePlace Dump::await_record(uint64_t address, uint64_t time, const LoadedCode *code,
                             bool differs) {
    const auto last = std::make_reverse_iterator(awaited_.upper_bound({address, 0, time}));
    if (last != awaited_.rend() && last->first.address == address && last->second.is_open) {
        last->second.until = std::max(last->second.until, time);
        last->second.differs |= differs;
        last->second.was_named = false;
        return last->first;
    }
    if (!charge_for(1)) {
        return {address};
    }
    const CodePlace place{address, 0, time};
    awaited_.try_emplace(place, Awaited{time, code ? *code : LoadedCode(), differs});
    return place;
}

// Returns the place in known code, if by now there is one that is right for all of its samples.
std::optional<CodePlace> Dump::settle(const CodePlace &place, bool has_all_records) {
    if (place.map_before > start_) {
        const uint64_t start = place.address - std::bit_cast<InCode>(place.map_after).offset;
        if (!disproved_.contains({place.map_before, start})) {
            return place;
        }
        note_no_name(true);
        return std::nullopt;
    }
    const auto found = awaited_.find(place);
    if (found == awaited_.end()) {
        note_no_name(false);
        return std::nullopt;
    }
    Awaited &awaited = found->second;
    awaited.was_named = true;
    const bool is_certain = awaited.is_confirmed || awaited.until < log_.complete_until() ||
                            (has_all_records && !awaited.differs);
    if (is_certain && !awaited.is_ambiguous && awaited.code.load != 0 && trusts(&awaited.code)) {
        return place_in(awaited.code, place.address);
    }
    note_no_name(awaited.is_ambiguous || awaited.differs ||
                 (!is_certain && log_.end() == End::held_back));
    return std::nullopt;
}

// Code that the writer has no record for needs no note.
void Dump::note_no_name(bool was_held_back) {
    if (const auto cause = failure()) {
        note_missing_names(*cause);
    } else if (start_ != 0) {
        note_missing_names(MissingNames::changed);
    } else if (log_.is_damaged()) {
        note_missing_names(MissingNames::damaged_dump);
    } else if (is_short_of_memory_ || log_.end() == End::out_of_steps) {
        note_missing_names(MissingNames::large_dump);
    } else if (was_held_back) {
        note_missing_names(MissingNames::buffered_dump);
    }
}

std::vector<Symbol> Dump::name(std::span<const CodePlace> places, size_t memory) {
    const bool has_stopped = !owner_.maps_dump();
    const std::lock_guard lock(mutex_);
    replay(last_sample_at_, steps_for_naming);

    std::vector<uint64_t> addresses(places.size());
    std::vector<CodePlace> settled(places.size());
    // By the position of the CodeLoad, and the address of the function.
    std::map<std::pair<uint64_t, uint64_t>, std::vector<size_t>> functions;
    for (size_t i = 0; i < places.size(); i++) {
        addresses[i] = places[i].address;
        if (const auto place = settle(places[i], has_stopped && log_.end() == End::whole_record)) {
            settled[i] = *place;
            const uint64_t offset = std::bit_cast<InCode>(place->map_after).offset;
            functions[{place->map_before, place->address - offset}].push_back(i);
        }
    }
    Naming naming(addresses, memory);
    FileReader reader(file_);
    uint64_t steps = steps_for_naming;
    for (const auto &[function, indexes] : functions) {
        name_in_code(reader, function.first - start_, settled, indexes, naming, steps);
    }
    // The next profile may have the same places, so they are kept while they are few.
    if (awaited_.size() > 4096 || is_short_of_memory_) {
        std::erase_if(awaited_, [](const auto &each) { return each.second.was_named; });
    }
    return log_.is_rewritten(file_) ? std::vector<Symbol>(places.size()) : naming.take();
}

void Dump::close_files() {
    const std::lock_guard lock(mutex_);
    file_ = Fd();
    forget_records();
    charge_.set(0);
}

} // namespace perfattach::jitdump
