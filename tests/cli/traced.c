/* SPDX-License-Identifier: MIT */
/* cli_traced: passes the numbers 1 to 3 to a function, a USDT probe and a syscall. */
#include "fixtures/usdt.h"

#include <unistd.h>

enum { NO_DESCRIPTOR = 70000 };

static void traced(int number) {
    USDT("number", "0", "-4@%0", "r"(-number));
    close(NO_DESCRIPTOR + number);
}

__attribute__((constructor)) static void before_main(void) {
    traced(1);
}

int main(void) {
    traced(2);
    traced(3);
    usleep(300000); /* Its stacks are named while it runs. */
    return 0;
}
