// SPDX-License-Identifier: MIT
#include "profiler/profiler.hpp"
#include "abi/arguments.hpp"
#include "abi/guard.hpp"
#include "abi/profile_handle.hpp"

using namespace perfattach;

struct perfattach_profiler : Profiler {
    using Profiler::Profiler;
};

namespace {

// Reads at most one byte past each length limit.
Labels::Label label_of(const char *key, const char *value) {
    Labels::Label label{{key, strnlen(&require(key, "key"), Labels::longest_key + 1)}};
    if (value) {
        label.value.emplace(value, strnlen(value, Labels::longest_value + 1));
    }
    return label;
}

} // namespace

int perfattach_profiler_open(const perfattach_profiler_opts *opts, perfattach_profiler **profiler,
                             perfattach_error *error) {
    return guard(error, [&] {
        require(profiler, "profiler") = nullptr;
        const perfattach_profiler_opts options = copy_options(opts);
        refuse_unknown_flags(options.flags, ProfilerOptions::known_flags);
        refuse_unknown_flags(options.reserved | (options.reserved2 != 0 ? 1 : 0), 0);
        const Kernel &kernel = supported_kernel();
        *profiler = new perfattach_profiler(kernel, ProfilerOptions::from(kernel, options));
    });
}

int perfattach_profiler_start(perfattach_profiler *profiler, perfattach_error *error) {
    return guard(error, [&] { require(profiler, "profiler").start(); });
}

int perfattach_profiler_stop(perfattach_profiler *profiler, perfattach_error *error) {
    return guard(error, [&] { require(profiler, "profiler").stop(); });
}

int perfattach_profiler_take(perfattach_profiler *profiler, perfattach_profile **profile,
                             perfattach_error *error) {
    return guard(error, [&] {
        require(profile, "profile") = nullptr;
        *profile = new perfattach_profile(require(profiler, "profiler").take());
    });
}

int perfattach_profiler_set_namespaces(perfattach_profiler *profiler, const uint64_t *ids,
                                       size_t count, perfattach_error *error) {
    return guard(error, [&] {
        require(profiler, "profiler")
            .set_namespaces({count > 0 ? &require(ids, "ids") : ids, count});
    });
}

int perfattach_profiler_label_namespace(perfattach_profiler *profiler, uint64_t id, const char *key,
                                        const char *value, perfattach_error *error) {
    return guard(error,
                 [&] { require(profiler, "profiler").label_namespace(id, label_of(key, value)); });
}

int perfattach_profiler_label_cgroup(perfattach_profiler *profiler, const char *cgroup,
                                     const char *key, const char *value, perfattach_error *error) {
    return guard(error, [&] {
        require(profiler, "profiler")
            .label_cgroup(&require(cgroup, "cgroup"), label_of(key, value));
    });
}

int perfattach_profiler_get_info(perfattach_profiler *profiler, perfattach_profiler_info *info,
                                 size_t info_size, perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("info", info, 1, info_size);
        out.append(require(profiler, "profiler").info());
    });
}

void perfattach_profiler_close(perfattach_profiler *profiler) {
    const NoCancellation no_cancellation;
    if (profiler && profiler->can_be_destroyed()) {
        delete profiler;
    }
}
