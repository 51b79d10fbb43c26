/* SPDX-License-Identifier: MIT */
#include "support.h"

int main(int argc, char **argv) {
    prepare_targets(argc, argv);
    prepare_machine();
    return run_all_tests();
}
