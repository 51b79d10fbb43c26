// SPDX-License-Identifier: MIT
#include "process/modules.hpp"

#include "base/text.hpp"
#include "binary/memory_file.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/tasks.hpp"
#include "process/mapped_file.hpp"

#include <unistd.h>

#include <algorithm>

namespace perfattach {
namespace {

using Pin = OpenFiles::Pin;

constexpr size_t most_roots = 64;

// Call right after a failed open, as it reads errno.
MissingNames shortage_or(MissingNames otherwise) {
    return errno == EMFILE || errno == ENFILE ? MissingNames::descriptors : otherwise;
}

// Hot code is moved onto huge pages, so a smaller region is not worth reading the maps for.
bool may_be_moved_code(const Region &region) {
    return region.replaces_file || region.limit - region.start >= uint64_t{2} << 20;
}

// Whether `rights` allow running the file but not reading it.
bool is_execute_only(const Fd &file, const Rights &rights) {
    struct stat status{};
    return fstat(file.get(), &status) == 0 && !rights.allow(file, status, R_OK) &&
           rights.allow(file, status, X_OK);
}

} // namespace

Modules::Modules(const Kernel &kernel, Options options, Budget &budget)
    : kernel_(kernel), options_(options), budget_(budget), files_(kernel, options.naming_memory) {}

Modules::Code Modules::resolve(Region &region, uint64_t address, ProcessFiles &process, pid_t tid,
                               uint64_t time) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Module> known = region.module.lock();
    Code code{region.origin ? region.origin : region.shared_from_this()};
    const bool may_retry = time >= region.retry_at;
    lock.unlock();

    code.module_pin = known ? files_.pin(known.get(), tid) : Pin();
    if (!code.module_pin && may_retry) {
        Found found = find_module(*code.region, region, process, time);
        if (!found.pin && code.region.get() == &region && may_be_moved_code(region)) {
            if (auto origin = find_origin(region, address, process)) {
                code.region = std::make_shared<Region>(std::move(*origin), region.mapped_at);
                found = find_module(*code.region, region, process, time);
            }
        }
        code.module_pin = std::move(found.pin);
        lock.lock();
        if (code.module_pin) {
            region.module = std::static_pointer_cast<Module>(code.module_pin.shared());
            region.origin = code.region.get() == &region ? nullptr : code.region;
        }
        // Retry later, as the cause may be temporary, such as running out of file descriptors.
        const uint64_t delay = std::min(second / 10, time - std::min(time, region.mapped_at));
        region.retry_at = code.module_pin ? 0 : found.missing ? time + delay : UINT64_MAX;
        if (found.missing) {
            note_missing_names(*found.missing, region.path);
        }
        lock.unlock();
    }
    return code;
}

// `mapped` is the process's own region, and `region` is either that or its origin.
Modules::Found Modules::find_module(const Region &region, const Region &mapped,
                                    ProcessFiles &process, uint64_t time) {
    // A process of another word size has another vDSO.
    if (region.is_vdso() && (region.start > UINT32_MAX) == (sizeof(void *) == 8)) {
        return {vdso(process.thread())};
    }
    if (region.inode == 0) {
        return {};
    }
    const std::optional<Rights> own_rights = process.rights_while_mapping(mapped);
    const Rights rights = own_rights.value_or(Rights());
    const std::shared_ptr<const Fd> kept =
        own_rights ? nullptr : kept_root(process.mount_namespace());
    const Fd ours = own_rights || kept ? Fd() : open_directory("/");
    const Fd &root = own_rights ? process.root() : kept ? *kept : ours;

    FileStamp stamp;
    Fd file;
    Pin pin = known_module({region.device, region.inode}, region.path, rights, process, stamp);
    if (!pin) {
        errno = 0;
        file = find_mapped_file(region, process, root);
        if (!file) {
            return {{}, shortage_or(MissingNames::gone)};
        }
        stamp = FileStamp::of(file);
        pin = known_module({stamp.device, stamp.inode}, region.path, rights, process, stamp);
    }
    Found found = pin ? Found{std::move(pin)} : open_module(file, {root, rights}, region, process);
    // A JIT's code, which is always changing. Its runtime names it.
    if (!found.pin && !found.missing && region.path.starts_with("/memfd:")) {
        return found;
    }
    // Checked last, as the process may exit and its file be overwritten at any moment.
    stamp = file ? FileStamp::of(file) : stamp;
    if (const FileTime change(stamp.changed);
        !change.is_in_future && change.latest > static_cast<int64_t>(mapped.mapped_at) &&
        change.earliest <= static_cast<int64_t>(mapped.mapped_at)) {
        saw_new_file_at_ = monotonic_now();
    }
    return has_sampled_contents(stamp, mapped, process, time) ? std::move(found)
                                                              : Found{{}, MissingNames::changed};
}

