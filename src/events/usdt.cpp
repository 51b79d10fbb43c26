// SPDX-License-Identifier: MIT
#include "events/usdt.hpp"

#include "base/event_syntax.hpp"
#include "base/text.hpp"
#include "binary/binary.hpp"
#include "binary/elf_tables.hpp"
#include "binary/usdt_notes.hpp"
#include "events/parser.hpp"
#include "events/probes.hpp"
#include "events/uprobes.hpp"

#include <perfattach/set.h>

#include <fnmatch.h>

#include <bit>

namespace perfattach {
namespace {

std::optional<int64_t> parse_signed(std::string_view text) {
    const bool is_negative = text.starts_with('-');
    const auto number = parse_number(text.substr(is_negative || text.starts_with('+') ? 1 : 0));
    return number ? std::optional(static_cast<int64_t>(is_negative ? -*number : *number))
                  : std::nullopt;
}

// Tracefs calls %eax, %al and %rax "%ax", and %r8d "%r8".
std::string x86_register(std::string_view name) {
    if (!name.starts_with('%')) {
        return "";
    }
    name.remove_prefix(1);
    const std::string_view digits = name.substr(0, name.find_first_of("dwb"));
    if (const auto number =
            name.starts_with('r') ? parse_digits(digits.substr(1), 10) : std::nullopt) {
        return *number >= 8 && *number <= 15 ? fmt::format("%r{}", *number) : "";
    }
    for (const std::string word : {"ax", "bx", "cx", "dx", "si", "di", "bp", "sp"}) {
        const std::string low = word.ends_with('x') ? word.substr(0, 1) + "l" : word + "l";
        if (name == word || name == "e" + word || name == "r" + word || name == low) {
            return "%" + word;
        }
    }
    return "";
}

// "$5", "%eax", "-8(%rbp)", "counter(%rip)" or "4+counter(%rip)".
std::string x86_fetch(std::string_view operand, const SymbolOffset &offset_of) {
    if (operand.starts_with('$')) {
        const auto value = parse_signed(operand.substr(1));
        return value ? fmt::format("\\{}", *value) : "";
    }
    const auto [distance, rest, is_in_memory] = cut(operand, '(');
    const std::string_view base = cut(rest, ')').before;
    if (!is_in_memory) {
        return x86_register(operand);
    }
    if (base != "%rip") {
        const auto offset = distance.empty() ? 0 : parse_signed(distance);
        const std::string name = x86_register(base);
        return offset && !name.empty() && base.find(',') == std::string_view::npos
                   ? fmt::format("{:+}({})", *offset, name)
                   : "";
    }
    uint64_t place = 0;
    for (const std::string_view part : split(distance, '+')) {
        const auto number = parse_signed(part);
        const auto value = number ? std::optional<uint64_t>(*number) : offset_of(part);
        if (!value) {
            return "";
        }
        place += *value;
    }
    // Not tracefs's "@+OFFSET", to which some kernels add the offset twice.
    return parse_signed(distance) ? "" : fmt::format("{:+}(%ip)", static_cast<int64_t>(place));
}

std::string arm64_register(std::string_view name) {
    const auto number =
        name.find_first_of("xw") == 0 ? parse_digits(name.substr(1), 10) : std::nullopt;
    return number && *number <= 30 ? fmt::format("%x{}", *number) : name == "sp" ? "%sp" : "";
}

// "5", "x0", "[sp]" or "[sp, 16]".
std::string arm64_fetch(std::string_view operand) {
    const auto number = [](std::string_view text) {
        return parse_signed(text.substr(text.starts_with('#') ? 1 : 0));
    };
    if (const auto value = operand == "xzr" || operand == "wzr" ? 0 : number(operand)) {
        return fmt::format("\\{}", *value);
    }
    if (!operand.starts_with('[')) {
        return arm64_register(operand);
    }
    const Halves parts = cut(cut(operand.substr(1), ']').before, ',');
    const auto offset = parts.found ? number(trim(parts.after)) : 0;
    const std::string name = arm64_register(trim(parts.before));
    return offset && !name.empty() ? fmt::format("{:+}({})", *offset, name) : "";
}

// The variables of a file by name, or nullopt for a name that several have. They are read at the
// first lookup.
class Variables {
public:
    explicit Variables(const Binary &binary) : binary_(binary) {}

    std::optional<uint64_t> address_of(std::string_view name) {
        if (!std::exchange(is_read_, true)) {
            add(ElfFile(binary_.fd()));
            add(ElfFile(binary_.debug_file()));
        }
        const auto found = addresses_.find(name);
        return found == addresses_.end() ? std::nullopt : found->second;
    }

private:
    void add(const ElfFile &file) {
        constexpr size_t most_bytes = size_t{64} << 20;
        for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
            const Section *section = file.section_of_type(type);
            for (uint64_t i = 0; section && i < SymbolTable(file, *section).size(); i++) {
                const SymbolTable table(file, *section);
                const Elf64_Sym symbol = table[i];
                if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF) {
                    continue;
                }
                auto &[name, known] =
                    *addresses_.try_emplace(table.name(symbol.st_name), symbol.st_value).first;
                known = known == symbol.st_value ? known : std::nullopt;
                if (bytes_ += name.size() + 96; bytes_ > most_bytes) {
                    addresses_.clear();
                    return;
                }
            }
        }
    }

