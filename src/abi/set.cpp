// SPDX-License-Identifier: MIT
#include "abi/guard.hpp"
#include "abi/handles.hpp"
#include "events/parser.hpp"

#include <climits>

using namespace perfattach;

namespace {

std::vector<perf_event_attr> copy_attrs(const perf_event_attr *theirs, size_t count, size_t size) {
    const auto *bytes = reinterpret_cast<const std::byte *>(&require(theirs, "attrs"));
    if (count == 0) {
        throw invalid_argument("count is 0; pass at least one event");
    }
    check_event_count(count);
    if (size < PERF_ATTR_SIZE_VER0) {
        refuse_size("attr_size", size, sizeof(perf_event_attr));
    }
    std::vector<perf_event_attr> attrs(count);
    for (size_t i = 0; i < count; i++) {
        copy_in("attr_size", bytes + i * size, size, &attrs[i], sizeof(perf_event_attr));
    }
    return attrs;
}

} // namespace

int perf_set_open(const char *events, const perf_set_opts *opts, perf_set **set,
                  perfattach_error *error) {
    return guard(error, [&] {
        require(set, "set") = nullptr;
        SetOptions options = options_of(opts);
        std::vector<EventGroup> groups = events_of(events, options);
        *set = new perf_set(supported_kernel(), std::move(groups), std::move(options));
    });
}

int perf_set_open_attrs(const perf_event_attr *attrs, const uint32_t *groups, size_t count,
                        size_t attr_size, const perf_set_opts *opts, perf_set **set,
                        perfattach_error *error) {
    return guard(error, [&] {
        require(set, "set") = nullptr;
        SetOptions options = options_of(opts);
        const std::vector<perf_event_attr> copies = copy_attrs(attrs, count, attr_size);
        auto events = events_from_attrs(supported_kernel(), copies, {groups, groups ? count : 0});
        options.apply_filter(events);
        *set = new perf_set(supported_kernel(), std::move(events), std::move(options));
    });
}

int perf_set_dry_run(const char *events, const perf_set_opts *opts, perfattach_error *error) {
    return guard(error, [&] {
        SetOptions options = options_of(opts);
        std::vector<EventGroup> groups = events_of(events, options);
        const size_t fds = Set::dry_run(supported_kernel(), std::move(groups), std::move(options));
        return std::min<size_t>(fds, INT_MAX);
    });
}

int perf_set_start(perf_set *set, perfattach_error *error) {
    return guard(error, [&] { require(set, "set").start(); });
}

int perf_set_stop(perf_set *set, perfattach_error *error) {
    return guard(error, [&] { require(set, "set").stop(); });
}

int perf_set_reset(perf_set *set, perfattach_error *error) {
    return guard(error, [&] { require(set, "set").reset(); });
}

int perf_set_refresh(perf_set *set, perfattach_error *error) {
    return guard(error, [&] { return require(set, "set").refresh(); });
}

void perf_set_close(perf_set *set) {
    const NoCancellation no_cancellation;
    if (set && !set->belongs_to_a_stream() && set->can_be_destroyed()) {
        delete set;
    }
}
