/* SPDX-License-Identifier: MIT */
/* Telling whether the kernel still holds the BPF objects that a process had. */
#ifndef TESTS_HOST_BPF_OBJECTS_H
#define TESTS_HOST_BPF_OBJECTS_H

#include <stdint.h>
#include <sys/types.h>

/* A link holds its program and a program its maps, so when the maps have gone, all has gone. */
struct maps {
    int count;
    uint32_t ids[256];
};

/* Those that the process has descriptors for. */
struct maps maps_of(pid_t pid);

int count_remaining(const struct maps *maps);

#endif
