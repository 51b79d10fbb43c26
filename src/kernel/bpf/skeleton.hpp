// SPDX-License-Identifier: MIT
// Opening the library's own BPF objects. It goes before a skeleton's header.
#pragma once

#include "kernel/bpf/support.hpp"

#include <bpf/libbpf.h>

namespace perfattach {

template <typename Skeleton>
Skeleton *open_skeleton(Skeleton *(*open)(), std::string_view action) {
#ifdef PERFATTACH_PRIVATE_LIBBPF
    // The host cannot reach this copy to silence it. A shared one's setting is the host's own.
    libbpf_set_print(nullptr);
#endif
    // Newer libbpfs take a descriptor for each map at once, and print if there is none.
    constexpr size_t most_maps = 10;
    spare_descriptors(most_maps, action);
    Skeleton *skeleton = open();
    checked(skeleton ? 0 : -errno, action);
    return skeleton;
}

// A skeleton sets each count before it allocates the array. If that fails, it destroys itself, and
// libbpf 1.5 then walks the array that is not there.
inline void destroy_skeleton(bpf_object_skeleton *skeleton) {
    if (skeleton) {
        skeleton->map_cnt = skeleton->maps ? skeleton->map_cnt : 0;
        skeleton->prog_cnt = skeleton->progs ? skeleton->prog_cnt : 0;
    }
    bpf_object__destroy_skeleton(skeleton);
}

} // namespace perfattach

#define bpf_object__destroy_skeleton perfattach::destroy_skeleton
