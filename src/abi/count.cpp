// SPDX-License-Identifier: MIT
#include "abi/guard.hpp"
#include "abi/handles.hpp"

using namespace perfattach;

namespace {

template <Rows rows, Since since>
[[gnu::always_inline]] inline int read_rows(perf_set *set, uint32_t group, perf_set_count *counts,
                                            size_t capacity, size_t size) {
    auto out = out_counts(counts, capacity, size);
    require(set, "set").read<rows, since>(group, out);
    return out.size();
}

template <Rows rows, Since since>
[[gnu::always_inline]] inline int read(perf_set *set, uint32_t group, perf_set_count *counts,
                                       size_t capacity, size_t size, perfattach_error *error) {
    return guard_uncancellable(error, [&]() __attribute__((always_inline)) {
        return read_rows<rows, since>(set, group, counts, capacity, size);
    });
}

// Out of line, so that the read of a thread's own group saves no registers for it.
[[gnu::noinline]] int read_totals(perf_set *set, uint32_t group, perf_set_count *counts,
                                  size_t capacity, size_t size) {
    return read_rows<Rows::totals, since_reset>(set, group, counts, capacity, size);
}

int read_threads(perf_set *set, Since since, perf_set_thread *threads, size_t thread_capacity,
                 size_t thread_size, perf_set_count *counts, size_t count_capacity,
                 size_t count_size, perfattach_error *error) {
    return guard(error, [&] {
        auto listed = out_array("threads", threads, thread_capacity, thread_size);
        auto rows = out_counts(counts, count_capacity, count_size);
        require(set, "set").read_threads(since, listed, rows);
        return listed.size();
    });
}

} // namespace

int perf_set_group_read(perf_set *set, uint32_t group, perf_set_count *counts, size_t capacity,
                        size_t count_size, perfattach_error *error) {
    return guard_uncancellable(error, [&]() __attribute__((always_inline)) {
        if (!set || !counts || count_size != sizeof *counts) [[unlikely]] {
            return read_totals(set, group, counts, capacity, count_size);
        }
        const size_t rows = set->read_own(group, {counts, capacity});
        return rows != 0 ? static_cast<int>(rows)
                         : read_totals(set, group, counts, capacity, sizeof *counts);
    });
}

int perf_set_group_read_per_cpu(perf_set *set, uint32_t group, perf_set_count *counts,
                                size_t capacity, size_t count_size, perfattach_error *error) {
    return read<Rows::per_cpu, since_reset>(set, group, counts, capacity, count_size, error);
}

int perf_set_group_delta(perf_set *set, uint32_t group, perf_set_count *counts, size_t capacity,
                         size_t count_size, perfattach_error *error) {
    return read<Rows::totals, since_delta>(set, group, counts, capacity, count_size, error);
}

int perf_set_group_delta_per_cpu(perf_set *set, uint32_t group, perf_set_count *counts,
                                 size_t capacity, size_t count_size, perfattach_error *error) {
    return read<Rows::per_cpu, since_delta>(set, group, counts, capacity, count_size, error);
}

int perf_set_read_per_thread(perf_set *set, perf_set_thread *threads, size_t thread_capacity,
                             size_t thread_size, perf_set_count *counts, size_t count_capacity,
                             size_t count_size, perfattach_error *error) {
    return read_threads(set, since_reset, threads, thread_capacity, thread_size, counts,
                        count_capacity, count_size, error);
}

int perf_set_delta_per_thread(perf_set *set, perf_set_thread *threads, size_t thread_capacity,
                              size_t thread_size, perf_set_count *counts, size_t count_capacity,
                              size_t count_size, perfattach_error *error) {
    return read_threads(set, since_delta, threads, thread_capacity, thread_size, counts,
                        count_capacity, count_size, error);
}

int perf_set_explain(perf_set *set, uint32_t event, perfattach_error *explanation,
                     perfattach_error *error) {
    return guard(error, [&] {
        require(explanation, "explanation") = {.cpu = -1, .event = -1};
        return report_if_any(require(set, "set").explain(event), explanation);
    });
}
