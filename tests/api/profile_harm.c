/* SPDX-License-Identifier: MIT */
/* A profiler takes nothing from its host or its targets, and gives nothing of theirs away. */
#include "support/profiles.h"

#include <limits.h>
#include <sys/mount.h>
#include <sys/stat.h>

TEST_SOURCES(the_host_keeps_its_lock_on_a_file_that_is_read) {
    const int file = lock_file(PLUGIN);
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler =
        watch_faults(worker->pid, PERFATTACH_PROFILE_SOURCE_LINES);
    ask(worker, "library %d %s", TOUCHES, PLUGIN);
    assert_samples(take(profiler), TOUCHES, .through = "touch_first");
    close_profiler(profiler);
    assert_true(is_locked(file));
}

static void *take_and_render(void *profiler) {
    struct perfattach_profile *profile = NULL;
    must(perfattach_profiler_take(profiler, &profile, NULL) == 0);
    const char *data = NULL;
    for (uint32_t format = PERFATTACH_FORMAT_PPROF; format <= PERFATTACH_FORMAT_JSON; format++) {
        must(perfattach_profile_render(profile, format, &data, &(size_t){0}, NULL) == 0);
    }
    must(strstr(data, "store_inline"));
    perfattach_profile_close(profile);
    return NULL;
}

TEST_SOURCES(a_take_with_lines_fits_a_small_stack) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler =
        watch_faults(worker->pid, PERFATTACH_PROFILE_SOURCE_LINES);
    ask(worker, "touch %d", TOUCHES);
    pthread_attr_t small;
    pthread_attr_init(&small);
    assert_int_equal(pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN + (48 << 10)), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, &small, take_and_render, profiler), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&small);
}

TEST_SOURCES(a_file_system_can_be_unmounted_with_no_take_and_its_names_stay) {
    const char *cgroup = make_cgroup(NULL);
    const char *folder = make_scratch_folder();
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_CGROUP(cgroup), EACH_FAULT));
    struct worker *worker = start_worker(copy_file(WORKER, text("%s/program", folder)));
    move_to_cgroup(cgroup, worker->pid);
    ask(worker, "touch %d", TOUCHES);
    wait_until(progress_of(profiler).reported >= TOUCHES);
    end_worker(worker);
    wait_until(umount(folder) == 0);
    assert_samples(take(profiler), TOUCHES, TOUCHED);
}

static const char *name_from_roots_perf_map(mode_t mode) {
    struct worker *worker = start_contained(WORKER, CLONE_NEWNS | CLONE_NEWPID, NULL);
    ask(worker, "cover 0 /tmp");
    ask(worker, "user %d", NOBODY);
    const char *map = text("/proc/%d/root/tmp/perf-1.map", worker->pid);
    write_file(map, text("%x %x secret\n", JIT_ADDRESS, JIT_SIZE));
    assert_return_code(chmod(map, mode), errno);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "jit %d", TOUCHES);
    return stack_in(take(profiler), .through = "touch_with")->leaf->function;
}

TEST_SOURCES(nothing_is_read_for_a_process_that_it_could_not_read) {
    assert_string_equal(name_from_roots_perf_map(0644), "secret");
    assert_string_equal(name_from_roots_perf_map(0600), "");
}

static const struct profile *profile_in_kernel(uint32_t flags) {
    require(NEEDS_ROOT);
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, flags);
    ask(worker, "kernel %d", TOUCHES);
    return take(profiler);
}

TEST_SOURCES(kernel_frames_have_names_but_no_addresses_unless_asked) {
    const struct profile *hidden = profile_in_kernel(0);
    const struct stack *stack = stack_in(hidden, .through = "vfs_read");
    for (uint32_t i = 0; i < stack->is.kernel_frames; i++) {
        assert_int_equal(stack->frames[i].address | stack->frames[i].file_offset, 0);
    }
    assert_null(strstr(rendered(hidden, PERFATTACH_FORMAT_JSON), "0xffff"));

    const struct profile *shown = profile_in_kernel(PERFATTACH_PROFILE_KERNEL_ADDRESSES);
    assert_true(stack_in(shown, .through = "vfs_read")->frames->address >> 63);
}

static int stop_profiler(void *profiler) {
    return perfattach_profiler_stop(profiler, &failure);
}

static int fail_every_other_ioctl(const struct seccomp_data *call, void *unused) {
    static int ioctls;
    (void)unused;
    return call->nr == SYS_ioctl && ++ioctls % 2 == 0 ? EIO : 0;
}

TEST_SOURCES(a_failed_stop_does_not_break_the_next_start) {
    require(NEEDS_SMP);
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    assert_true(intercept(stop_profiler, fail_every_other_ioctl, profiler) < 0);
    assert_ok(perfattach_profiler_start(profiler, &failure));
    for (int i = 0; i < usable_cpu_count(); i++) {
        cpu_set_t one = {0};
        CPU_SET((size_t)usable_cpu(i), &one);
        assert_return_code(sched_setaffinity(worker->pid, sizeof one, &one), errno);
        ask(worker, "touch %d", TOUCHES);
        assert_samples(take(profiler), TOUCHES, TOUCHED);
    }
}
