// SPDX-License-Identifier: MIT
#pragma once

#include "process/containers.hpp"
#include "process/history.hpp"
#include "process/modules.hpp"
#include "profiler/source.hpp"
#include "profiler/stack_table.hpp"

namespace perfattach {

// Turns a source's samples into counted stacks. One thread uses it at a time.
class Collector {
public:
    Collector(const ProfilerOptions &options, const Viewpoint &view, SampleSource &source);

    // Forgets what may have changed unseen while the source was stopped.
    void begin();
    // Takes in the samples that are waiting.
    void collect();
    // Lets go of processes and files, as the source has stopped.
    void rest();

    // The stacks so far, in exchange for an empty table.
    StackTable take_table();
    StackTable &table() { return table_; }
    // What went wrong since the last call.
    std::vector<Error> take_notes();

    const Containers &containers() const { return containers_; }
    size_t memory() const { return memory_besides_table() + table_.memory(); }

private:
    void add(const Sample &sample);
    void hear_changes();
    Process &process_of(const Sample &sample);
    void describe_task(const Sample &sample, Process &process);
    perfattach_stack_end add_user_frames(const Sample &sample, Process &process);
    void tidy();
    size_t memory_besides_table() const;
    size_t room_for_table() const;

    const ProfilerOptions &options_;
    const Viewpoint &view_;
    SampleSource &source_;
    History history_;
    Modules modules_;
    Containers containers_;
    StackTable table_;
    uint64_t heard_until_ = 0;
    uint64_t next_tidy_ = 0;
    std::optional<Error> hotplug_failure_;

    // Reused from sample to sample.
    StackTable::Task task_;
    std::vector<RawFrame> raw_frames_;
    std::vector<StackTable::Frame> frames_;
};

} // namespace perfattach
