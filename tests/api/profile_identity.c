/* SPDX-License-Identifier: MIT */
/* A name comes only from the bytes that ran. The worker's twin lends plausible wrong ones. */
#include "support/profiles.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

static struct worker *worker;
static const char *program;
static void (*stalled_work)(void);

static void stop_parent_and_work(long unused) {
    (void)unused;
    must(kill(getppid(), SIGSTOP) == 0);
    const char *status = text("/proc/%d/status", getppid());
    wait_until(strstr(read_file(status), "(stopped)"));
    stalled_work();
    must(kill(getppid(), SIGCONT) == 0);
}

/* Has another process do the work while this one, with its profiler, gets no CPU. */
static void while_stalled(void (*work)(void)) {
    stalled_work = work;
    run_on(spawn_process(NULL), stop_parent_and_work, 0);
}

static void flood_and_load_the_twin(void) {
    ask(worker, "map 20000");
    ask(worker, "library %d %s", TOUCHES, TWIN_PLUGIN);
}

static void lose_mapping_records(__attribute__((unused)) void *unused) {
    worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(
        OF_PROCESS(worker->pid), .event = "page-faults:u", .sample_period = 1, .stack_bytes = 512));
    ask(worker, "library %d %s", TOUCHES, PLUGIN);
    const uint64_t address = stack_in(take(profiler), TOUCHED)->leaf->address;
    while_stalled(flood_and_load_the_twin);
    const struct profile *profile = take(profiler);
    assert_int_equal(profile->stacks->leaf->address, address);
    assert_samples(profile, 0, TOUCHED);
    assert_true(has_note(profile, "faster than it could be followed"));

    ask(worker, "library %d %s", TOUCHES, TWIN_PLUGIN);
    assert_samples(take(profiler), TOUCHES, TOUCHED_IN_TWIN);
}

TEST_SOURCES(after_lost_records_a_library_does_not_name_its_successor) {
    run_in_child(lose_mapping_records, NULL);
}

static void run_and_overwrite(void) {
    ask(worker, "library %d %s", TOUCHES, program);
    copy_file(TWIN_PLUGIN, program);
}

/* Most file systems give the new file the old one's inode number. */
static void run_and_recreate(void) {
    ask(worker, "library %d %s", TOUCHES, program);
    must(unlink(program) == 0);
    copy_file(TWIN_PLUGIN, program);
}

static void remove_file(void *path) {
    unlink(path);
}

static void change_before_the_first_look(void *work) {
    char *path = text(P_tmpdir "/perfattach-test-%d.so", getpid());
    defer(remove_file, path);
    program = copy_file(PLUGIN, path);
    worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    while_stalled((void (*)(void))work);
    const struct profile *profile = take(profiler);
    const struct stack *stack = stack_in(profile, .file = program);
    assert_int_equal(stack->is.count, TOUCHES);
    assert_string_equal(stack->leaf->function, "");
    assert_string_equal(stack->leaf->build_id, "");
    assert_true(has_note(profile, program));
}

TEST_SOURCES(a_file_that_was_overwritten_since_it_ran_lends_no_names) {
    run_in_child(change_before_the_first_look, (void *)run_and_overwrite);
}

TEST_SOURCES(a_new_file_with_the_inode_number_of_one_that_ran_lends_no_names) {
    run_in_child(change_before_the_first_look, (void *)run_and_recreate);
}

/* Each program ends within three ticks of being written, and is then overwritten or left. */
TEST_SOURCES(programs_that_run_as_soon_as_they_are_written_have_their_own_names_or_none) {
    enum { ROUNDS = 20 };
    const char *folder = make_scratch_folder();
    worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, PERFATTACH_PROFILE_CHILDREN);
    for (int round = 0; round < ROUNDS; round++) {
        program = text("%s/%d", folder, round);
        copy_file(WORKER, program);
        ask(worker, "run-briefly 1 %s", program);
        copy_file(TWIN, program);
        ask(worker, "run-briefly 2 %s", program);
    }
    const struct profile *profile = take(profiler);
    uint64_t named = 0;
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        if (strcmp(profile->stacks[i].leaf->function, "touch_other") == 0) {
            assert_int_equal(profile->stacks[i].is.count, 2);
            named++;
        }
    }
    assert_in_range(named, 1, ROUNDS);
}

