// SPDX-License-Identifier: MIT
#include "symbolizer/address_namer.hpp"

#include "base/text.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace perfattach {
namespace {

// Nothing is unwound here.
class NoRules final : public CodeMap {
    std::optional<Code> find(uint64_t /*address*/) override { return std::nullopt; }
};

} // namespace

// Half of the memory is for the work of naming, and the rest for what is kept.
AddressNamer::Shared::Shared(const Kernel &machine, size_t memory, bool source_lines,
                             std::chrono::milliseconds patience)
    : kernel(machine), timeout(patience), budget(memory, memory / 2),
      modules(kernel,
              {{.source_lines = source_lines, .table_memory = SIZE_MAX, .is_for_symbolizer = true},
               memory / 2},
              budget),
      runtimes(make_runtimes({kernel, modules.files(), budget})), processes(budget),
      kernel_symbols(kernel) {}

AddressNamer::AddressNamer(Shared &shared, const NameRequest &request)
    : shared_(shared), request_(request) {}

Names AddressNamer::run() {
    const size_t count = request_.addresses.size();
    std::vector<std::pair<uint64_t, uint32_t>> sorted;
    sorted.reserve(count);
    names_.locations.reserve(count);
    for (uint32_t index = 0; index < count; index++) {
        const uint64_t address = request_.addresses[index];
        sorted.emplace_back(request_.code_address(index), index);
        names_.locations.push_back({.address = address, .file_offset = address});
    }
    std::ranges::sort(sorted);
    std::vector<uint32_t> in_kernel;
    std::vector<uint32_t> in_user;
    for (const auto &[address, index] : std::exchange(sorted, {})) {
        (request_.is_in_kernel(index) ? in_kernel : in_user).push_back(index);
    }
    if (request_.space == PERFATTACH_ADDRESSES_PROCESS) {
        place_in_process(in_user);
    } else if (request_.space != PERFATTACH_ADDRESSES_KERNEL) {
        place_in_file(in_user);
    }
    name_wanted();
    name_in_kernel(in_kernel);
    return std::move(names_);
}

uint32_t AddressNamer::add_mapping(std::string_view file, std::string_view build_id) {
    names_.mappings.push_back({printable(file), std::string(build_id)});
    return names_.mappings.size() - 1;
}

void AddressNamer::place_in_file(std::span<const uint32_t> indexes) {
    const std::string &path = request_.path;
    const Fd found(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!found || faccessat(AT_FDCWD, link_to(found).c_str(), R_OK, AT_EACCESS) != 0) {
        const int code = errno;
        const Error error = system_error(code, "read " + quote(path));
        throw code == ENOENT ? Error(code, PERFATTACH_REASON_NO_TARGET, "{}", error.what()) : error;
    }
    ProcessFiles self(shared_.kernel, std::make_shared<Image>(getpid(), 0));
    self.set_thread(getpid(), 0);
    const Modules::Code code{
        nullptr, shared_.modules.open_own(found, read_link(link_to(found)).value_or(path), self)};
    Module *module = code.module();
    if (!module) {
        throw Error(ENOEXEC, PERFATTACH_REASON_INVALID_ARGUMENT, "{} is not an ELF file",
                    quote(path));
    }
    const uint32_t mapping = add_mapping(path, module->build_id());
    for (const uint32_t index : indexes) {
        Profile::Location &location = names_.locations[index];
        std::optional<uint64_t> address = request_.code_address(index);
        location.mapping = mapping;
        if (request_.space == PERFATTACH_ADDRESSES_FILE_OFFSETS) {
            address = module->address_of(*address);
        } else {
            location.file_offset = module->binary().file_offset(location.address).value_or(0);
        }
        if (address) {
            want(*module, {*address}, index);
        }
    }
    name_wanted();
}

void AddressNamer::place_in_process(std::span<const uint32_t> indexes) {
    const pid_t pid = request_.pid;
    const std::shared_ptr<KnownProcess> process = shared_.processes.find_or_add(pid);
    // By the system clock, as ThreadSanitizer does not know the call that waits by the steady one.
    const std::unique_lock lock(process->mutex, std::chrono::system_clock::now() + shared_.timeout);
    if (!lock) {
        throw Error(ETIMEDOUT, PERFATTACH_REASON_BUSY,
                    "an earlier call is still reading the files of process {}", pid);
    }
    const bool is_alive =
        process->update(shared_.kernel, pid, shared_.budget.allowance(Budget::history) / 2);
    if (!is_alive &&
        (!process->image || process->read_at + KnownProcesses::kept_for < monotonic_now())) {
        throw Error(ESRCH, PERFATTACH_REASON_NO_TARGET,
                    "there is no process {}: it has exited, or is in another pid namespace", pid);
    }
    if (!is_alive) {
        uint64_t never = 0;
        process->image->last_exit_at.compare_exchange_strong(never, process->read_at);
        names_.notes.push_back(Error(ESRCH, PERFATTACH_REASON_NO_TARGET,
                                     "process {} has exited, so its addresses are named by what it "
                                     "had mapped at the last call",
                                     pid));
    }
    if (process->is_cut) {
        names_.notes.push_back(
            Error(ENOMEM, PERFATTACH_REASON_LIMIT,
                  "process {} has more mappings than fit the memory budget; raise it", pid));
    }
    ProcessFiles files(shared_.kernel, process->image);
    files.set_thread(pid, process->mount_namespace);
    shared_.modules.note_root(files);
    while (!indexes.empty()) {
        const uint64_t address = request_.code_address(indexes.front());
        Region *region = region_at(process->regions, address);
        if (!region) {
            indexes = indexes.subspan(1);
            continue;
        }
        const size_t count =
            std::ranges::partition_point(
                indexes,
                [&](uint32_t index) { return request_.code_address(index) < region->limit; }) -
            indexes.begin();
        Modules::Code code =
            shared_.modules.resolve(*region, address, files, files.thread(), process->read_at);
        // A program that is rebuilt and run again can get the same inode and address.
        if (is_alive && code.module() && code.module()->binary().was_overwritten()) {
            code = shared_.modules.resolve(process->renew(*region), address, files, files.thread(),
                                           process->read_at);
        }
        place_in_region(indexes.first(count), code, files, process->read_at);
        pins_.push_back(std::move(code.module_pin));
        indexes = indexes.subspan(count);
    }
}

