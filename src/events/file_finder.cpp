// SPDX-License-Identifier: MIT
#include "events/file_finder.hpp"

#include "base/text.hpp"
#include "binary/library_search.hpp"
#include "kernel/cgroup/cgroup.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/fs/root.hpp"
#include "kernel/host/threads.hpp"
#include "kernel/tasks.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace perfattach {
namespace {

using FileId = std::pair<uint64_t, uint64_t>;

std::optional<FileId> id_at(const std::string &path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 ? std::optional(FileId(status.st_dev, status.st_ino))
                                            : std::nullopt;
}

bool is_regular(const std::string &path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

// The procfs directory of one of a cgroup's processes, if they all have the same root; else "".
std::string typical_member(const Kernel &kernel, const std::string &name) {
    size_t steps_left = 1024;
    std::string typical;
    std::optional<FileId> root;
    for (std::vector<Cgroup> pending{find_cgroup(kernel, name)};
         !pending.empty() && steps_left > 0;) {
        const Cgroup cgroup = std::move(pending.back());
        pending.pop_back();
        steps_left--;
        std::ranges::move(cgroup.children(), std::back_inserter(pending));
        const std::string members =
            if_readable([&] { return read_text(cgroup.directory + "/cgroup.procs"); }).value_or("");
        for (const std::string_view pid : split(members, '\n')) {
            const auto own =
                steps_left > 0 ? id_at(kernel.proc(fmt::format("{}/root", pid))) : std::nullopt;
            if (own && root && own != root) {
                return "";
            }
            if (own && !root) {
                root = own;
                typical = kernel.proc(pid);
            }
            steps_left -= own ? 1 : 0;
        }
    }
    return typical;
}

std::string variable_in(std::string_view environment, std::string_view name) {
    for (const std::string_view entry : split(environment, '\0')) {
        if (const Halves halves = cut(entry, '='); halves.before == name) {
            return std::string(halves.after);
        }
    }
    return "";
}

} // namespace

void FileFinder::read_target() {
    if (std::exchange(has_read_target_, true)) {
        return;
    }
    if (scope_.task) {
        task_ = kernel_.proc(*scope_.task == 0 ? "thread-self" : std::to_string(*scope_.task));
    } else if (!scope_.cgroup.empty()) {
        task_ = typical_member(kernel_, scope_.cgroup);
    }
    const auto root = task_.empty() ? std::nullopt : id_at(task_ + "/root");
    // A container's files can differ from ours even where its root directory is the same.
    const bool is_apart =
        root && (root != id_at("/") ||
                 inode_of(task_ + "/ns/mnt") != inode_of(kernel_.proc("thread-self/ns/mnt")));
    if (!root || (!scope_.task && !is_apart)) {
        task_.clear();
        return;
    }
    if (is_apart) {
        root_ = task_ + "/root";
        rights_ =
            Rights::of(read_text(task_ + "/status").value_or(""),
                       inode_of(task_ + "/ns/user") == inode_of(kernel_.proc("self/ns/user")));
    }
    if (scope_.awaits_exec || !scope_.program.empty()) {
        return;
    }
    running_task_ = scope_.task ? task_ : "";
    constexpr size_t most_mappings = 65536;
    for_each_mapping(task_ + "/maps", [&](MapsLine &line) {
        if (line.is_code && line.extent.inode != 0) {
            code_.push_back(std::move(line.extent));
        }
        return code_.size() < most_mappings;
    });
}

std::shared_ptr<ProbedFile> FileFinder::find(const std::string &name) {
    read_target();
    std::shared_ptr<ProbedFile> &file = found_[name];
    if (!file) {
        file = name.find('/') != std::string::npos ? by_path(name) : by_name(name);
    }
    return file;
}

const Extent *FileFinder::mapping_of(const ProbedFile &file) const {
    const auto known = mappings_.find(&file);
    if (known != mappings_.end()) {
        return known->second;
    }
    const FileId id = id_at(file.link()).value_or(FileId());
    const auto found = std::ranges::find(
        code_, id, [](const Extent &code) { return FileId(code.device, code.inode); });
    return found == code_.end() ? nullptr : &*found;
}

std::shared_ptr<ProbedFile> FileFinder::in_root(const std::string &path) const {
    Fd file = find_in_root(Fd(open(root_.c_str(), O_PATH | O_CLOEXEC)), path, rights_);
    return file ? std::make_shared<ProbedFile>(std::move(file), path) : nullptr;
}

// The mapping's own link reaches a file that has since been deleted or replaced.
std::shared_ptr<ProbedFile>
FileFinder::mapped(const std::function<bool(const std::string &)> &is_wanted) {
    for (const Extent &code : code_) {
        if (!is_wanted(code.path)) {
            continue;
        }
        const std::string link =
            fmt::format("{}/map_files/{:x}-{:x}",
                        task_ == kernel_.proc("thread-self") ? kernel_.proc("self") : task_,
                        code.start, code.limit);
        Fd found(open(link.c_str(), O_PATH | O_CLOEXEC));
        auto file =
            found ? std::make_shared<ProbedFile>(std::move(found), code.path) : in_root(code.path);
        if (file) {
            mappings_[file.get()] = &code;
            return file;
        }
    }
    return nullptr;
}

std::shared_ptr<ProbedFile> FileFinder::by_path(const std::string &path) {
    if (auto file = mapped([&](const std::string &own) { return own == path; })) {
        return file;
    }
    if (root_ == "/" || !path.starts_with('/') || path.starts_with(kernel_.proc(""))) {
        return std::make_shared<ProbedFile>(path);
    }
    if (auto file = in_root(path)) {
        return file;
    }
    // It may be our own path to one of the container's files.
    if (auto file = is_regular(path) ? std::make_shared<ProbedFile>(path) : nullptr;
        file && mapping_of(*file)) {
        return file;
    }
    throw Error(ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT,
                "the target has no {} below its root; for a file of the caller's, start the path "
                "with /proc/self/root",
                quote(path));
}

std::shared_ptr<ProbedFile> FileFinder::by_name(const std::string &name) {
    if (root_ == "/" && is_regular(name)) {
        return std::make_shared<ProbedFile>(name);
    }
    if (auto file = mapped([&](const std::string &path) { return is_called(path, name); })) {
        return file;
    }
    const std::string task = task_.empty() ? kernel_.proc("self") : task_;
    const std::string environment =
        if_readable([&] { return read_text(task + "/environ"); }).value_or("");
    std::optional<std::string> path;
    run_with_own_descriptors("perfattach-elf", [&] {
        const Fd root(open(root_.c_str(), O_PATH | O_CLOEXEC));
        const auto link = [&](const char *entry) {
            return if_readable([&] { return read_link(task + entry); }).value_or("");
        };
        const LoaderSettings settings{.program = !scope_.program.empty() ? scope_.program
                                                 : code_.empty()         ? ""
                                                                         : link("/exe"),
                                      .directory = link("/cwd"),
                                      .library_path = variable_in(environment, "LD_LIBRARY_PATH"),
                                      .path = variable_in(environment, "PATH")};
        path = find_library_or_program({root, rights_}, settings, name);
    });
    if (auto file = path ? in_root(*path) : nullptr) {
        return file;
    }
    throw Error(ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT,
                "no library or program is called {}; give its path", quote(name));
}

} // namespace perfattach
