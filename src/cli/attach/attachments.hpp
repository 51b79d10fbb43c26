// SPDX-License-Identifier: MIT
#pragma once

#include "cli/commands.hpp"
#include "cli/common/bpf_object.hpp"
#include "cli/common/event_set.hpp"

#include <list>

namespace perfattach::cli {

// An object's programs, each attached where its section says.
class Attachments {
public:
    // `pid` is the target's process, or 0. Nothing fires until start().
    Attachments(const AttachOptions &options, pid_t pid,
                const std::vector<bpf_program *> &programs);

    void start();
    // Reports any gap, such as a CPU that was offline or an event that never got a counter.
    void stop();

    // Whether the programs run only in the target's process, and if `has_children` in its
    // descendants.
    bool is_confined() const { return is_confined_; }
    bool has_children() const { return sampling_ && !options_.target.no_inherit; }

private:
    void attach_sampling(const std::vector<bpf_program *> &programs);
    void attach_tracing(const bpf_program *program, const Hook &hook);
    void link(const bpf_program *program, const Hook &hook);
    perf_set_opts probe_options(const Hook &hook) const;
    std::string file_of(const Hook &hook) const;
    std::string whom(const Hook &hook) const;

    const AttachOptions &options_;
    pid_t pid_;
    bool is_confined_;
    std::optional<EventSet> sampling_;
    std::list<EventSet> tracing_;
    std::vector<const bpf_program *> for_libbpf_;
    std::vector<std::unique_ptr<bpf_link, decltype(&bpf_link__destroy)>> links_;
    std::vector<std::string> reports_;
};

} // namespace perfattach::cli
