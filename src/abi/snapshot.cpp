// SPDX-License-Identifier: MIT
#include "abi/guard.hpp"
#include "abi/handles.hpp"

using namespace perfattach;

int perfattach_snapshot_open(perfattach_snapshot **snapshot, perfattach_error *error) {
    return guard(error, [&] {
        require(snapshot, "snapshot") = nullptr;
        *snapshot = new perfattach_snapshot;
    });
}

int perfattach_snapshot_get_info(const perfattach_snapshot *snapshot,
                                 perfattach_snapshot_info *info, size_t info_size,
                                 perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("info", info, 1, info_size);
        const std::lock_guard lock(require(snapshot, "snapshot").mutex);
        out.append(snapshot->info);
    });
}

int perfattach_snapshot_get_cgroups(const perfattach_snapshot *snapshot, perfattach_cgroup *cgroups,
                                    size_t capacity, size_t cgroup_size, perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("cgroups", cgroups, capacity, cgroup_size);
        const std::lock_guard lock(require(snapshot, "snapshot").mutex);
        out.require(snapshot->cgroups.size());
        for (const auto &[name, flags] : snapshot->cgroups) {
            out.append({name->path.c_str(), name->container_id.c_str(), name->id, flags});
        }
        return out.size();
    });
}

int perfattach_snapshot_get_counts(const perfattach_snapshot *snapshot, perf_set_count *counts,
                                   size_t capacity, size_t count_size, perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_counts(counts, capacity, count_size);
        const std::lock_guard lock(require(snapshot, "snapshot").mutex);
        out.require(snapshot->sums.counts());
        snapshot->sums.write(out);
        return out.size();
    });
}

void perfattach_snapshot_close(perfattach_snapshot *snapshot) {
    delete snapshot;
}
