/* SPDX-License-Identifier: MIT */
/*
 * cli_workload PAGES [BATCHES]: takes exactly PAGES page faults, besides those of starting.
 * With BATCHES, it says that it is ready, and then takes them once for each byte of its input.
 * It says so after each batch.
 *
 * cli_workload threads NAME PAGES...: starts a thread with that name for each PAGES, and prints
 * their ids on one line. Each takes its faults and ends when it has read a byte of the input.
 * The process ends at the next byte.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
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

static const char *thread_name;
static sem_t thread_started;

static void *work_in_thread(void *pages) {
    prctl(PR_SET_NAME, thread_name);
    printf("%ld ", syscall(SYS_gettid));
    sem_post(&thread_started);
    char byte = 0;
    if (read(STDIN_FILENO, &byte, 1) < 0 || touch(strtoul(pages, NULL, 10)) != 0) {
        abort();
    }
    return NULL;
}

static int work_in_threads(int count, char **pages) {
    pthread_t threads[8];
    if (count > 8 || sem_init(&thread_started, 0, 0) != 0) {
        return EXIT_FAILURE;
    }
    for (int i = 0; i < count; ++i) {
        if (pthread_create(&threads[i], NULL, work_in_thread, pages[i]) != 0) {
            return EXIT_FAILURE;
        }
        sem_wait(&thread_started);
    }
    if (puts("") < 0 || fflush(stdout) != 0) {
        return EXIT_FAILURE;
    }
    for (int i = 0; i < count; ++i) {
        pthread_join(threads[i], NULL);
    }
    char byte = 0;
    return read(STDIN_FILENO, &byte, 1) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        return EXIT_FAILURE;
    }
    if (argc > 2 && strcmp(argv[1], "threads") == 0) {
        thread_name = argv[2];
        return work_in_threads(argc - 3, argv + 3);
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