Pin Modules::open_own(const Fd &found, const std::string &path, ProcessFiles &self) {
    const Rights rights = Rights::all();
    FileStamp stamp = FileStamp::of(found);
    if (Pin pin = known_module({stamp.device, stamp.inode}, path, rights, self, stamp)) {
        return pin;
    }
    return open_module(found, {open_directory("/"), rights}, Region({.path = path}, 0), self).pin;
}

// If the module is known, sets `stamp` to its file's stamp from when it was opened.
Pin Modules::known_module(std::pair<uint64_t, uint64_t> file, std::string_view path,
                          const Rights &rights, ProcessFiles &process, FileStamp &stamp) {
    std::unique_lock lock(mutex_);
    const auto [first, last] = known_.equal_range(file);
    const auto found = std::find_if(first, last, [&](const auto &entry) {
        const Known &known = entry.second;
        return known.mount_namespace == process.mount_namespace() && known.rights == rights &&
               known.path == path && !known.module.expired();
    });
    if (found == last) {
        return {};
    }
    const std::shared_ptr<Module> module = found->second.module.lock();
    lock.unlock();
    Pin pin = files_.pin(module.get(), process.thread());
    if (pin && !module->binary().was_overwritten()) {
        stamp = module->binary().stamp();
        return pin;
    }
    lock.lock();
    const auto [from, to] = known_.equal_range(file);
    for (auto entry = from; entry != to;) {
        entry = entry->second.module.lock() == module ? known_.erase(entry) : std::next(entry);
    }
    return {};
}

