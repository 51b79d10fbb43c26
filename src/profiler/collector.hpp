// SPDX-License-Identifier: MIT
#pragma once

#include "process/containers.hpp"
#include "process/history.hpp"
#include "profiler/label_join.hpp"
#include "profiler/resolver.hpp"
#include "profiler/sources/source.hpp"

#include <unistd.h>

namespace perfattach {

// Drains a source, and queues each sample with its task and its process's mappings. It opens none
// of a process's files, so a slow file cannot block it. One thread uses it at a time.
class Collector {
public:
    Collector(const ProfilerOptions &options, const ProcfsView &view, SampleStream &source,
              SampleResolver &resolver);

    // Discards the process state, which may have changed while the source was stopped.
    void begin();
    // Drains the pending samples. A few samples of known code may wait for more, up to `longest`,
    // as a worker costs much to wake. Returns how much of that time has passed.
    std::chrono::milliseconds collect(std::chrono::milliseconds longest = {});
    // How long samples may wait to be collected. Call it once after each collect().
    std::chrono::milliseconds longest_wait();
    // Frees the process state once the source has stopped.
    void forget_processes() { history_.clear(); }

    // What went wrong since the last call.
    std::vector<Error> take_notes();

    const Containers &containers() const { return containers_; }

private:
    struct Exit {
        pid_t tid = 0;
        uint64_t time = 0; // up to which it has totals
        std::weak_ptr<Image> image;
    };

    void add(const RawSample &sample);
    void read_task_records();
    void give_hints(const RawSample &sample, Process &process);
    bool is_wanted(const RawSample &sample, Process &process);
    void add_totals(const RawSample &sample, Process &process);
    void extend_exit(const RawSample &sample, const Process &process, const Task &task);
    Process &process_of(const RawSample &sample);
    void update_container(const RawSample &sample, Process &process);
    std::string_view comm_of(const RawSample &sample, Process &process, pid_t tid);
    void describe_task(const RawSample &sample, Process &process, Task &task);
    void evict_unused();

    const ProfilerOptions &options_;
    const ProcfsView &view_;
    SampleStream &source_;
    SampleResolver &resolver_;
    History history_;
    Containers containers_;
    std::array<Exit, 61> exits_; // the latest, by tid
    pid_t own_pid_ = getpid();
    LabelJoin labels_;
    uint64_t records_read_until_ = 0;
    Workers::Samples next_; // at most one, which is filled and then queued
    bool has_new_code_ = false;
    uint64_t woke_workers_at_ = 0;
    uint64_t next_eviction_ = 0;
    uint64_t new_jit_at_ = 0;
    std::optional<Error> hotplug_failure_;
    bool wants_capture_ = false;
    std::optional<Error> capture_failure_; // it is tried again after the next take
};

} // namespace perfattach