TEST_SOURCES(a_write_that_keeps_the_build_id_costs_the_names_but_a_chmod_does_not) {
    worker = start_worker(WORKER);
    program = copy_file(PLUGIN, text("%s/plugin.so", make_scratch_folder()));
    usleep(50000);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "library %d %s", TOUCHES, program);
    wait_until(progress_of(profiler).reported >= TOUCHES);
    assert_return_code(chmod(program, 0555), errno);
    assert_samples(take(profiler), TOUCHES, TOUCHED);

    ask(worker, "library %d %s", TOUCHES, program);
    wait_until(progress_of(profiler).reported >= TOUCHES);
    assert_return_code(chmod(program, 0755), errno);
    assert_int_equal(write(close_later(open(program, O_WRONLY | O_APPEND)), "", 1), 1);
    const struct profile *profile = take(profiler);
    assert_samples(profile, 0, TOUCHED);
    assert_true(has_note(profile, program));
}

TEST_SOURCES(a_perf_map_that_is_written_long_after_its_thread_has_ended_gives_names) {
    worker = start_worker(WORKER);
    char *map = text("/tmp/perf-%d.map", worker->pid);
    defer(remove_file, map);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "jit-thread");
    usleep(2200000); /* Longer than the files of an ended thread stay open. */
    must(dprintf(close_later(open(map, O_WRONLY | O_CREAT | O_TRUNC, 0644)), "%lx %x late\n",
                 (long)JIT_ADDRESS, JIT_SIZE) > 0);
    assert_samples(take(profiler), TOUCHES, .leaf = "late");
}

TEST_SOURCES(a_program_that_appends_to_an_earlier_ones_perf_map_gets_none_of_its_names) {
    worker = start_worker(WORKER);
    char *map = text("/tmp/perf-%d.map", worker->pid);
    defer(remove_file, map);
    const int file = close_later(open(map, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0644));
    must(dprintf(file, "%lx %x stale\n", (long)JIT_ADDRESS, JIT_SIZE) > 0);
    usleep(50000); /* File times are coarse. */
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "exec 0 %s", TWIN);
    must(dprintf(file, "1000 10 own\n") > 0);
    ask(worker, "jit %d", TOUCHES);
    const struct profile *profile = take(profiler);
    assert_samples(profile, 0, .leaf = "stale");
    assert_true(has_note(profile, map));
}

static ino_t inode_of(const char *path) {
    struct stat status;
    assert_return_code(stat(path, &status), errno);
    return status.st_ino;
}

/* Each is looked at both while it is mapped and when it no longer is. */
static void assert_kept_apart(const char *first, const char *twin) {
    worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "library 11 %s", first);
    ask(worker, "library 12 %s", twin);
    ask(worker, "library 13 %s", first);
    const struct profile *profile = take(profiler);
    assert_samples(profile, 24, TOUCHED, .file = first);
    assert_samples(profile, 12, TOUCHED_IN_TWIN, .file = twin);
    close_profiler(profiler);
    end_worker(worker);
}

static void unmount(void *path) {
    umount2(path, MNT_DETACH);
}

TEST_SOURCES(equal_inode_numbers_in_an_overlays_layers_are_kept_apart) {
    const char *layers[] = {make_scratch_folder(), make_scratch_folder()};
    assert_int_equal(inode_of(copy_file(PLUGIN, text("%s/first.so", layers[0]))),
                     inode_of(copy_file(TWIN_PLUGIN, text("%s/twin.so", layers[1]))));
    for (int xino = 0; xino <= 1; xino++) {
        char *merged = text("%s", make_scratch_folder());
        if (mount("overlay", merged, "overlay", 0,
                  text("lowerdir=%s:%s,xino=%s", layers[0], layers[1], xino ? "on" : "off")) != 0) {
            print_message("missing: overlayfs\n");
            skip();
        }
        defer(unmount, text("%s", merged));
        assert_kept_apart(text("%s/first.so", merged), text("%s/twin.so", merged));
    }
}

TEST_SOURCES(equal_inode_numbers_in_btrfs_subvolumes_are_kept_apart) {
    const char *folder = make_scratch_folder();
    const char *commands =
        text("cd %s && truncate -s 120M disk && mkdir top && mkfs.btrfs disk && mount disk top && "
             "btrfs subvolume create top/a && btrfs subvolume create top/b",
             folder);
    if (system(text("(%s) >/dev/null", commands)) != 0) { /* NOLINT(cert-env33-c) */
        print_message("missing: btrfs, its tools, or a loop device\n");
        skip();
    }
    const char *first = copy_file(PLUGIN, text("%s/top/a/plugin.so", folder));
    const char *twin = copy_file(TWIN_PLUGIN, text("%s/top/b/plugin.so", folder));
    assert_int_equal(inode_of(first), inode_of(twin));
    assert_kept_apart(first, twin);
}
