// SPDX-License-Identifier: MIT
#include "binary/definitions.hpp"

#include "base/text.hpp"
#include "binary/demangle.hpp"
#include "binary/memory_file.hpp"
#include "binary/symbol_table.hpp"

#include <fnmatch.h>

namespace perfattach {
namespace {

// The function of which a symbol is a whole copy, as "step" for "step.constprop.0.isra.0"; or
// nullopt for a ".part" or ".cold" symbol, which is only a fragment that the function jumps to.
std::optional<std::string> function_of(const std::string &symbol) {
    constexpr auto copies = std::to_array<std::string_view>(
        {"constprop", "isra", "lto_priv", "llvm", "__uniq", "specialized"});
    size_t end = symbol.size();
    for (size_t dot = symbol.rfind('.'); dot != std::string::npos && dot > 0;
         dot = symbol.rfind('.', dot - 1)) {
        const std::string_view word = cut(std::string_view(symbol).substr(dot + 1), '.').before;
        if (word == "part" || word == "cold") {
            return std::nullopt;
        }
        if (std::ranges::count(copies, word) != 0) {
            end = dot;
        } else if (word.find_first_not_of("0123456789") != std::string_view::npos) {
            break;
        }
    }
    return symbol.substr(0, end);
}

class Search {
public:
    Search(const std::string &name, size_t most)
        : name_(name), is_pattern_(has_wildcards(name)), most_(most) {}

    void add_runtime(RuntimeNames &runtime) {
        std::vector<std::pair<std::string, uint64_t>> wrappers;
        runtime.for_each_function([&](const std::string &name, uint64_t address, bool is_wrapper) {
            Definitions *found = slot(name, name);
            if (found && !is_wrapper) {
                found->addresses.insert(address);
            } else if (found && wrappers.size() < most_) {
                wrappers.emplace_back(name, address);
            }
        });
        for (const auto &[name, address] : wrappers) {
            if (Definitions *found = slot(name, name); found && found->addresses.empty()) {
                found->addresses.insert(address);
            }
        }
        for (const DefinitionsByName *all : {&exact_, &matching_}) {
            for (const auto &[name, definitions] : *all) {
                of_runtime_.insert(&definitions);
            }
        }
    }

    void add_symbols(const ElfFile &file, uint32_t type) {
        for_each_function(file, type, [&](const Elf64_Sym &symbol, const SymbolTable &table) {
            const int kind = ELF64_ST_TYPE(symbol.st_info);
            const std::string text = kind == STT_NOTYPE ? "" : table.name(symbol.st_name);
            const std::optional<std::string> function = text == name_ ? text : function_of(text);
            Definitions *found = function ? slot(*function, demangle(*function)) : nullptr;
            if (!found || of_runtime_.contains(found)) {
                return;
            }
            if (kind == STT_GNU_IFUNC) {
                found->resolvers[symbol.st_value] = symbol.st_size;
            } else {
                found->addresses.insert(symbol.st_value);
            }
        });
    }

    DefinitionsByName take() {
        if (exact_.empty() && has_overflowed_) {
            throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                        "{} matches more than the limit of {} functions; narrow it", quote(name_),
                        most_);
        }
        return std::move(exact_.empty() ? matching_ : exact_);
    }

private:
    // Returns null if the function is not wanted.
    Definitions *slot(const std::string &symbol, const std::string &shown) {
        constexpr size_t most_bytes = size_t{256} << 20;
        if (symbol == name_ || shown == name_) {
            return &exact_[name_];
        }
        if (!is_pattern_ || shown.empty() || fnmatch(name_.c_str(), shown.c_str(), 0) != 0) {
            return nullptr;
        }
        if (!matching_.contains(shown)) {
            bytes_ += shown.size();
            has_overflowed_ |= matching_.size() >= most_ || bytes_ > most_bytes;
        }
        return has_overflowed_ ? nullptr : &matching_[shown];
    }

    const std::string &name_;
    bool is_pattern_;
    size_t most_;
    size_t bytes_ = 0;
    bool has_overflowed_ = false;
    DefinitionsByName exact_;
    DefinitionsByName matching_;
    std::set<const Definitions *> of_runtime_; // symbols would add their wrappers again
};

} // namespace

DefinitionsByName find_definitions(const Binary &binary, const std::string &name, size_t most) {
    constexpr size_t memory = size_t{64} << 20;
    Search search(name, most);
    const ElfFile elf(binary.fd());
    if (const auto runtime =
            binary.runtime() ? binary.runtime()->open_names(elf, memory / 64) : nullptr) {
        search.add_runtime(*runtime);
    }
    search.add_symbols(elf, SHT_DYNSYM);
    search.add_symbols(elf, SHT_SYMTAB);
    search.add_symbols(ElfFile(binary.debug_file()), SHT_SYMTAB);
    search.add_symbols(ElfFile(inflate_mini_debug_info(elf, memory)), SHT_SYMTAB);
    return search.take();
}

} // namespace perfattach
