// SPDX-License-Identifier: MIT
#include "process/module.hpp"

#include "binary/file_hash.hpp"
#include "unwind/function_starts.hpp"

namespace perfattach {

Module::Module(std::shared_ptr<Binary> binary, uint64_t start, Options options, Budget &budget)
    : NameSource(binary->path()), binary_(std::move(binary)), start_(start),
      build_id_(binary_->build_id()),
      file_hash_(build_id_.empty() ? hash_of_head_and_tail(binary_->fd()) : ""),
      has_only_managed_code_(binary_->has_only_managed_code()), options_(options),
      rule_charge_(budget, Budget::rules), own_charge_(budget, Budget::rules), budget_(budget),
      table_charge_(budget, Budget::tables) {
    if (options.rule_memory > 0) {
        rules_.emplace(binary_->fd(), options.rule_memory);
    }
    constexpr size_t usual = 1024;
    // A binary from an archive is copied into memory.
    own_charge_.set(usual + (start != 0 ? binary_->stamp().size : 0));
}

void Module::unlock() {
    rule_charge_.set(rules_->memory());
    is_locked_.store(false, std::memory_order_release);
}

std::vector<Symbol> Module::name(std::span<const CodePlace> places, size_t memory) {
    std::vector<Symbol> symbols(places.size());
    if (!options_.names) {
        return symbols;
    }
    forget_if_debug_file_changed();
    std::vector<uint64_t> unknown;
    for (size_t i = 0; i < places.size(); i++) {
        if (const auto known = remembered_.find(places[i].address); known != remembered_.end()) {
            symbols[i] = known->second;
        } else {
            unknown.push_back(places[i].address);
        }
    }
    table_charge_.set(0);
    const size_t most = expects_more() || options_.is_for_symbolizer ? options_.table_memory : 0;
    const size_t room =
        std::min(budget_.room(Budget::tables), most - std::min(most, budget_.used(Budget::tables)));
    // The addresses that are sampled drift, so the names start over once they fill their part.
    const size_t name_room = options_.is_for_symbolizer ? 0 : room / 4;
    if (remembered_memory_ >= name_room) {
        forget_names();
    }
    std::vector<Symbol> found = look_up(unknown, memory, room - name_room);
    for (size_t i = 0, next = 0; next < unknown.size(); i++) {
        if (places[i].address == unknown[next]) {
            symbols[i] = std::move(found[next++]);
            remember(places[i].address, symbols[i], name_room);
        }
    }
    table_charge_.set(remembered_memory_ + (tables_ ? tables_->memory() : 0));
    if (binary_->was_overwritten()) {
        note_missing_names(MissingNames::changed);
        forget_names();
        tables_.reset();
        return std::vector<Symbol>(places.size());
    }
    return symbols;
}

std::vector<Symbol> Module::look_up(std::span<const uint64_t> addresses, size_t memory,
                                    size_t room) {
    std::unique_ptr<NameTables> tables = std::move(tables_);
    std::vector<Symbol> symbols;
    if (!addresses.empty()) {
        tables = tables ? std::move(tables)
                        : std::make_unique<NameTables>(*binary_, options_.source_lines, memory);
        // Its caches of names grow too, so the indexes get only a part.
        symbols = tables->name(addresses, room / 4 * 3);
    }
    if (tables && tables->memory() <= room) {
        tables_ = std::move(tables);
    }
    tables.reset();
    find_function_starts(binary_->fd(), addresses, symbols, memory / 8 * 7);
    return symbols;
}

void Module::remember(uint64_t address, const Symbol &symbol, size_t room) {
    if (remembered_memory_ < room) {
        remembered_.emplace(address, symbol);
        remembered_memory_ += 96;
        for (const SourceLine &line : symbol.lines) {
            remembered_memory_ += 96 + line.function.size() + line.source_file.size();
        }
    }
}

void Module::forget_if_debug_file_changed() {
    const FileStamp now = FileStamp::of(binary_->debug_file());
    if (const FileStamp before = std::exchange(debug_stamp_, now);
        now.inode != before.inode || !now.has_contents_of(before)) {
        forget_names();
        tables_.reset();
    }
}

void Module::forget_names() {
    remembered_ = decltype(remembered_)();
    remembered_memory_ = 0;
}

void Module::close_files() {
    rules_.reset();
    tables_.reset();
    forget_names();
    table_charge_.set(0);
    binary_.reset();
    rule_charge_.set(0);
    own_charge_.set(0);
}

} // namespace perfattach
