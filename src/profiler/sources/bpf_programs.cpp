// SPDX-License-Identifier: MIT
#include "profiler/sources/bpf_programs.hpp"

#include "kernel/bpf/objects.hpp"
#include "kernel/bpf/skeleton.hpp"
#include "kernel/bpf/support.hpp"
#include "kernel/cgroup/cgroup.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/tasks.hpp"
#include "kernel/version.hpp"
#include "profiler/sources/periods.hpp"
#include "runtimes/capture_need.hpp"
#include "unwind/unwinder.hpp"

#include <bpf/bpf.h>
#include <profiler_programs.skel.h>

#include <algorithm>

namespace perfattach {
namespace {

// The kernel's PID_MAX_LIMIT.
constexpr long most_pids = 4L << 20;

profiler_filter filter_for(const ProfilerOptions &options) {
    switch (options.scope) {
    case PERFATTACH_PROFILER_SCOPE_SYSTEM:
        return PROFILER_FILTER_NONE;
    case PERFATTACH_PROFILER_SCOPE_THREAD:
        return PROFILER_FILTER_THREAD;
    case PERFATTACH_PROFILER_SCOPE_PROCESS:
        return options.has(PERFATTACH_PROFILE_CHILDREN) ? PROFILER_FILTER_FAMILY
                                                        : PROFILER_FILTER_PROCESS;
    case PERFATTACH_PROFILER_SCOPE_CGROUP:
        return PROFILER_FILTER_CGROUP;
    default:
        return PROFILER_FILTER_NAMESPACES;
    }
}

// The full program takes several times as long to load. Any other process may start Python at any
// time, and be gone before it has been loaded.
bool starts_native_only(const ProfilerOptions &options, const ProcfsView &view) {
    return options.is_task() && !options.has(PERFATTACH_PROFILE_CHILDREN) && !options.is_wall() &&
           !view.is_foreign && view.pid == getpid() &&
           !own_process_needs_capture(view.kernel, options.stack_bytes != 0);
}

} // namespace

size_t BpfPrograms::Sizes::scratch_bytes() const {
    return sizeof(profiler_sample) + PROFILER_LABEL_BYTES +
           3 * sizeof(uint64_t) * PROFILER_MAX_FRAMES + stack_bytes +
           (stack_bytes != 0 ? 2 * size_t{PROFILER_HANDLER_BYTES} : 0) + 2 * size_t{PROFILER_CHUNK};
}

BpfPrograms::BpfPrograms(const Kernel &kernel, const ProfilerOptions &options,
                         const ProcfsView &view, Sizes sizes)
    : kernel_(kernel), object_(nullptr, profiler_programs__destroy) {
    KernelBtf types(kernel_);
    object_.reset(
        open_skeleton(profiler_programs__open_opts, types, "open the profiler's BPF programs"));
    configure(options, view, sizes);
    configure_wall(options, sizes);
    const Fd cgroup =
        options.scope == PERFATTACH_PROFILER_SCOPE_CGROUP ? choose_cgroup_filter(options) : Fd();
    load_skeleton(*object_->skeleton, types, "load the profiler's BPF programs");
    if (cgroup) {
        const int key = 0;
        const int value = cgroup.get();
        checked(bpf_map_update_elem(bpf_map__fd(object_->maps.cgroup), &key, &value, BPF_ANY),
                "filter by the cgroup");
    }
    if (options.is_task()) {
        follow_task(options, view);
    }
}

void BpfPrograms::configure(const ProfilerOptions &options, const ProcfsView &view, Sizes sizes) {
    const profiler_filter filter = filter_for(options);
    object_->rodata->settings = {
        .most_frames = static_cast<uint32_t>(std::min(view.most_chain_frames, max_chain_frames)),
        .v1_hierarchy = cgroup_hierarchies(kernel_).front().id,
        .filter = filter,
        .pid_namespace = view.pid_namespace,
        .with_idle = options.has(PERFATTACH_PROFILE_IDLE),
        .with_kernel = !options.has(PERFATTACH_PROFILE_USER_ONLY),
        .with_user = !options.has(PERFATTACH_PROFILE_KERNEL_ONLY),
        .with_labels = options.has_labels() && !KernelVersion::running().may_hang_on_user_reads(),
        .with_cpython = sizes.stack_bytes != 0 && !options.has(PERFATTACH_PROFILE_NO_USER_NAMES),
        .stack_bytes = sizes.stack_bytes,
        .wake_at = sizes.ring_bytes / 4,
    };
    static_assert(PROFILER_EVENTS == PERFATTACH_PROFILER_MAX_EVENTS);
    auto &settings = object_->rodata->settings;
    for (const ProfilerOptions &of_one : options.by_event(kernel_)) {
        const uint32_t index = settings.events++;
        settings.intervals[index] =
            needs_own_tuning(of_one) ? second / of_one.set.sample_hz + 1 : 0;
        settings.precise_events |=
            of_one.event.encodings.front().attr.precise_ip != 0 ? 1U << index : 0;
    }
    state().target = filter == PROFILER_FILTER_THREAD ? view.tid : view.pid;
    // All ones is never a valid address, so an unwinder that reads this stops.
    std::ranges::fill(state().poison, 0xff);

    const auto &maps = object_->maps;
    bpf_map__set_max_entries(maps.samples, sizes.ring_bytes);
    bpf_map__set_max_entries(maps.scratch, sizes.scratch_slots());
    bpf_map__set_value_size(maps.scratch, sizes.scratch_bytes());
    if (filter == PROFILER_FILTER_FAMILY) {
        const long pids = read_integer(view.kernel.proc("sys/kernel/pid_max")).value_or(most_pids);
        // A pid namespace's pid_max does not limit the pids of its parent namespace.
        bpf_map__set_max_entries(maps.family,
                                 (view.is_foreign ? most_pids : pids) / PROFILER_CHUNK + 1);
    }
    if (options.scope == PERFATTACH_PROFILER_SCOPE_NAMESPACES) {
        bpf_map__set_max_entries(maps.namespaces, PERFATTACH_PROFILER_MAX_NAMESPACES);
    }
    if (options.scope == PERFATTACH_PROFILER_SCOPE_NAMESPACE_MAP) {
        use_callers_map(options.namespace_map);
    }
    bpf_program__set_autoload(object_->progs.perfattach_fork, options.is_task());
    const bool is_native = starts_native_only(options, view);
    bpf_program__set_autoload(object_->progs.perfattach_native, is_native);
    bpf_program__set_autoload(object_->progs.perfattach_take, !is_native);
}

void BpfPrograms::configure_wall(const ProfilerOptions &options, Sizes sizes) {
    const auto &programs = object_->progs;
    const bool is_wall = options.is_wall();
    const bool has_tracepoint = is_wall && has_raw_tracepoint("sched_exit_tp");
    bpf_program__set_autoload(programs.perfattach_back, has_tracepoint);
    bpf_program__set_autoload(programs.perfattach_in, is_wall && !has_tracepoint);
    for (bpf_program *program : {programs.perfattach_born, programs.perfattach_exec,
                                 programs.perfattach_exit, programs.perfattach_visit}) {
        bpf_program__set_autoload(program, is_wall);
    }
    if (!is_wall) {
        return;
    }
    auto &settings = object_->rodata->settings;
    settings.is_wall = 1;
    settings.cpus = sizes.cpus;
    settings.wanted_waits = (options.keeps(state_runnable) ? 1U << PROFILER_RUNNABLE : 0) |
                            (options.keeps(state_blocked) ? 1U << PROFILER_BLOCKED : 0);
    bpf_map__set_max_entries(object_->maps.threads, sizes.threads);
    bpf_map__set_max_entries(object_->maps.exits, sizes.threads);
    bpf_map__set_value_size(object_->maps.visited, sizes.scratch_bytes());
}

Fd BpfPrograms::choose_cgroup_filter(const ProfilerOptions &options) {
    const Cgroup cgroup = find_cgroup(kernel_, options.set.cgroup);
    auto &settings = object_->rodata->settings;
    if (cgroup.hierarchy != 0 || options.is_wall()) {
        if (std::ranges::count(cgroup.above_mount + cgroup.path, '/') > PROFILER_DEEPEST_CGROUP) {
            throw Error(E2BIG, PERFATTACH_REASON_LIMIT,
                        "the BPF source cannot filter by this cgroup, which is below level {}; use "
                        "the ring source",
                        int{PROFILER_DEEPEST_CGROUP});
        }
        settings.cgroup_id = cgroup.id;
        settings.filter_hierarchy = cgroup.hierarchy;
    }
    if (cgroup.hierarchy == 0) {
        return open_cgroup(cgroup);
    }
    settings.filter = PROFILER_FILTER_CGROUP_V1;
    return {};
}

void BpfPrograms::use_callers_map(int fd) {
    const BpfMap map = duplicate_map(kernel_, fd);
    const bool is_hash =
        map.info.type == BPF_MAP_TYPE_HASH || map.info.type == BPF_MAP_TYPE_LRU_HASH;
    if (!is_hash || map.info.key_size != sizeof(uint64_t)) {
        throw Error(EINVAL, PERFATTACH_REASON_BAD_MAP,
                    "the namespace map must be a BPF_MAP_TYPE_HASH with 8-byte keys");
    }
    checked(bpf_map__reuse_fd(object_->maps.namespaces, map.fd.get()), "use the namespace map");
}

void BpfPrograms::follow_task(const ProfilerOptions &options, const ProcfsView &view) {
    const int hook = bpf_program__fd(object_->progs.perfattach_fork);
    fork_hook_.emplace(
        Fd(checked(bpf_raw_tracepoint_open("sched_process_fork", hook), "watch forks")));
    if (!options.has(PERFATTACH_PROFILE_CHILDREN)) {
        return;
    }
    // The fork hook adds the children of members. If a task forks before it is a member, the next
    // listing finds its child.
    const bpf_map *family = object_->maps.family;
    const size_t size = size_t{bpf_map__max_entries(family)} * PROFILER_CHUNK;
    constexpr int most_listings = 16;
    for (int listing = 0; listing < most_listings; listing++) {
        if (!set_map_bytes(bpf_map__fd(family), size, list_threads(view.kernel, view.pid, true))) {
            break;
        }
    }
}

int BpfPrograms::sampler_fd() const {
    const auto &programs = object_->progs;
    return bpf_program__fd(is_native_only() ? programs.perfattach_native
                                            : programs.perfattach_take);
}

bool BpfPrograms::is_native_only() const {
    return bpf_program__autoload(object_->progs.perfattach_native);
}

// libbpf loads an object's programs only all at once, so this is a second object on the same maps.
Fd BpfPrograms::load_full_sampler() const {
    constexpr std::string_view action = "load the profiler's BPF program for runtimes";
    KernelBtf types(kernel_);
    const decltype(object_) full(open_skeleton(profiler_programs__open_opts, types, action),
                                 profiler_programs__destroy);
    full->rodata->settings = object_->rodata->settings;
    const bpf_object_skeleton &skeleton = *full->skeleton;
    for (int index = 0; index < skeleton.map_cnt; index++) {
        bpf_map *map = *skeleton.maps[index].map;
        if ((bpf_map__map_flags(map) & BPF_F_RDONLY_PROG) == 0) {
            checked(bpf_map__reuse_fd(map, bpf_map__fd(*object_->skeleton->maps[index].map)),
                    action);
        }
    }
    for (int index = 0; index < skeleton.prog_cnt; index++) {
        bpf_program *program = *skeleton.progs[index].prog;
        bpf_program__set_autoload(program, program == full->progs.perfattach_take);
    }
    load_skeleton(*full->skeleton, types, action);
    return Fd::duplicate(bpf_program__fd(full->progs.perfattach_take));
}

int BpfPrograms::ring_fd() const {
    return bpf_map__fd(object_->maps.samples);
}

BpfPrograms::WallFds BpfPrograms::wall_fds() const {
    const auto fd_of = [](const bpf_program *program) {
        return bpf_program__autoload(program) ? bpf_program__fd(program) : -1;
    };
    const auto &programs = object_->progs;
    return {fd_of(programs.perfattach_back),    fd_of(programs.perfattach_in),
            fd_of(programs.perfattach_born),    fd_of(programs.perfattach_exec),
            fd_of(programs.perfattach_exit),    fd_of(programs.perfattach_visit),
            bpf_map__fd(object_->maps.threads), bpf_map__fd(object_->maps.exits),
            bpf_map__fd(object_->maps.visited)};
}

profiler_state &BpfPrograms::state() const {
    return object_->bss->state;
}

std::shared_ptr<profiler_hints> BpfPrograms::map_hints() const {
    const auto &settings = object_->rodata->settings;
    if (settings.with_labels == 0 && settings.with_cpython == 0) {
        return nullptr;
    }
    const auto array =
        std::make_shared<MappedArray>(bpf_map__fd(object_->maps.hints), sizeof(profiler_hints));
    return {array, static_cast<profiler_hints *>(array->start())};
}

// An id that is in both the old and the new list is never missing from the map.
void BpfPrograms::set_namespaces(std::span<const uint64_t> ids) {
    const int map = bpf_map__fd(object_->maps.namespaces);
    const std::set<uint64_t> wanted(ids.begin(), ids.end());
    std::erase_if(namespaces_, [&](uint64_t id) {
        return !wanted.contains(id) &&
               checked(bpf_map_delete_elem(map, &id), "remove a namespace from the filter") == 0;
    });
    for (const uint64_t id : wanted) {
        if (const uint32_t present = 1; !namespaces_.contains(id)) {
            checked(bpf_map_update_elem(map, &id, &present, BPF_ANY),
                    "add a namespace to the filter");
            namespaces_.insert(id);
        }
    }
}

} // namespace perfattach
