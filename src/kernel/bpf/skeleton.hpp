// SPDX-License-Identifier: MIT
// Opening the library's own BPF objects. Include this before a skeleton's header.
#pragma once

#include "kernel/bpf/support.hpp"

#include <bpf/libbpf.h>

#include <cstring>

namespace perfattach {

template <typename Skeleton>
Skeleton *open_skeleton(Skeleton *(*open)(const bpf_object_open_opts *), const KernelBtf &types,
                        std::string_view action) {
#ifdef PERFATTACH_PRIVATE_LIBBPF
    // The host cannot silence a private libbpf. A shared libbpf's setting is left to the host.
    libbpf_set_print(nullptr);
#endif
    // Newer libbpf opens a file descriptor for each map right away, and prints if that fails.
    constexpr size_t most_maps = 12;
    spare_descriptors(most_maps, action);
    bpf_object_open_opts opts;
    std::memset(&opts, 0, sizeof opts); // libbpf checks the padding too
    opts.sz = sizeof opts;
    opts.btf_custom_path = types.path();
    Skeleton *skeleton = open(&opts);
    checked(skeleton ? 0 : -errno, action);
    return skeleton;
}

// A skeleton sets each count before it allocates the array. If the allocation fails, the skeleton
// destroys itself, and libbpf 1.5 then walks the null array.
inline void destroy_skeleton(bpf_object_skeleton *skeleton) {
    if (skeleton) {
        skeleton->map_cnt = skeleton->maps ? skeleton->map_cnt : 0;
        skeleton->prog_cnt = skeleton->progs ? skeleton->prog_cnt : 0;
    }
    bpf_object__destroy_skeleton(skeleton);
}

} // namespace perfattach

#define bpf_object__destroy_skeleton perfattach::destroy_skeleton
