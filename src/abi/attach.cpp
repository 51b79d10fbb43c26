// SPDX-License-Identifier: MIT
#include "abi/guard.hpp"
#include "abi/handles.hpp"

using namespace perfattach;

int perf_set_attach_bpf(perf_set *set, int program_fd, const perf_set_attach_opts *opts,
                        perfattach_error *error) {
    return guard(error, [&] {
        const perf_set_attach_opts options = copy_options(opts);
        refuse_unknown_flags(options.flags | options.reserved, 0);
        require(set, "set").attach(options.event, program_fd, options.cookie);
    });
}

int perf_set_detach_bpf(perf_set *set, uint32_t event, perfattach_error *error) {
    return guard(error, [&] { require(set, "set").detach(event); });
}

int perf_set_fill_map(perf_set *set, uint32_t event, int map_fd, perfattach_error *error) {
    return guard(error, [&] { return require(set, "set").fill_map(event, map_fd); });
}
