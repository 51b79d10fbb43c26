// SPDX-License-Identifier: MIT
#pragma once

#include "base/error.hpp"
#include "process/module.hpp"
#include "process/open_files.hpp"
#include "process/process_files.hpp"

namespace perfattach {

// Finds the module for each region of a process. Only workers use it, as it opens other programs'
// files.
class Modules {
public:
    struct Options {
        Module::Options module;
        size_t naming_memory = 0;
    };

    // The module that holds a region's code. The pin is empty if the code is in no binary.
    struct Code {
        std::shared_ptr<Region> region; // the region, or its origin
        OpenFiles::Pin module_pin;

        Module *module() const {
            return module_pin ? static_cast<Module *>(&module_pin.source()) : nullptr;
        }
    };

    Modules(const Kernel &kernel, Options options, Budget &budget);

    // Finds the module for an address that was sampled at `time`. Reads no file if the region has
    // already been resolved.
    Code resolve(Region &region, uint64_t address, ProcessFiles &process, pid_t tid, uint64_t time);

    // Finds the module for a file that the caller has named. `found` may be O_PATH. The pin is
    // empty if it is not an ELF file that can be read.
    OpenFiles::Pin open_own(const Fd &found, const std::string &path, ProcessFiles &self);
    // Keeps a process's root directory open briefly, in case it or another process in its mount
    // namespace exits before its files are opened.
    void note_root(ProcessFiles &process);

    void name_wanted(NameSource &source);
    // Runtimes open their files here too.
    OpenFiles &files() { return files_; }
    // When a file was last found that had been mapped right after it was written, or 0.
    uint64_t saw_new_file_at() const { return saw_new_file_at_; }

    // Empties the largest caches of rules, if they are over the budget.
    void fit_rules();
    // See the OpenFiles methods of the same names.
    bool close_unused(uint64_t idle_time);
    void close_all() noexcept;

    // Why files lack names, since the last call. Any thread may call it.
    std::vector<Error> take_notes();

private:
    // A module's debug files depend on its process's mount namespace and rights.
    struct Known {
        uint64_t mount_namespace;
        Rights rights;
        std::string path; // in an overlay, different files can have the same inode number
        std::weak_ptr<Module> module;
    };
    struct Root {
        std::shared_ptr<const Fd> directory;
        uint64_t seen_at;
    };
    // The pin is empty if no binary was opened.
    struct Found {
        OpenFiles::Pin pin;
        std::optional<MissingNames> missing;
    };

    Found find_module(const Region &region, const Region &mapped, ProcessFiles &process,
                      uint64_t time);
    OpenFiles::Pin known_module(std::pair<uint64_t, uint64_t> file, std::string_view path,
                                const Rights &rights, ProcessFiles &process, FileStamp &stamp);
    Found open_module(const Fd &found, TargetRoot target_root, const Region &region,
                      ProcessFiles &process);
    OpenFiles::Pin vdso(pid_t tid);
    void note_missing_names(MissingNames missing, const std::string &path);
    std::shared_ptr<const Fd> kept_root(uint64_t mount_namespace);

    const Kernel &kernel_;
    Options options_;
    Budget &budget_;
    OpenFiles files_;
    std::shared_ptr<Checksums> checksums_ = std::make_shared<Checksums>();
    std::atomic<uint64_t> saw_new_file_at_ = 0;

    std::mutex mutex_; // guards the rest and the regions' modules; never held during a read
    std::multimap<std::pair<uint64_t, uint64_t>, Known> known_; // by device and inode
    std::map<uint64_t, Root> roots_;                            // by mount namespace
    std::weak_ptr<Module> vdso_;
    // The first path, and whether there are more.
    std::map<MissingNames, std::pair<std::string, bool>> missing_names_;
};

} // namespace perfattach
