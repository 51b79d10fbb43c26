// SPDX-License-Identifier: MIT
#pragma once

#include "binary/mappings.hpp"
#include "events/probed_file.hpp"
#include "kernel/kernel.hpp"

#include <map>
#include <memory>

namespace perfattach {

// Whose files a probe names. By default, the caller's.
struct ProbeScope {
    std::optional<pid_t> task; // 0 is the caller
    std::string cgroup;
    std::string program; // what the task is about to exec, if that is known
    bool awaits_exec = false;
};

// Finds the files that probes name, as their target would. It reads nothing until it is asked.
class FileFinder {
public:
    FileFinder(const Kernel &kernel, ProbeScope scope)
        : kernel_(kernel), scope_(std::move(scope)) {}

    // Takes a path, or the name of a library or program. Throws if there is none.
    std::shared_ptr<ProbedFile> find(const std::string &name);

    // As ProbedFile::read(), for a file that find() has returned.
    void read(const ProbedFile &file, const std::function<void(const Binary &)> &visit) const {
        file.read(visit, root_, rights_);
    }

    // The target's procfs directory if it is a running task whose mappings count, or "".
    const std::string &running_task() const { return running_task_; }
    // The target's mapping of the file's code, if it has one.
    const Extent *mapping_of(const ProbedFile &file) const;

private:
    void read_target();
    std::shared_ptr<ProbedFile> in_root(const std::string &path) const;
    std::shared_ptr<ProbedFile> mapped(const std::function<bool(const std::string &)> &is_wanted);
    std::shared_ptr<ProbedFile> by_path(const std::string &path);
    std::shared_ptr<ProbedFile> by_name(const std::string &name);

    const Kernel &kernel_;
    ProbeScope scope_;
    bool has_read_target_ = false;
    std::string task_; // a procfs directory
    std::string running_task_;
    std::string root_ = "/";
    Rights rights_ = Rights::all();
    std::vector<Extent> code_;
    std::map<std::string, std::shared_ptr<ProbedFile>> found_;
    std::map<const ProbedFile *, const Extent *> mappings_;
};

} // namespace perfattach
