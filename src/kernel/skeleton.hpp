// SPDX-License-Identifier: MIT
// Goes before a skeleton's header.
#pragma once

#include <bpf/libbpf.h>

namespace perfattach {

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
