// SPDX-License-Identifier: MIT
#ifndef AGENT_H
#define AGENT_H

#include <linux/types.h>

// What agent.bpf.c sends to the agent.
struct report {
    __u64 address;
    __u64 depth;
    __u64 stack[16];
};

#endif
