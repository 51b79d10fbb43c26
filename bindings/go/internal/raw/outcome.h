// SPDX-License-Identifier: MIT
// A trampoline keeps the details of a failure on the C stack, so that Go need not allocate room for
// them at each call. Only a call that fails copies them out.
#ifndef PERFATTACH_GO_OUTCOME_H
#define PERFATTACH_GO_OUTCOME_H

#include "perfattach.h"

#include <stdlib.h>

struct outcome {
    struct perfattach_error *error; // For Go to free. NULL on success, or if memory ran out.
    int result;
};

static inline struct outcome outcome_of(int result, const struct perfattach_error *error) {
    struct outcome outcome = {NULL, result};
    if (result < 0) {
        outcome.error = malloc(sizeof *error);
        if (outcome.error) {
            *outcome.error = *error;
        }
    }
    return outcome;
}

#endif
