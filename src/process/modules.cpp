// SPDX-License-Identifier: MIT
#include "process/modules.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/clock.hpp"
#include "kernel/files.hpp"
#include "kernel/root.hpp"
#include "kernel/tasks.hpp"
#include "process/perf_map.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>

namespace perfattach {
namespace {

constexpr size_t most_roots = 64;
constexpr size_t most_missing = 8;

// The descriptors are the host's, and a binary can take three, with its debug files.
size_t files_we_may_hold() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return std::clamp<rlim_t>(limit.rlim_cur / 8, 16, 4096);
}

// For procfs's links to open files, which lead anywhere. Only a regular file is ever opened.
Fd open_link(const std::string &path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
        return {};
    }
    return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

bool is_on(const Fd &file, uint32_t kind_of_file_system) {
    struct statfs system{};
    return fstatfs(file.get(), &system) == 0 &&
           static_cast<uint32_t>(system.f_type) == kind_of_file_system;
}

bool is_mapped_file(const Fd &file, const Extent &extent) {
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0 || status.st_ino != extent.inode) {
        return false;
    }
    // These two give stat another device than the kernel reports for a mapping.
    return status.st_dev == extent.device || is_on(file, OVERLAYFS_SUPER_MAGIC) ||
           is_on(file, BTRFS_SUPER_MAGIC);
}

// Mappings show one device for all of btrfs's subvolumes, whose inode numbers overlap.
uint64_t device_of(const Fd &file, const Extent &extent) {
    struct stat status{};
    return is_on(file, BTRFS_SUPER_MAGIC) && fstat(file.get(), &status) == 0 ? status.st_dev
                                                                             : extent.device;
}

} // namespace

Modules::Modules(const Kernel &kernel, size_t memory)
    : kernel_(kernel), budget_(memory), most_files_(files_we_may_hold()) {}

void Modules::resolve(Region &region, Process &process, pid_t tid, uint64_t time) {
    if (time >= region.seek_at) {
        // The lack of a file may pass, as when descriptors were short.
        region.seek_at = time + second;
        if (auto module = module_for(region, process, tid, time)) {
            region.module = std::move(*module);
            region.seek_at = UINT64_MAX;
        }
    }
    if (!region.module && !region.perf_map) {
        seek_perf_map(process, tid, time);
        region.perf_map = process.perf_map;
    }
}

std::shared_ptr<Module> Modules::known_module(FileId id, uint64_t time) {
    const auto found = files_.find(id);
    if (found == files_.end()) {
        return nullptr;
    }
    if (found->second.module->binary->was_written()) {
        files_.erase(found);
        return nullptr;
    }
    found->second.used_at = time;
    return found->second.module;
}

std::optional<std::shared_ptr<Module>>
Modules::module_for(const Extent &extent, const Process &process, pid_t tid, uint64_t time) {
    // A process of another word size has another vDSO.
    if (extent.is_vdso() && (extent.start > UINT32_MAX) == (sizeof(void *) == 8)) {
        return vdso_ ? *vdso_ : vdso_.emplace(make_module(Binary::vdso()));
    }
    if (extent.inode == 0) {
        return nullptr;
    }
    if (auto module = known_module({extent.device, extent.inode}, time)) {
        return module;
    }
    Fd live_root = root_of(tid);
    if (!live_root) { // The thread may have ended before its process.
        tid = process.pid;
        live_root = root_of(tid);
    }
    const auto kept = roots_.find(process.mount_namespace);
    const Fd own_root = live_root ? Fd() : open_folder("/");
    const Fd &spare_root = kept != roots_.end() ? kept->second.folder : own_root;
    Fd file = open_file(extent, tid, live_root, spare_root);
    const FileId id(device_of(file, extent), extent.inode);
    if (auto module = known_module(id, time)) {
        return module;
    }
    if (!file || files_.size() >= most_files_) {
        if (missing_.size() < most_missing) {
            missing_.insert(extent.path);
        }
        return std::nullopt;
    }
    auto module =
        make_module(Binary::open(std::move(file), live_root ? live_root : spare_root, extent.path));
    if (module) {
        files_[id] = {module, time};
    }
    return module;
}