    const Binary &binary_;
    bool is_read_ = false;
    size_t bytes_ = 0;
    std::map<std::string, std::optional<uint64_t>, std::less<>> addresses_;
};

std::optional<ProbeSite> site_of(const UsdtNote &note, const ElfFile &file, Variables &variables) {
    const auto offset = file.file_offset(note.address);
    const auto semaphore = note.semaphore == 0 ? 0 : file.file_offset(note.semaphore);
    // A linker leaves the notes of the code that it discards.
    if (!offset || !file.address_of(*offset) || note.address == 0) {
        return std::nullopt;
    }
    if (!semaphore || *semaphore > UINT32_MAX) {
        throw Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                    "its semaphore is not in the file's data, so the kernel cannot set it");
    }
    const auto offset_of = [&](std::string_view symbol) {
        const auto address = variables.address_of(symbol);
        return address ? std::optional(*address - note.address) : std::nullopt;
    };
    return ProbeSite{*offset, *semaphore,
                     parse_usdt_arguments(note.arguments, file.machine(), offset_of)};
}

// dtrace writes a dash in a name as two underscores.
bool matches(const std::string &pattern, const std::string &name) {
    std::string spelt;
    for (const char letter : pattern) {
        spelt += letter == '-' ? std::string("__") : std::string(1, letter);
    }
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 || spelt == name;
}

} // namespace

std::vector<ProbeArgument> parse_usdt_arguments(std::string_view text, uint16_t machine,
                                                const SymbolOffset &offset_of) {
    constexpr size_t most_arguments = 12;
    std::vector<ProbeArgument> arguments;
    while (!(text = trim(text)).empty() && arguments.size() < most_arguments) {
        const size_t bracket = text.find('[');
        const size_t end = text.find(' ', bracket < text.find(' ') ? text.find(']') : 0);
        auto [size, operand, has_size] = cut(text.substr(0, end), '@');
        text.remove_prefix(std::min(end, text.size()));
        ProbeArgument &argument = arguments.emplace_back();
        argument.is_signed = size.starts_with('-');
        argument.is_real = size.ends_with('f');
        const auto bytes =
            parse_digits(cut(size.substr(argument.is_signed ? 1 : 0), 'f').before, 10).value_or(0);
        if (has_size && std::has_single_bit(bytes) && bytes <= 8 &&
            (!argument.is_real || bytes >= 4)) {
            argument.size = bytes;
            argument.fetch = machine == EM_X86_64    ? x86_fetch(operand, offset_of)
                             : machine == EM_AARCH64 ? arm64_fetch(operand)
                                                     : "";
        }
    }
    return arguments;
}

std::vector<Event> usdt_events(const Kernel &kernel, FileFinder &files, std::string_view text) {
    const WrittenUsdt written = split_usdt(text);
    if (written.file.empty()) {
        throw syntax_error("write a USDT probe as usdt:FILE:PROVIDER:NAME");
    }
    const std::string provider = unquoted(written.provider);
    const std::string name = unquoted(written.name);
    const Event blank = uprobe_on(kernel, files.find(unquoted(written.file)), false);
    std::map<std::string, std::vector<ProbeSite>> found;
    std::vector<std::string> offered;
    files.read(*blank.file, [&](const Binary &binary) {
        const ElfFile file(binary.fd());
        Variables variables(binary);
        for (const UsdtNote &note : read_usdt_notes(file)) {
            offered.push_back(as_field(printable(note.provider)) + ":" +
                              as_field(printable(note.name)));
            const bool is_wanted = matches(provider, note.provider) && matches(name, note.name);
            if (auto site = is_wanted ? site_of(note, file, variables) : std::nullopt) {
                std::vector<ProbeSite> &sites = found[offered.back()];
                // Identical functions that a linker has folded share a site.
                if (sites.size() > PERF_SET_MAX_EVENTS ||
                    std::ranges::count(sites, site->offset, &ProbeSite::offset) == 0) {
                    sites.push_back(std::move(*site));
                }
            }
        }
    });
    if (found.empty()) {
        throw Error(ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT, "{} has no {}USDT probe{}",
                    quote(blank.file->path()), offered.empty() ? "" : "such ",
                    suggest(text.substr(written.file.size() + 1), offered));
    }
    check_event_count(found.size());
    std::vector<Event> events;
    for (auto &[probe, sites] : found) {
        Event &event = events.emplace_back(blank);
        event.name = has_wildcards(provider + name) ? fmt::format("{}:{}", written.file, probe)
                                                    : std::string(text);
        set_sites(event, {probe}, std::move(sites));
    }
    return events;
}

} // namespace perfattach
