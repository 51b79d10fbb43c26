// SPDX-License-Identifier: MIT
#include "profiler/sources/descriptors.hpp"

#include "kernel/cpus.hpp"
#include "kernel/fs/files.hpp"

namespace perfattach {

std::unique_ptr<SampleSource>
open_within_descriptors(const Kernel &kernel, size_t need, size_t threads,
                        const std::function<std::unique_ptr<SampleSource>()> &open) {
    // An open that is bound to fail would leave the host with none for a moment.
    if (need <= descriptor_limit()) {
        try {
            return open();
        } catch (const Error &error) {
            if (error.code() != EMFILE) {
                throw;
            }
        }
    }
    constexpr size_t for_procfs = 8;
    const size_t in_use = list_directory(kernel.proc("thread-self/fd")).size();
    throw Error(EMFILE, PERFATTACH_REASON_FD_LIMIT,
                "the profiler needs {} descriptors for {}{} CPUs, and the process's limit is {}; "
                "raise RLIMIT_NOFILE (ulimit -n) to {} or more",
                need + for_procfs, threads != 0 ? fmt::format("{} threads on ", threads) : "",
                OnlineCpus(kernel).list().size(), descriptor_limit(), in_use + need + for_procfs);
}

} // namespace perfattach
