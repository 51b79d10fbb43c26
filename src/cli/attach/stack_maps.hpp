// SPDX-License-Identifier: MIT
#pragma once

#include "cli/attach/btf_text.hpp"
#include "cli/common/late_namer.hpp"

#include <bpf/libbpf.h>

#include <map>
#include <optional>

namespace perfattach::cli {

// Names the stacks of an object's stack-trace maps.
//
// A stack does not say whose it is. A struct with both a stack id and a pid does, in a record or in
// a map's key or value. Such a stack is named as soon as it is seen, while its process still runs.
class StackMaps {
public:
    // `sole_pid` is the one process in which the programs run, or 0. With `has_children` they also
    // run in its descendants. `command` is the pid of a command that has yet to exec, or 0.
    StackMaps(const bpf_object *object, pid_t sole_pid, bool has_children, pid_t command);

    bool empty() const { return maps_.empty(); }
    // `version` differs each time that the stack is known to have occurred again.
    void notice(uint32_t type_id, Bytes value, size_t version);
    // Looks through the object's other maps, and returns the number of entries that took.
    size_t poll();

    bool has(const bpf_map *map) const;
    // A line for each frame of an entry.
    std::string text(Bytes stack);

private:
    // Where a struct has its pid and its stack ids.
    struct Layout {
        std::optional<size_t> pid;
        std::vector<size_t> stacks;
    };

    const Layout &layout_of(uint32_t type_id);
    struct Text {
        std::string lines;
        bool is_final = false; // else an exec was too near, and a later occurrence may get names
    };

    const Text &name(std::vector<uint64_t> stack, pid_t pid, uint64_t since);
    void check_for_children();

    const bpf_object *object_;
    std::vector<const bpf_map *> maps_;
    pid_t sole_pid_;
    bool has_children_;
    bool sees_kernel_pids_;
    std::optional<uint64_t> childrens_faults_;
    std::map<uint32_t, Layout> layouts_;
    // By stack id and pid: the version that was named, or nullopt once its text is final.
    std::map<std::pair<int32_t, pid_t>, std::optional<size_t>> seen_;
    std::map<std::vector<uint64_t>, Text> texts_;
    std::optional<LateNamer> namer_;
    // When the last two polls began. A stack that is new has occurred since the earlier one.
    std::array<uint64_t, 2> polled_at_{};
    bool has_told_ = false;
};

} // namespace perfattach::cli
