// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/kernel.hpp"

#include <optional>
#include <vector>

namespace perfattach {

// Throws if procfs is missing, or numbers tasks differently from the caller's pid namespace.
void require_own_procfs(const Kernel &kernel);

// A process's threads, and optionally those of its descendants, in ascending order.
std::vector<pid_t> list_threads(const Kernel &kernel, pid_t pid, bool descendants);
// Without CONFIG_PROC_CHILDREN, no process seems to have any.
bool can_list_children(const Kernel &kernel);

// The value of a line such as "Threads:\t4" in a task's status file, or "".
std::string_view status_field(std::string_view status, std::string_view name);

// A task's state and credentials, from its status file.
struct TaskStatus {
    bool exited;     // this thread; others of its process may live on
    bool last;       // its process has no other thread
    bool set_id;     // its real and effective ids differ, as after exec of a setuid file
    bool root;       // its effective uid is 0
    bool undumpable; // a living thread that its own user may not inspect
};

// Returns nullopt once the task has been reaped. Does not allocate.
std::optional<TaskStatus> read_task_status(const Fd &task_directory);

pid_t own_thread_id();

// Whether a thread of the calling process still exists.
bool own_thread_exists(pid_t tid);

} // namespace perfattach
