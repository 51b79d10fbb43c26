// SPDX-License-Identifier: MIT
#include "process/kernel_symbols.hpp"

#include "base/text.hpp"
#include "binary/demangle.hpp"
#include "binary/elf_file.hpp"
#include "binary/file_reader.hpp"
#include "kernel/fs/files.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

namespace perfattach {
namespace {

constexpr size_t most_remembered = 8192;

// A line of kallsyms: "ADDRESS TYPE name [module]".
struct Listed {
    uint64_t address = 0;
    bool is_code = false;
    std::string_view name;
    std::string_view module;
};

bool marks_an_end(std::string_view name) {
    return name == "_etext" || name == "_einittext";
}

std::string_view without_brackets(std::string_view word) {
    return word.size() > 2 ? word.substr(1, word.size() - 2) : "";
}

std::optional<Listed> parse_listed(std::string_view line) {
    const auto address = parse_digits(take_word(line), 16);
    const std::string_view type = take_word(line);
    const std::string_view name = take_word(line);
    // Arm's mapping symbols and local labels lie within functions.
    if (!address || name.empty() || name.starts_with('$') || name.starts_with(".L")) {
        return std::nullopt;
    }
    return Listed{*address, type.find_first_of("tTwW") == 0 && !marks_an_end(name), name,
                  without_brackets(take_word(line))};
}

// When kallsyms hides addresses, they are all 0. So are those of some per-CPU variables, which may
// be listed first.
bool shows_addresses(const Fd &list) {
    bool shown = false;
    for_each_line(list, 0, UINT64_MAX, [&](std::string_view line, uint64_t) {
        const auto listed = parse_listed(line);
        shown = listed && listed->address != 0;
        return !shown && !(listed && listed->is_code);
    });
    return shown;
}

Error why_hidden(const Kernel &kernel) {
    const long restriction = read_integer(kernel.proc("sys/kernel/kptr_restrict")).value_or(0);
    const long paranoid = read_integer(kernel.proc("sys/kernel/perf_event_paranoid")).value_or(0);
    std::string why = "/proc/kallsyms shows no addresses; grant CAP_SYSLOG, and check that the "
                      "container does not mask that file";
    if (restriction >= 2) {
        why = fmt::format("kernel.kptr_restrict is {}, which hides kernel addresses from everyone; "
                          "set it to 1, and run as root or with CAP_SYSLOG",
                          restriction);
    } else if (restriction == 1) {
        why = "kernel.kptr_restrict is 1; grant CAP_SYSLOG, or set it to 0 and "
              "kernel.perf_event_paranoid to 1";
    } else if (paranoid > 1) {
        why = fmt::format("kernel.perf_event_paranoid is {}; grant CAP_SYSLOG, or set it to 1",
                          paranoid);
    }
    return {EACCES, PERFATTACH_REASON_PERMISSION, "kernel frames have no names: {}", why};
}

bool is_live(const Fd &list) {
    struct statfs status{};
    return fstatfs(list.get(), &status) == 0 && status.f_type == PROC_SUPER_MAGIC;
}

// The kernel calls them "bpf_prog_TAG_name" and "bpf_trampoline_NUMBER".
bool is_bpf(std::string_view name) {
    const auto has_number_after = [&](std::string_view prefix, size_t digits) {
        return name.starts_with(prefix) && name.size() >= prefix.size() + digits &&
               parse_digits(name.substr(prefix.size(), digits), 16);
    };
    return has_number_after("bpf_prog_", 16) || has_number_after("bpf_trampoline_", 4);
}

KernelSymbol make_symbol(std::string_view name, uint64_t offset, std::string_view module) {
    return {{{{demangle(std::string(name))}}, offset}, std::string(module)};
}

KernelSymbol parse_printed(std::string_view text) {
    const auto [name, place, has_symbol] = cut(take_word(text), '+');
    const auto offset = parse_number(cut(place, '/').before);
    if (!offset || marks_an_end(name)) {
        return {};
    }
    return make_symbol(name, *offset, is_bpf(name) ? "bpf" : without_brackets(take_word(text)));
}

// Where each module ends, from lines of "name SIZE uses users state ADDRESS".
std::map<std::string, uint64_t, std::less<>> read_module_ends(const Kernel &kernel) {
    std::map<std::string, uint64_t, std::less<>> ends;
    const Fd modules(open(kernel.proc("modules").c_str(), O_RDONLY | O_CLOEXEC));
    for_each_line(modules, 0, UINT64_MAX, [&](std::string_view line, uint64_t) {
        const auto words = split(line, ' ');
        if (words.size() >= 6) {
            ends.emplace(words[0],
                         parse_number(words[5]).value_or(0) + parse_number(words[1]).value_or(0));
        }
        return true;
    });
    return ends;
}

// The listed symbols between one address of a batch and the one before it.
struct Gap {
    uint64_t lowest = UINT64_MAX;
    bool lowest_is_own = false; // in the kernel itself, not in a module
    uint64_t highest = 0;
    std::string name; // of the highest, if that is code
    std::string module;

