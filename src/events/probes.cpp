// SPDX-License-Identifier: MIT
#include "events/probes.hpp"

#include "base/text.hpp"
#include "binary/elf_file.hpp"
#include "events/terms.hpp"

#include <linux/hw_breakpoint.h>

#include <bit>
#include <filesystem>

namespace perfattach {
namespace {

struct Location {
    std::string_view function; // empty if the offset stands alone
    uint64_t offset = 0;
};

Location parse_location(std::string_view text) {
    if (const auto number = parse_number(text)) {
        return {{}, *number};
    }
    const Halves halves = cut(text, '+');
    const auto offset = halves.found ? parse_number(halves.after) : 0;
    if (halves.before.empty() || !offset) {
        throw syntax_error("write the place as FUNCTION, FUNCTION+OFFSET or a 0x number");
    }
    return {halves.before, *offset};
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

uint64_t offset_in_file(const std::string &path, const Location &location) {
    const ElfFile file(path);
    if (location.function.empty()) {
        return location.offset;
    }
    const auto address = file.function_address(location.function);
    const auto offset = address ? file.file_offset(*address + location.offset) : std::nullopt;
    if (!offset) {
        throw Error(ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT,
                    "{} defines no function {}; give its mangled name, or its file offset",
                    quote(path), quote(location.function));
    }
    return *offset;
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

Event kprobe_event(const Kernel &kernel, std::string_view text, bool on_return) {
    const Location location = parse_location(text);
    Event event = probe_event(kernel, Source::kprobe, on_return);
    event.subject = location.function;
    event.encodings.front().attr.probe_offset = location.offset;
    return event;
}

Event uprobe_event(const Kernel &kernel, std::string_view text, bool on_return) {
    const size_t colon = text.rfind(':');
    if (colon == std::string_view::npos || colon == 0) {
        throw syntax_error("write a uprobe as uprobe:PATH:FUNCTION");
    }
    const Location location = parse_location(text.substr(colon + 1));
    Event event = probe_event(kernel, Source::uprobe, on_return);
    // The host may change its folder before a CPU arrives and the probe is opened again.
    event.subject = std::filesystem::absolute(text.substr(0, colon));
    try {
        event.encodings.front().attr.probe_offset = offset_in_file(event.subject, location);
    } catch (const Error &error) {
        if (error.code() != ENOENT) {
            throw;
        }
        throw Error(ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT, "{}", error.what());
    }
    return event;
}

} // namespace perfattach
