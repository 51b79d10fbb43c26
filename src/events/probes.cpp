// SPDX-License-Identifier: MIT
#include "events/probes.hpp"

#include "base/event_syntax.hpp"
#include "base/text.hpp"
#include "events/parser.hpp"
#include "events/terms.hpp"
#include "kernel/fs/files.hpp"

#include <fnmatch.h>
#include <linux/hw_breakpoint.h>

#include <bit>
#include <fcntl.h>
#include <linux/mount.h>
#include <map>
#include <sys/syscall.h>
#include <unistd.h>

namespace perfattach {
namespace {

// The addresses of the kernel and module functions that a name or pattern stands for. Hidden
// addresses are 0.
std::map<std::string, std::vector<ProbeSite>> kernel_definitions(std::string_view kallsyms,
                                                                 const std::string &function) {
    std::map<std::string, std::vector<ProbeSite>> found;
    const bool is_pattern = has_wildcards(function);
    const std::string start = " " + function.substr(0, function.find_first_of("*?["));
    for (size_t at = 0; (at = kallsyms.find(start, at)) != std::string_view::npos;) {
        std::string_view line = cut(kallsyms.substr(kallsyms.rfind('\n', at) + 1), '\n').before;
        at = kallsyms.find('\n', at);
        const auto address = parse_digits(take_word(line), 16);
        const bool is_code = take_word(line).find_first_of("tTwW") == 0;
        const std::string name(take_word(line));
        // Padding and the cold parts of functions have symbols too.
        const bool matches = is_pattern && fnmatch(function.c_str(), name.c_str(), 0) == 0 &&
                             !name.starts_with("__pfx_") && name.find(".cold") == std::string::npos;
        if (address && is_code && (matches || name == function)) {
            found[name].push_back({*address});
        }
    }
    return found;
}

// Given an ambiguous name, the kernel would use the first match, or from Linux 6.6 refuse.
void place_in_kernel(Event &event, const Location &location, std::vector<ProbeSite> definitions) {
    if (definitions.size() < 2) {
        event.subject = location.function;
        set_sites(event, location, {{location.offset.value_or(0)}});
        return;
    }
    if (definitions.front().offset == 0) {
        throw Error(EACCES, PERFATTACH_REASON_PERMISSION,
                    "the kernel has {} functions called {}, and hides their addresses; grant "
                    "CAP_SYSLOG, and set kernel.kptr_restrict below 2",
                    definitions.size(), quote(location.function));
    }
    set_sites(event, location, std::move(definitions));
}

// All sites must give an argument the same type, so it is read at its widest, and the site's number
// says how much of that is meant.
std::string fetch_arguments(const Event &probe, size_t site) {
    std::vector<ProbeArgument> widest;
    for (const ProbeSite &each : probe.sites) {
        widest.resize(std::max(widest.size(), each.arguments.size()),
                      {.size = 1, .is_signed = true});
        for (size_t i = 0; i < each.arguments.size(); i++) {
            widest[i].size = std::max(widest[i].size, each.arguments[i].size);
            widest[i].is_signed &= each.arguments[i].is_signed;
        }
    }
    const std::vector<ProbeArgument> &own = probe.sites[site].arguments;
    std::string text = widest.empty() ? "" : fmt::format(" site=\\{}:u16", site);
    for (size_t i = 0; i < widest.size(); i++) {
        text += fmt::format(" arg{}={}:{}{}", i,
                            i < own.size() && !own[i].fetch.empty() ? own[i].fetch : "\\0",
                            widest[i].is_signed ? 's' : 'u', 8 * widest[i].size);
    }
    return text;
}

bool has_word(std::string text, std::string_view word) {
    std::ranges::replace_if(
        text,
        [](char letter) {
            return std::string_view("()&|<>=!~\t").find(letter) != std::string_view::npos;
        },
        ' ');
    return std::ranges::count(split(text, ' '), word) != 0;
}

// The kernel filters on what was fetched, which for these arguments is not what they mean.
void refuse_misleading_filter(const Event &probe) {
    size_t most = 0;
    for (const ProbeSite &site : probe.sites) {
        most = std::max(most, site.arguments.size());
    }
    for (size_t i = 0; i < most; i++) {
        const std::string name = fmt::format("arg{}", i);
        const auto is_plain = [&](const ProbeSite &site) {
            const std::vector<ProbeArgument> &first = probe.sites.front().arguments;
            if (i >= site.arguments.size() || i >= first.size()) {
                return false;
            }
            const ProbeArgument &own = site.arguments[i];
            return !own.fetch.empty() && !own.is_real && own.size == first[i].size &&
                   own.is_signed == first[i].is_signed;
        };
        if (has_word(probe.filter, name) && !std::ranges::all_of(probe.sites, is_plain)) {
            throw Error(EINVAL, PERFATTACH_REASON_NOT_HONOURED,
                        "the filter uses {}, which is not an integer of one type that the kernel "
                        "can fetch at every site; filter the records instead",
                        name);
        }
    }
}

uint32_t parse_access(std::string_view letters) {
    if (letters.empty() || letters == "rw" || letters == "wr") {
        return HW_BREAKPOINT_RW;
    }
    if (letters == "r") {
        return HW_BREAKPOINT_R;
    }
    if (letters == "w") {
        return HW_BREAKPOINT_W;
    }
    if (letters == "x") {
        return HW_BREAKPOINT_X;
    }
    throw syntax_error("the access is r, w, rw or x, not {}", quote(letters));
}

// x86 wants the size of a pointer for an instruction, and Arm the size of an instruction.
#if defined(__x86_64__)
constexpr uint64_t instruction_length = sizeof(long);
#else
constexpr uint64_t instruction_length = HW_BREAKPOINT_LEN_4;
#endif

} // namespace

Event breakpoint_event(std::string_view text) {
    const Halves fields = cut(text, ':');
    const Halves place = cut(fields.before, '/');
    const uint32_t access = parse_access(fields.after);
    const uint64_t usual = access == HW_BREAKPOINT_X ? instruction_length : 4;
    const auto address = parse_number(place.before);
    const auto length = place.found ? parse_number(place.after) : usual;
    if (!address || !length || !std::has_single_bit(*length) || *length > HW_BREAKPOINT_LEN_8) {
        throw syntax_error("write a breakpoint as mem:ADDRESS[/LENGTH][:ACCESS], with a length of "
                           "1, 2, 4 or 8");
    }
    perf_event_attr attr{.type = PERF_TYPE_BREAKPOINT};
    attr.bp_type = access;
    attr.bp_addr = *address;
    attr.bp_len = *length;
    return {.encodings = {{attr}}};
}

// The plus sign of a C++ operator is part of its name.
Location parse_location(std::string_view text) {
    if (const auto number = parse_number(text)) {
        return {{}, number};
    }
    const size_t plus = text.rfind('+');
    const auto offset =
        plus == std::string_view::npos ? std::nullopt : parse_number(text.substr(plus + 1));
    const std::string_view name = offset ? text.substr(0, plus) : text;
    std::string function = unquoted(name);
    if (function.empty() || (function == name && name.find('+') != std::string_view::npos &&
                             name.find("operator") == std::string_view::npos &&
                             name.find('<') == std::string_view::npos)) {
        throw syntax_error("write the place as FUNCTION, FUNCTION+OFFSET or a 0x number");
    }
    return {std::move(function), offset};
}

Event probe_event(const Kernel &kernel, Source source, bool on_return) {
    const bool in_kernel = source == Source::kprobe;
    const auto pmu = Pmu::find(kernel, in_kernel ? "kprobe" : "uprobe");
    if (!pmu) {
        throw Error(ENOENT, PERFATTACH_REASON_UNSUPPORTED,
                    "this kernel has no {}; use one built with {}",
                    in_kernel ? "kprobes" : "uprobes",
                    in_kernel ? "CONFIG_KPROBE_EVENTS" : "CONFIG_UPROBE_EVENTS");
    }
    Event event{.source = source};
    perf_event_attr attr{.type = pmu->type()};
    if (on_return) {
        apply_terms("retprobe", &*pmu, attr, event);
    }
    event.encodings = {{attr}};
    return event;
}

// `retprobe` is bit 0 of the config on both probe PMUs.
bool is_on_return(const Event &probe) {
    return (probe.encodings.front().attr.config & 1) != 0;
}

// An offset into one definition could be within an instruction of another.
void set_sites(Event &probe, const Location &location, std::vector<ProbeSite> sites) {
    constexpr size_t most_sites = 256;
    if (sites.size() > (location.offset.value_or(0) == 0 ? most_sites : 1)) {
        throw Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                    "{} has {} definitions; give the place as a number, such as {:#x} or {:#x}",
                    quote(location.function), sites.size(), sites[0].offset, sites[1].offset);
    }
    probe.sites = std::move(sites);
    probe.sites.front().apply_to(probe.encodings.front().attr);
}

