// SPDX-License-Identifier: MIT
#include "events/uprobes.hpp"

#include "base/event_syntax.hpp"
#include "base/text.hpp"
#include "binary/definitions.hpp"
#include "events/indirect_functions.hpp"
#include "events/probes.hpp"
#include "unwind/instruction.hpp"

#include <perfattach/set.h>

#include <elf.h>

namespace perfattach {
namespace {

void refuse_harmful_return_probe(const Binary &binary, const ElfFile &file, const Event &probe) {
    const RuntimeFormat *runtime = binary.runtime();
    if (!runtime || !is_on_return(probe)) {
        return;
    }
    for (const ProbeSite &site : probe.sites) {
        const auto address = file.address_of(site.offset);
        if (const auto why =
                address ? runtime->why_no_return_probe(file, *address) : std::nullopt) {
            throw Error(*why);
        }
    }
}

// The kernel cannot probe many AVX instructions, and if the file is mapped later it does not say
// so. They move neither the stack pointer nor the flow of control, so the next instruction serves.
uint64_t past_vector_instructions(const ElfFile &file, uint64_t offset) {
    constexpr int most_instructions = 16;
    for (int i = 0; file.machine() == EM_X86_64 && i < most_instructions; i++) {
        std::array<uint8_t, 64> bytes{};
        uint8_t *code = &bytes[bytes.size() / 2];
        file.reader().read(offset, code, bytes.size() / 2);
        if (*code != 0xc4 && *code != 0xc5 && *code != 0x62) {
            break;
        }
        offset += x86_64_instructions.decode(code).length;
    }
    return offset;
}

// Places uprobes on the functions of one file.
class Placer {
public:
    Placer(const FileFinder &files, const ProbedFile &probed, const Binary &binary)
        : files_(files), probed_(probed), binary_(binary), file_(binary.fd()) {}

    void place(Event &probe, const Location &location, const Definitions &definitions) const {
        std::set<uint64_t> addresses = definitions.addresses;
        for (const auto &[resolver, size] : definitions.resolvers) {
            addresses.merge(implementations(location.function, resolver, size));
        }
        std::vector<ProbeSite> sites;
        for (const uint64_t address : addresses) {
            if (const auto offset = location.offset ? file_.file_offset(address + *location.offset)
                                                    : entry_offset(address)) {
                sites.push_back({*offset});
            }
        }
        if (sites.empty()) {
            throw no_function(location.function);
        }
        set_sites(probe, location, std::move(sites));
        refuse_harmful_return_probe(binary_, file_, probe);
    }

    Error no_function(const std::string &name) const {
        return {ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT,
                "{} defines no function {}; it may be inlined or stripped, and 'perfattach list "
                "FILE' shows what can be probed",
                quote(probed_.path()), quote(name)};
    }

private:
    std::optional<uint64_t> entry_offset(uint64_t address) const {
        const RuntimeFormat *runtime = binary_.runtime();
        const auto offset =
            file_.file_offset(runtime ? runtime->entry_probe_address(file_, address) : address);
        return offset ? std::optional(past_vector_instructions(file_, *offset)) : std::nullopt;
    }

    // A process runs only one of them, so probing all counts the one in use, whichever that is.
    std::set<uint64_t> implementations(const std::string &name, uint64_t resolver,
                                       uint64_t size) const {
        const Extent *mapping =
            files_.running_task().empty() ? nullptr : files_.mapping_of(probed_);
        const auto chosen =
            mapping ? chosen_implementation(file_, resolver, files_.running_task(), *mapping)
                    : std::nullopt;
        const bool is_in_vdso = name == "time" || name.ends_with("gettimeofday");
        std::set<uint64_t> found = chosen       ? std::set{*chosen}
                                   : is_in_vdso ? std::set<uint64_t>()
                                                : possible_implementations(file_, resolver, size);
        if (found.empty() || !file_.file_offset(*found.begin())) {
            throw Error(EINVAL, PERFATTACH_REASON_UNSUPPORTED,
                        "{} is an indirect function, whose code is in the vDSO or another file, or "
                        "cannot be told from its resolver; give the name or offset of that code",
                        quote(name));
        }
        return found;
    }

    const FileFinder &files_;
    const ProbedFile &probed_;
    const Binary &binary_;
    ElfFile file_;
};

} // namespace

Event uprobe_on(const Kernel &kernel, std::shared_ptr<ProbedFile> file, bool on_return) {
    Event event = probe_event(kernel, Source::uprobe, on_return);
    event.subject = file->link();
    event.file = std::move(file);
    return event;
}

std::vector<Event> uprobe_events(const Kernel &kernel, FileFinder &files, std::string_view text,
                                 bool on_return) {
    const size_t colon = last_separator(text);
    if (colon == std::string_view::npos || colon == 0) {
        throw syntax_error("write a uprobe as uprobe:FILE:FUNCTION");
    }
    const Location location = parse_location(text.substr(colon + 1));
    Event event = uprobe_on(kernel, files.find(unquoted(text.substr(0, colon))), on_return);
    event.name = text;
    std::vector<Event> events;
    files.read(*event.file, [&](const Binary &binary) {
        if (location.function.empty()) {
            set_sites(events.emplace_back(event), {}, {{location.offset.value_or(0)}});
            refuse_harmful_return_probe(binary, ElfFile(binary.fd()), events.back());
            return;
        }
        const Placer placer(files, *event.file, binary);
        const DefinitionsByName found =
            find_definitions(binary, location.function, PERF_SET_MAX_EVENTS);
        if (const auto exact = found.find(location.function); exact != found.end()) {
            placer.place(events.emplace_back(event), location, exact->second);
            return;
        }
        if (found.empty()) {
            throw placer.no_function(location.function);
        }
        if (location.offset) {
            throw syntax_error("a pattern takes no offset");
        }
        for (const auto &[name, definitions] : found) {
            Event &match = events.emplace_back(event);
            match.name = fmt::format("{}:{}", text.substr(0, colon), as_field(printable(name)));
            match.optional = true;
            try {
                placer.place(match, {name}, definitions);
            } catch (const Error &error) {
                match.unsupported = error;
            }
        }
    });
    return events;
}

void bind_to_file(Event &uprobe) {
    uprobe.file = std::make_shared<ProbedFile>(uprobe.subject);
    uprobe.subject = uprobe.file->link();
    if (is_on_return(uprobe)) {
        uprobe.file->read([&](const Binary &binary) {
            refuse_harmful_return_probe(binary, ElfFile(binary.fd()), uprobe);
        });
    }
}

} // namespace perfattach