void AddressNamer::place_in_region(std::span<const uint32_t> indexes, const Modules::Code &code,
                                   ProcessFiles &files, uint64_t time) {
    Region &region = *code.region;
    Module *module = code.module();
    const bool has_file = region.inode != 0 || region.is_vdso();
    const uint32_t mapping =
        has_file ? add_mapping(region.path, module ? module->build_id() : "") : 0;
    std::vector<Frame> frames;
    for (const uint32_t index : indexes) {
        Profile::Location &location = names_.locations[index];
        location.mapping = mapping;
        location.file_offset = has_file ? region.offset_of(location.address) : location.address;
        if (!module) {
            frames.push_back({FrameKind::native, &region, request_.code_address(index)});
        } else if (const auto address =
                       module->address_of(region.offset_of(request_.code_address(index)))) {
            want(*module, {*address}, index);
        }
    }
    // Each address is a stack of its own, as the addresses are not of one thread.
    NoRules no_rules;
    const RawSample sample{.time = time, .pid = request_.pid, .tid = files.thread()};
    for (size_t i = 0; i < frames.size(); i++) {
        std::vector<Frame> stack{frames[i]};
        for (const std::unique_ptr<Runtime> &runtime : shared_.runtimes) {
            runtime->complete_frames({sample, files, no_rules, pins_}, stack);
        }
        if (const Frame &frame = stack.front(); frame.source) {
            set_kind(indexes[i], frame.kind);
            want(*frame.source, frame.place, indexes[i]);
        }
    }
}

void AddressNamer::set_kind(uint32_t index, FrameKind kind) {
    Profile::Location &location = names_.locations[index];
    const auto [known, is_new] =
        kind_mappings_.try_emplace({location.mapping, kind}, names_.mappings.size());
    if (is_new) {
        Profile::Mapping mapping = names_.mappings[location.mapping];
        mapping.kind = kind;
        names_.mappings.push_back(std::move(mapping));
    }
    location.mapping = known->second;
    location.kind = kind;
}

void AddressNamer::want(NameSource &source, CodePlace place, uint32_t index) {
    Wanted &wanted = wanted_[&source];
    if (!wanted.list) {
        wanted = {source.shared_from_this(), source.new_list(shared_.budget)};
    }
    wanted.list->want(place);
    wanted.indexes.push_back(index);
}

void AddressNamer::set_name(uint32_t index, std::vector<SourceLine> lines, uint64_t offset) {
    Profile::Location &location = names_.locations[index];
    const bool has_start = !lines.empty() || offset != 0;
    location.function_offset =
        has_start ? offset + location.address - request_.code_address(index) : 0;
    location.lines = std::move(lines);
}

void AddressNamer::name_wanted() {
    bool is_short = false;
    for (auto &[key, wanted] : std::exchange(wanted_, {})) {
        shared_.modules.name_wanted(*wanted.source);
        for (uint32_t i = 0; i < wanted.indexes.size(); i++) {
            FrameName name = wanted.list->take(i);
            set_name(wanted.indexes[i], std::move(name.lines), name.offset);
        }
        is_short |= std::exchange(wanted.list, nullptr)->is_short();
    }
    std::ranges::move(shared_.modules.take_notes(), std::back_inserter(names_.notes));
    if (is_short) {
        names_.notes.push_back(Error(ENOMEM, PERFATTACH_REASON_LIMIT,
                                     "some addresses lack names, which did not fit the memory "
                                     "budget; raise it, or name fewer at once"));
    }
}

void AddressNamer::name_in_kernel(std::span<const uint32_t> indexes) {
    if (indexes.empty()) {
        return;
    }
    std::vector<uint64_t> addresses;
    for (const uint32_t index : indexes) {
        if (addresses.empty() || addresses.back() != request_.code_address(index)) {
            addresses.push_back(request_.code_address(index));
        }
    }
    const std::lock_guard lock(shared_.kernel_mutex);
    KernelSymbols &kernel = shared_.kernel_symbols;
    const std::vector<KernelSymbol> symbols = kernel.name(addresses);
    std::map<std::string, uint32_t> mappings;
    for (const uint32_t index : indexes) {
        const auto &[symbol, module] =
            symbols[std::ranges::lower_bound(addresses, request_.code_address(index)) -
                    addresses.begin()];
        uint32_t &mapping = mappings[module];
        if (mapping == 0) {
            mapping = add_mapping(fmt::format("[{}]", module.empty() ? "kernel" : module),
                                  module.empty() ? kernel.build_id() : "");
            names_.mappings.back().kind = FrameKind::kernel;
        }
        names_.locations[index].mapping = mapping;
        names_.locations[index].kind = FrameKind::kernel;
        if (!symbol.lines.empty()) {
            set_name(index, {{printable(symbol.lines.back().function.view())}}, symbol.offset);
        }
    }
    if (const auto why = kernel.why_unavailable()) {
        names_.notes.push_back(*why);
    }
}

} // namespace perfattach