    // Among aliases the first wins, as in the kernel's own traces, unless one marks the end of
    // code.
    void add(const Listed &listed) {
        if (listed.address < lowest) {
            lowest = listed.address;
            lowest_is_own = listed.module.empty();
        }
        if (listed.address > highest || (listed.address == highest && marks_an_end(listed.name))) {
            highest = listed.address;
            name = listed.is_code ? listed.name : "";
            module = listed.module;
        }
    }
};

// The last gap is above all the addresses.
std::vector<Gap> read_gaps(const Fd &list, std::span<const uint64_t> addresses) {
    std::vector<Gap> gaps(addresses.size() + 1);
    uint64_t first_code = UINT64_MAX;
    for_each_line(list, 0, UINT64_MAX, [&](std::string_view line, uint64_t) {
        const auto listed = parse_listed(line);
        if (!listed) {
            return true;
        }
        gaps[std::ranges::lower_bound(addresses, listed->address) - addresses.begin()].add(*listed);
        if (listed->is_code) {
            first_code = std::min(first_code, listed->address);
        }
        // The kernel's own symbols come first and ascend. Modules lie above or below them all.
        return !listed->module.empty() || listed->address <= addresses.back() ||
               addresses.front() < first_code;
    });
    return gaps;
}

} // namespace

std::vector<KernelSymbol> KernelSymbols::name(std::span<const uint64_t> addresses) {
    std::vector<KernelSymbol> symbols(addresses.size());
    why_unavailable_.reset();
    if (addresses.empty()) {
        return symbols;
    }
    const std::string path = kernel_->proc("kallsyms");
    const Fd list(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!list && errno == ENOENT) {
        why_unavailable_ =
            Error(ENOENT, PERFATTACH_REASON_UNSUPPORTED,
                  "kernel frames have no names: there is no {}; mount the whole of procfs, "
                  "on a kernel built with CONFIG_KALLSYMS",
                  path);
    } else if (!list) {
        const int code = errno;
        why_unavailable_ = system_error(code, "read " + path).within("kernel frames have no names");
    } else if (!shows_addresses(list)) {
        // BPF could still name them, but that would bypass the administrator's setting.
        why_unavailable_ = why_hidden(*kernel_);
    } else if (!(is_live(list) && ask_kernel(addresses, symbols)) && !recall(addresses, symbols)) {
        read_list(list, addresses, symbols);
    }
    return symbols;
}

bool KernelSymbols::ask_kernel(std::span<const uint64_t> addresses,
                               std::span<KernelSymbol> symbols) {
    if (!printer_) {
        printer_.emplace();
    }
    for (size_t i = 0; i < addresses.size(); i++) {
        if (recall(addresses.subspan(i, 1), symbols.subspan(i, 1))) {
            continue;
        }
        const auto text = *printer_ ? printer_->print(addresses[i]) : std::nullopt;
        if (!text) {
            return false;
        }
        symbols[i] = parse_printed(*text);
        // The kernel's own functions print as "name+0xOFFSET/0xSIZE", and never move.
        const auto size = parse_number(cut(*text, '/').after);
        if (size && symbols[i].module.empty() && !symbols[i].symbol.lines.empty() &&
            remembered_.size() < most_remembered) {
            const uint64_t start = addresses[i] - symbols[i].symbol.offset;
            remembered_.try_emplace(start + *size,
                                    Function{start, std::string(cut(*text, '+').before)});
        }
    }
    return true;
}

bool KernelSymbols::recall(std::span<const uint64_t> addresses,
                           std::span<KernelSymbol> symbols) const {
    for (size_t i = 0; i < addresses.size(); i++) {
        const auto known = remembered_.upper_bound(addresses[i]);
        if (known == remembered_.end() || addresses[i] < known->second.start) {
            return false;
        }
        symbols[i] = make_symbol(known->second.name, addresses[i] - known->second.start, "");
    }
    return true;
}

// kallsyms has no sizes. A kernel function ends at the next symbol, and a module's function at the
// end of the module at the latest. The end of a BPF program is unknown, so it gets no name.
void KernelSymbols::read_list(const Fd &list, std::span<const uint64_t> addresses,
                              std::span<KernelSymbol> symbols) {
    const std::vector<Gap> gaps = read_gaps(list, addresses);
    const auto module_ends = read_module_ends(*kernel_);
    if (remembered_.size() >= most_remembered) {
        remembered_.clear();
    }
    const Gap *below = gaps.data();
    const Gap *above = below;
    for (size_t i = 0; i < addresses.size(); i++) {
        below = gaps[i].highest != 0 ? &gaps[i] : below;
        while (above != &gaps.back() && (above <= &gaps[i] || above->highest == 0)) {
            above++;
        }
        const auto module = module_ends.find(below->module);
        const bool is_own = below->module.empty() && above->lowest_is_own;
        if (below->name.empty() ||
            (!is_own && (module == module_ends.end() || addresses[i] >= module->second))) {
            continue;
        }
        symbols[i] = make_symbol(below->name, addresses[i] - below->highest, below->module);
        if (is_own && remembered_.size() < most_remembered) {
            remembered_.try_emplace(above->lowest, Function{below->highest, below->name});
        }
    }
}

std::string KernelSymbols::build_id() const {
    const Fd notes(open(kernel_->sys("kernel/notes").c_str(), O_RDONLY | O_CLOEXEC));
    FileReader reader(notes);
    return find_build_id(reader, 0, UINT64_MAX);
}

} // namespace perfattach
