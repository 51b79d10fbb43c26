// SPDX-License-Identifier: MIT
#include "process/module.hpp"

#include "unwind/function_starts.hpp"

namespace perfattach {

Module::Module(std::shared_ptr<Binary> binary, uint64_t start, Options options, Budget &budget)
    : NameSource(binary->path()), binary_(std::move(binary)), start_(start),
      build_id_(binary_->build_id()), has_only_managed_code_(binary_->has_only_managed_code()),
      options_(options), rule_charge_(budget, Budget::rules), own_charge_(budget, Budget::rules),
      budget_(budget), table_charge_(budget, Budget::tables) {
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
    std::vector<uint64_t> addresses;
    addresses.reserve(places.size());
    for (const CodePlace &place : places) {
        addresses.push_back(place.address);
    }
    if (!options_.names) {
        return std::vector<Symbol>(places.size());
    }
    std::unique_ptr<NameTables> tables =
        tables_ ? std::move(tables_)
                : std::make_unique<NameTables>(*binary_, options_.source_lines, memory);
    table_charge_.set(0);
    const size_t room = options_.keeps_tables ? budget_.room(Budget::tables) : 0;
    // Its caches of names grow too, so the indexes get only a part.
    std::vector<Symbol> symbols = tables->name(addresses, room / 4 * 3);
    if (tables->memory() <= room) {
        table_charge_.set(tables->memory());
        tables_ = std::move(tables);
    }
    tables.reset();
    find_function_starts(binary_->fd(), addresses, symbols, memory / 8 * 7);
    if (binary_->was_overwritten()) {
        note_missing_names(MissingNames::changed);
        return std::vector<Symbol>(places.size());
    }
    return symbols;
}

void Module::close_files() {
    rules_.reset();
    tables_.reset();
    table_charge_.set(0);
    binary_.reset();
    rule_charge_.set(0);
    own_charge_.set(0);
}

} // namespace perfattach
