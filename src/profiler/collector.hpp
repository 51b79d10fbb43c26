// SPDX-License-Identifier: MIT
#pragma once

#include "process/containers.hpp"
#include "process/history.hpp"
#include "profiler/resolver.hpp"
#include "profiler/sources/source.hpp"

namespace perfattach {

// Drains a source, and queues each sample with its task and its process's mappings. It opens none
// of a process's files, so a slow file cannot block it. One thread uses it at a time.
class Collector {
public:
    Collector(const ProfilerOptions &options, const ProcfsView &view, SampleStream &source,
              SampleResolver &resolver);

    // Discards the process state, which may have changed while the source was stopped.
    void begin();
    // Drains the pending samples.
    void collect();
    // Frees the process state once the source has stopped.
    void forget_processes() { history_.clear(); }

    // What went wrong since the last call.
    std::vector<Error> take_notes();

    const Containers &containers() const { return containers_; }

private:
    void add(const RawSample &sample);
    void read_task_records();
    bool is_caused_by_sampling(const Task &task) const;
    Process &process_of(const RawSample &sample);
    void update_container(const RawSample &sample, Process &process);
    std::string_view comm_of(const RawSample &sample, Process &process, pid_t tid);
    Task describe_task(const RawSample &sample, Process &process);
    void evict_unused();

    const ProfilerOptions &options_;
    const ProcfsView &view_;
    SampleStream &source_;
    SampleResolver &resolver_;
    History history_;
    Containers containers_;
    uint64_t records_read_until_ = 0;
    uint64_t next_eviction_ = 0;
    std::optional<Error> hotplug_failure_;
};

} // namespace perfattach