std::vector<Event> kprobe_events(const Kernel &kernel, std::string_view text, bool on_return,
                                 std::string &kallsyms) {
    const Location location = parse_location(text);
    Event event = probe_event(kernel, Source::kprobe, on_return);
    event.name = text;
    if (kallsyms.empty() && !location.function.empty()) {
        kallsyms = if_readable([&] { return read_text(kernel.proc("kallsyms")); }).value_or("");
    }
    auto found = kernel_definitions(location.function.empty() ? "" : std::string_view(kallsyms),
                                    location.function);
    if (!has_wildcards(location.function)) {
        place_in_kernel(event, location, std::move(found[location.function]));
        return {std::move(event)};
    }
    if (location.offset) {
        throw syntax_error("a pattern takes no offset");
    }
    if (found.empty()) {
        throw Error(ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT,
                    "no function of the kernel matches; see /proc/kallsyms");
    }
    check_event_count(found.size());
    std::vector<Event> events;
    for (auto &[name, definitions] : found) {
        Event &match = events.emplace_back(event);
        match.name = name;
        match.optional = true;
        place_in_kernel(match, {name}, std::move(definitions));
    }
    return events;
}

void define_in_tracefs(const Kernel &kernel, Event &probe) {
    refuse_misleading_filter(probe);
    // Tracefs would parse these characters as its own syntax.
    if (probe.subject.find_first_of(" \t\r\n#") != std::string::npos) {
        throw syntax_error("tracefs cannot name {}", quote(probe.subject));
    }
    // A definition keeps its mount busy, even after we are killed, so it gets a mount of its own.
    const Fd own_mount(
        probe.file ? static_cast<int>(syscall(__NR_open_tree, AT_FDCWD, probe.subject.c_str(),
                                              OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC))
                   : -1);
    const std::string path = own_mount ? link_to(own_mount) : probe.subject;
    std::vector<std::string> places;
    for (const ProbeSite &site : probe.sites) {
        const std::string semaphore = site.semaphore ? fmt::format("({:#x})", site.semaphore) : "";
        places.push_back(probe.file     ? fmt::format("{}:{:#x}{}{}", path, site.offset, semaphore,
                                                      fetch_arguments(probe, places.size()))
                         : path.empty() ? fmt::format("{:#x}", site.offset)
                                        : fmt::format("{}+{}", path, site.offset));
    }
    probe.definition = std::make_shared<DefinedProbe>(
        kernel, probe.file ? "uprobe_events" : "kprobe_events", is_on_return(probe), places);
}

} // namespace perfattach