// The process could open the file when it mapped it, so only an execute-only one is refused.
Modules::Found Modules::open_module(const Fd &found, TargetRoot target_root, const Region &region,
                                    ProcessFiles &process) {
    struct stat status{};
    if (fstat(found.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
        return {};
    }
    errno = EACCES;
    Fd file = is_execute_only(found, target_root.rights) ? Fd() : open_found(found, Rights::all());
    if (!file) {
        return {{}, shortage_or(MissingNames::forbidden)};
    }
    uint64_t start = 0;
    if (!ElfFile(file)) {
        file = copy_embedded(file, start = region.file_offset, budget_.room(Budget::rules) / 2);
    }
    const std::shared_ptr<Binary> binary =
        Binary::open(std::move(file), target_root, region.path, checksums_);
    if (!binary) {
        return {};
    }
    auto module = std::make_shared<Module>(binary, start, options_.module, budget_);
    Pin pin = files_.add(module, process.thread());
    if (const FileStamp &stamp = binary->stamp(); start == 0) {
        const std::lock_guard lock(mutex_);
        known_.insert({{stamp.device, stamp.inode},
                       {process.mount_namespace(), target_root.rights, region.path, module}});
    }
    return {std::move(pin)};
}

Pin Modules::vdso(pid_t tid) {
    std::unique_lock lock(mutex_);
    std::shared_ptr<Module> module = vdso_.lock();
    lock.unlock();
    if (Pin pin = files_.pin(module.get(), tid)) {
        return pin;
    }
    const std::shared_ptr<Binary> binary = Binary::vdso();
    if (!binary) {
        return {};
    }
    module = std::make_shared<Module>(binary, 0, options_.module, budget_);
    Pin pin = files_.add(module, tid);
    lock.lock();
    vdso_ = module;
    return pin;
}

std::shared_ptr<const Fd> Modules::kept_root(uint64_t mount_namespace) {
    const std::lock_guard lock(mutex_);
    const auto kept = roots_.find(mount_namespace);
    return kept == roots_.end() ? nullptr : kept->second.directory;
}

void Modules::note_root(ProcessFiles &process) {
    const uint64_t now = monotonic_now();
    if (now < process.image()->root_note_at || process.mount_namespace() == 0) {
        return;
    }
    process.image()->root_note_at = now + (second / 2);
    if (!process.root()) {
        return;
    }
    auto directory = std::make_shared<const Fd>(Fd::duplicate(process.root().get()));
    const std::lock_guard lock(mutex_);
    if (roots_.size() < most_roots || roots_.contains(process.mount_namespace())) {
        roots_[process.mount_namespace()] = {std::move(directory), now};
    }
}

void Modules::fit_rules() {
    const size_t allowance = budget_.allowance(Budget::rules);
    if (budget_.used(Budget::rules) <= allowance) {
        return;
    }
    const std::vector<Pin> pins = files_.pin_all();
    std::vector<std::pair<size_t, Module *>> by_size;
    for (const Pin &pin : pins) {
        if (auto *module = dynamic_cast<Module *>(&pin.source())) {
            by_size.emplace_back(module->rule_memory(), module);
        }
    }
    std::ranges::sort(by_size, std::greater());
    for (const auto &[size, module] : by_size) {
        if (budget_.used(Budget::rules) > allowance / 4 * 3 && module->try_lock()) {
            module->rules().forget();
            module->unlock();
        }
    }
}

bool Modules::close_unused(uint64_t idle_time) {
    const bool has_files = files_.close_unused(idle_time);
    const uint64_t now = monotonic_now();
    const std::lock_guard lock(mutex_);
    std::erase_if(roots_,
                  [&](const auto &root) { return root.second.seen_at + (2 * second) < now; });
    std::erase_if(known_, [](const auto &entry) { return entry.second.module.expired(); });
    return has_files || !roots_.empty();
}

void Modules::close_all() noexcept {
    files_.close_all();
    roots_.clear();
}

// The caller holds `mutex_`.
void Modules::note_missing_names(MissingNames missing, const std::string &path) {
    auto &[first, has_more] = missing_names_.try_emplace(missing, path, false).first->second;
    has_more |= first != path;
}

void Modules::name_wanted(NameSource &source) {
    files_.name_wanted(source);
    if (const auto missing = source.take_missing_names()) {
        const std::lock_guard lock(mutex_);
        note_missing_names(*missing, source.path());
    }
}

std::vector<Error> Modules::take_notes() {
    struct Wording {
        int code;
        perfattach_reason reason;
        const char *why;
    };
    static constexpr std::array<Wording, 10> wordings{{
        {ENOENT, PERFATTACH_REASON_NO_TARGET,
         "the file was deleted or out of reach by the time that its first sample was looked at"},
        {ESTALE, PERFATTACH_REASON_NO_TARGET,
         "the file was changed after it ran, or too shortly before to tell"},
        {EACCES, PERFATTACH_REASON_PERMISSION, "the profiler or the process may not read the file"},
        {EMFILE, PERFATTACH_REASON_FD_LIMIT,
         "the profiler ran out of descriptors; raise RLIMIT_NOFILE"},
        {ESTALE, PERFATTACH_REASON_NO_TARGET,
         "the map is older than its process, so their lines may be an earlier one's; remove the "
         "map before the program starts"},
        {EAGAIN, PERFATTACH_REASON_NO_TARGET,
         "the program holds back lines, which may be of code that has replaced theirs; have it "
         "flush each line"},
        {ENOTSUP, PERFATTACH_REASON_UNSUPPORTED,
         "only version 1 of jitdump is read, with times from CLOCK_MONOTONIC; if the program has "
         "JITDUMP_USE_ARCH_TIMESTAMP, set it to 0"},
        {EBADMSG, PERFATTACH_REASON_NO_TARGET,
         "a part of the dump makes no sense, as when two processes write to it"},
        {EAGAIN, PERFATTACH_REASON_NO_TARGET,
         "the program held back their records; have it flush each one, or also write a perf map"},
        {ENOMEM, PERFATTACH_REASON_LIMIT,
         "the dump has too many records; raise the memory budget, or profile for longer"},
    }};
    std::vector<Error> notes;
    const std::lock_guard lock(mutex_);
    for (const auto &[missing, paths] : std::exchange(missing_names_, {})) {
        const Wording &wording = wordings.at(static_cast<size_t>(missing));
        notes.push_back(Error(wording.code, wording.reason, "frames in {}{} lack names: {}",
                              quote(paths.first), paths.second ? " and other files" : "",
                              wording.why));
    }
    return notes;
}

} // namespace perfattach
