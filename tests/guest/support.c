/* SPDX-License-Identifier: MIT */
#include "support.h"

/* Some settings are busy until the kernel has got round to freeing a closed program. */
static void write_setting(const char *path, const char *content) {
    const int file = open(path, O_WRONLY | O_CLOEXEC);
    ssize_t written = 0;
    wait_until((written = pwrite(file, content, strlen(content), 0)) >= 0 || errno != EBUSY);
    close(file);
    assert_int_equal(written, strlen(content));
}

/* The argument is a file's path, a space and its former content. */
static void put_back(void *setting) {
    char *content = strchr(setting, ' ');
    *content = '\0';
    write_setting(setting, content + 1);
}

static void change_file(const char *path, long value) {
    require(NEEDS_GUEST);
    const long before = read_number(path);
    if (before != value) {
        defer(put_back, text("%s %ld", path, before));
        write_setting(path, text("%ld", value));
    }
}

void set_kernel_setting(const char *name, long value) {
    change_file(text("/proc/sys/kernel/%s", name), value);
}

static void plug_in(void *path) {
    write_file(path, "1");
}

static char *online_file(int cpu) {
    require(NEEDS_GUEST);
    return text("/sys/devices/system/cpu/cpu%d/online", cpu);
}

void take_offline(int cpu) {
    char *path = online_file(cpu);
    defer(plug_in, path);
    write_file(path, "0");
}

void bring_online(int cpu) {
    plug_in(online_file(cpu));
}

void cycle_cpu(int cpu) {
    take_offline(cpu);
    bring_online(cpu);
}

/* With more than two CPUs, this one leaves a hole in the online list. */
int spare_cpu(void) {
    require(NEEDS_GUEST);
    require(NEEDS_SMP);
    pin_to_cpu(0);
    return 1;
}

void touch_pages_on(struct target *target, int cpu) {
    run_on(target, pin_to_cpu, cpu);
    run_on(target, touch_pages, PAGES);
    run_on(target, pin_to_cpu, 0);
}

int refresh(struct perf_set *set) {
    return assert_ok(perf_set_refresh(set, &failure));
}

void run_instructions(long count) {
    long rounds = count / 100;
#if defined(__aarch64__)
    __asm__ volatile("1: .rept 98; nop; .endr; subs %0, %0, #1; b.ne 1b" : "+r"(rounds) : : "cc");
#elif defined(__x86_64__)
    __asm__ volatile("1: .rept 98; nop; .endr; dec %0; jnz 1b" : "+r"(rounds) : : "cc");
#else
    fail_with("cannot run %ld rounds: there is no loop for this architecture", rounds);
#endif
}
