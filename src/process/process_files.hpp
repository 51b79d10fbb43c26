// SPDX-License-Identifier: MIT
#pragma once

#include "base/task_stat.hpp"
#include "kernel/fs/file_stamp.hpp"
#include "kernel/fs/root.hpp"
#include "kernel/kernel.hpp"
#include "process/image.hpp"
#include "process/region.hpp"

#include <functional>

namespace perfattach {

// A sampled process's entries in procfs, each opened on first use. The process may have exited or
// been replaced. This object lasts for one batch of a worker.
class ProcessFiles {
public:
    ProcessFiles(const Kernel &kernel, std::shared_ptr<Image> image)
        : kernel_(kernel), image_(std::move(image)) {}

    // Sets the thread of the current sample.
    void set_thread(pid_t tid, uint64_t mount_namespace);

    const std::shared_ptr<Image> &image() const { return image_; }
    uint64_t mount_namespace() const { return mount_namespace_; }

    // A live thread of the process, and its root directory. The Fd is empty if no thread is alive.
    pid_t thread();
    const Fd &root();
    std::string path(std::string_view entry);
    const std::string &status();
    // Its pid in its own namespace, by which a JIT names its files.
    std::optional<uint64_t> own_pid();
    // Returns a test of whether it is still alive, which outlasts this object.
    std::function<bool()> liveness_test() const;

    // Whether it has the extent mapped at this moment.
    bool maps(const Extent &extent);
    // Returns the process's rights, or nullopt if it no longer maps the extent. So they are never
    // the rights of a program that it has exec'd since.
    std::optional<Rights> rights_while_mapping(const Extent &extent);

    TaskStat stat_of(pid_t tid) const;
    // Whether the thread is running or runnable.
    bool is_running(pid_t tid) const;
    // On the monotonic clock, which unlike procfs's leaves out the time that the machine slept.
    uint64_t start_time() const;
    // At and above this address, ASLR makes it very unlikely that another process had code at the
    // same addresses.
    uint64_t lowest_random_address() const;
    // Whether it has the file open under this name, and has written it from its first byte on.
    bool has_written_all_of(std::string_view name, const FileStamp &file);

    // Returns the number of bytes read.
    size_t read_memory(uint64_t address, std::span<uint8_t> out);
    // Returns the number of words read.
    size_t read_words(uint64_t address, std::span<uint64_t> out) {
        return read_memory(address, {reinterpret_cast<uint8_t *>(out.data()), out.size_bytes()}) /
               sizeof(uint64_t);
    }

private:
    const Kernel &kernel_;
    std::shared_ptr<Image> image_;
    pid_t tid_ = 0;
    uint64_t mount_namespace_ = 0;
    std::optional<Fd> root_;
    std::optional<Fd> memory_;
    std::optional<std::string> status_;
};

// Returns an empty Fd if the thread has exited.
Fd open_root_of(const Kernel &kernel, pid_t tid);

} // namespace perfattach
