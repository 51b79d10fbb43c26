// SPDX-License-Identifier: MIT
#include "events/probes.hpp"

#include "base/text.hpp"
#include "binary/definitions.hpp"
#include "binary/elf_file.hpp"
#include "binary/runtime_format.hpp"
#include "events/terms.hpp"
#include "kernel/fs/files.hpp"

#include <linux/hw_breakpoint.h>

#include <bit>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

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

// `retprobe` is bit 0 of the config on both probe PMUs.
bool is_on_return(const Event &probe) {
    return (probe.encodings.front().attr.config & 1) != 0;
}

void place_at(Event &probe, const std::vector<uint64_t> &offsets) {
    probe.encodings.front().attr.probe_offset = offsets.front();
    probe.more_offsets.assign(offsets.begin() + 1, offsets.end());
}

// An offset into one definition could be within an instruction of another.
void check_definitions(const Location &location, const std::vector<uint64_t> &places) {
    constexpr size_t most_definitions = 256;
    if (places.size() > (location.offset == 0 ? most_definitions : 1)) {
        throw Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                    "{} has {} definitions; give the place as a number, such as {:#x} or {:#x}",
                    quote(location.function), places.size(), places[0], places[1]);
    }
}

std::vector<uint64_t> offsets_in(const ElfFile &file, const std::string &path,
                                 const Location &location) {
    if (location.function.empty()) {
        return {location.offset};
    }
    const Definitions definitions = find_definitions(file, location.function);
    if (definitions.is_indirect) {
        throw Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                    "{} is an indirect function, whose code is chosen at load time; give the name "
                    "or file offset of that code",
                    quote(location.function));
    }
    std::vector<uint64_t> offsets;
    for (const uint64_t address : definitions.addresses) {
        if (const auto offset = file.file_offset(address + location.offset)) {
            offsets.push_back(*offset);
        }
    }
    if (offsets.empty()) {
        throw Error(ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT,
                    "{} defines no function {}; give its mangled name, or its file offset",
                    quote(path), quote(location.function));
    }
    check_definitions(location, offsets);
    return offsets;
}

void refuse_harmful_return_probes(const ElfFile &file, const std::vector<uint64_t> &offsets) {
    const RuntimeFormat *runtime = find_runtime_format(file);
    if (!runtime) {
        return;
    }
    for (const uint64_t offset : offsets) {
        const auto address = file.address_of(offset);
        if (const auto why =
                address ? runtime->why_no_return_probe(file, *address) : std::nullopt) {
            throw Error(*why);
        }
    }
}

// The addresses of the kernel and module functions with this name. Hidden addresses are 0.
std::vector<uint64_t> kernel_definitions(std::string_view kallsyms, std::string_view function) {
    std::vector<uint64_t> addresses;
    const std::string wanted = fmt::format(" {}", function);
    for (size_t at = 0; (at = kallsyms.find(wanted, at + 1)) != std::string_view::npos;) {
        std::string_view line = cut(kallsyms.substr(kallsyms.rfind('\n', at) + 1), '\n').before;
        const auto address = parse_digits(take_word(line), 16);
        if (address && take_word(line).find_first_of("tTwW") == 0 && take_word(line) == function) {
            addresses.push_back(*address);
        }
    }
    return addresses;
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

Event kprobe_event(const Kernel &kernel, std::string_view text, bool on_return,
                   std::string &kallsyms) {
    const Location location = parse_location(text);
    Event event = probe_event(kernel, Source::kprobe, on_return);
    if (kallsyms.empty() && !location.function.empty()) {
        kallsyms = if_readable([&] { return read_text(kernel.proc("kallsyms")); }).value_or("");
    }
    // Given an ambiguous name, the kernel would use the first match, or from Linux 6.6 refuse.
    const std::vector<uint64_t> addresses = location.function.empty()
                                                ? std::vector<uint64_t>()
                                                : kernel_definitions(kallsyms, location.function);
    if (addresses.size() < 2) {
        event.subject = location.function;
        place_at(event, {location.offset});
        return event;
    }
    if (addresses.front() == 0) {
        throw Error(EACCES, PERFATTACH_REASON_PERMISSION,
                    "the kernel has {} functions of this name, and hides their addresses; grant "
                    "CAP_SYSLOG, and set kernel.kptr_restrict below 2",
                    addresses.size());
    }
    check_definitions(location, addresses);
    place_at(event, addresses);
    return event;
}

Event uprobe_event(const Kernel &kernel, std::string_view text, bool on_return) {
    const size_t colon = text.rfind(':');
    if (colon == std::string_view::npos || colon == 0) {
        throw syntax_error("write a uprobe as uprobe:PATH:FUNCTION");
    }
    const Location location = parse_location(text.substr(colon + 1));
    Event event = probe_event(kernel, Source::uprobe, on_return);
    event.file = std::make_shared<ProbedFile>(std::string(text.substr(0, colon)));
    event.subject = event.file->link();
    event.file->read([&](const ElfFile &file) {
        const std::vector<uint64_t> offsets = offsets_in(file, event.file->path(), location);
        if (on_return) {
            refuse_harmful_return_probes(file, offsets);
        }
        place_at(event, offsets);
    });
    return event;
}

void bind_to_file(Event &uprobe) {
    uprobe.file = std::make_shared<ProbedFile>(uprobe.subject);
    uprobe.subject = uprobe.file->link();
    if (is_on_return(uprobe)) {
        uprobe.file->read([&](const ElfFile &file) {
            refuse_harmful_return_probes(file, {uprobe.encodings.front().attr.probe_offset});
        });
    }
}

bool make_inheritable(const Kernel &kernel, Event &probe) {
    const perf_event_attr &attr = probe.encodings.front().attr;
    std::vector<uint64_t> offsets = probe.more_offsets;
    offsets.push_back(attr.probe_offset);
    // A uprobe's config may also hold the offset of a USDT semaphore.
    const std::string semaphore =
        attr.config >> 32 ? fmt::format("({:#x})", attr.config >> 32) : "";
    // A definition keeps its mount busy, even after we are killed, so it gets a mount of its own.
    const Fd own_mount(
        probe.file ? static_cast<int>(syscall(__NR_open_tree, AT_FDCWD, probe.subject.c_str(),
                                              OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC))
                   : -1);
    const std::string path = own_mount ? link_to(own_mount) : probe.subject;
    std::vector<std::string> places;
    places.reserve(offsets.size());
    for (const uint64_t offset : offsets) {
        places.push_back(probe.file ? fmt::format("{}:{:#x}{}", path, offset, semaphore)
                         : probe.subject.empty() ? fmt::format("{:#x}", offset)
                                                 : fmt::format("{}+{}", probe.subject, offset));
    }
    // Tracefs would parse these characters as its own syntax.
    if (probe.subject.find_first_of(" \t\r\n#") != std::string::npos) {
        return false;
    }
    try {
        probe.definition = std::make_shared<DefinedProbe>(
            kernel, probe.file ? "uprobe_events" : "kprobe_events", is_on_return(probe), places);
        return true;
    } catch (const Error &error) {
        if (error.is_shortage()) {
            throw;
        }
        return false;
    }
}

} // namespace perfattach