std::shared_ptr<Module> Modules::make_module(std::shared_ptr<Binary> binary) {
    measure();
    return binary
               ? std::make_shared<Module>(std::move(binary), budget_ - std::min(budget_, memory_))
               : nullptr;
}

Fd Modules::open_file(const Extent &extent, pid_t tid, const Fd &live_root,
                      const Fd &kept_root) const {
    if (Fd file = open_in_root(live_root ? live_root : kept_root, extent.path);
        is_mapped_file(file, extent)) {
        return file;
    }
    // These reach a file that was deleted or replaced. The first needs CAP_SYS_ADMIN.
    for (const std::string &link :
         {fmt::format("{}/map_files/{:x}-{:x}", tid, extent.start, extent.limit),
          fmt::format("{}/exe", tid)}) {
        if (Fd file = open_link(kernel_.proc(link)); is_mapped_file(file, extent)) {
            return file;
        }
    }
    // procfs gives the paths of a chrooted process as we see them.
    Fd file = open_in_root(open_folder("/"), extent.path);
    return is_mapped_file(file, extent) ? std::move(file) : Fd();
}

void Modules::seek_perf_map(Process &process, pid_t tid, uint64_t time) {
    if (process.perf_map || perf_maps_.size() >= most_files_ ||
        time - process.perf_map_sought_at < second / 10) {
        return;
    }
    process.perf_map_sought_at = time;
    const std::string status = if_readable([&] {
                                   return read_text(kernel_.proc(fmt::format("{}/status", tid)));
                               }).value_or("");
    const auto own_pid = parse_digits(split(status_field(status, "NStgid"), '\t').back(), 10);
    const auto user =
        parse_digits(cut(cut(status_field(status, "Uid"), '\t').after, '\t').before, 10);
    if (!own_pid || !user) {
        return;
    }
    if (Fd map = open_perf_map(root_of(tid), static_cast<pid_t>(*own_pid), *user)) {
        process.perf_map = std::make_shared<Fd>(std::move(map));
        perf_maps_.push_back(process.perf_map);
    }
}

Fd Modules::root_of(pid_t tid) const {
    return Fd(open(kernel_.proc(fmt::format("{}/root", tid)).c_str(), O_PATH | O_CLOEXEC));
}

void Modules::note_root(const Process &process, pid_t tid, uint64_t time) {
    if (const auto kept = roots_.find(process.mount_namespace); kept != roots_.end()) {
        kept->second.used_at = time;
    } else if (process.mount_namespace != 0 && roots_.size() < most_roots) {
        if (Fd folder = root_of(tid)) {
            roots_.emplace(process.mount_namespace, Root{std::move(folder), time});
        }
    }
}

// An open file keeps a stopped container's file system busy, so none is kept for long.
void Modules::sweep(uint64_t time) {
    std::erase_if(roots_,
                  [&](const auto &root) { return time - root.second.used_at > 2 * second; });
    const uint64_t patience = files_.size() < most_files_ / 2 ? 5 * second : 0;
    std::erase_if(files_, [&](const auto &file) {
        return file.second.module.use_count() == 1 && time - file.second.used_at >= patience;
    });
    std::erase_if(perf_maps_, [](const auto &map) { return map.expired(); });
    measure();
    // Each binary was allowed all that was left at its opening.
    while (memory_ > budget_) {
        const auto rules_of = [](auto &file) -> CallFrameInfo & {
            return file.second.module->rules;
        };
        CallFrameInfo &largest = rules_of(*std::ranges::max_element(
            files_, {}, [&](auto &file) { return rules_of(file).memory(); }));
        memory_ -= largest.memory();
        largest.forget();
    }
}

void Modules::measure() {
    memory_ = 0;
    for (const auto &[key, known] : files_) {
        memory_ += known.module->rules.memory();
    }
}

} // namespace perfattach
