/* SPDX-License-Identifier: MIT */
/*
 * cli_workload PAGES [BATCHES]: takes exactly PAGES page faults, besides those of starting.
 * With BATCHES, it says that it is ready, and then takes them once for each byte of its input.
 * It says so after each batch.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noinline)) static int touch(size_t pages) {
    const size_t page = (size_t)getpagesize();
    const size_t size = (pages + 1) * page;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return -1;
    }
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < pages; ++i) {
        ((volatile char *)memory)[i * page] = 1;
    }
    return munmap(memory, size);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        return EXIT_FAILURE;
    }
    const size_t pages = strtoul(argv[1], NULL, 10);
    if (argc == 2) {
        return touch(pages) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    if (puts("ready") < 0 || fflush(stdout) != 0) {
        return EXIT_FAILURE;
    }
    char byte = 0;
    for (unsigned long batches = strtoul(argv[2], NULL, 10); batches > 0; --batches) {
        if (read(STDIN_FILENO, &byte, 1) != 1 || touch(pages) != 0 ||
            write(STDOUT_FILENO, "done\n", 5) != 5) {
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
