/* SPDX-License-Identifier: MIT */
/* Names from other people's files, however they were linked, broken or planted. */
#include "support/profiles.h"

#include <link.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* Moves it to the cgroup, and has it touch pages there. */
static struct worker *run_in(const char *cgroup, const char *program) {
    struct worker *worker = start_worker(program);
    move_to_cgroup(cgroup, worker->pid);
    ask(worker, "touch %d", TOUCHES);
    return worker;
}

TEST_SOURCES(names_are_the_same_at_any_address_and_from_any_linker) {
    const char *cgroup = make_cgroup(NULL);
    struct perfattach_profiler *profiler = start_profiler(PROFILER(OF_CGROUP(cgroup), EACH_FAULT));
    const char *programs[] = {WORKER, WORKER, LAYOUTS};
    uint64_t addresses[LENGTH(programs)];
    for (size_t i = 0; i < LENGTH(programs); i++) {
        const pid_t pid = run_in(cgroup, programs[i])->pid;
        const struct profile *profile = take(profiler);
        assert_samples(profile, TOUCHES, TOUCHED, .through = "main", .pid = pid);
        const struct perfattach_frame *leaf = stack_in(profile, TOUCHED)->leaf;
        assert_string_equal(leaf[1].function, "touch_with");
        addresses[i] = leaf->address;

        uint32_t in_file = 0;
        uint32_t in_memory = 1;
        const int memory = close_later(open(text("/proc/%d/mem", pid), O_RDONLY));
        const int file = close_later(open(programs[i], O_RDONLY));
        assert_int_equal(pread(file, &in_file, 4, leaf->file_offset), 4);
        assert_int_equal(pread(memory, &in_memory, 4, leaf->address), 4);
        assert_int_equal(in_file, in_memory);
    }
    assert_int_not_equal(addresses[0], addresses[1]);
}

TEST_SOURCES(an_address_with_no_symbol_is_not_given_its_neighbours_name) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    const char *stripped = FIXTURES "/libtouch_stripped.so";
    ask(worker, "library %d %s", TOUCHES, stripped);
    const struct profile *profile = take(profiler);
    const struct stack *stack = stack_in(profile, .file = stripped, .through = "touch_with");
    assert_int_equal(stack->is.count, TOUCHES);
    assert_string_equal(stack->leaf->function, "");
    assert_non_null(strstr(
        rendered(profile, PERFATTACH_FORMAT_FOLDED),
        text("stripped.so+%#jx ", (uintmax_t)(stack->leaf->file_offset - stack->leaf->offset))));
}

TEST_SOURCES(a_library_that_is_deleted_or_overwritten_has_the_names_of_what_ran) {
    const char *path = text("%s/plugin.so", make_scratch_folder());
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "library 11 %s", copy_file(PLUGIN, path));
    const struct stack *first = stack_in(take(profiler), TOUCHED, .file = path);
    ask(worker, "library 12 %s", copy_file(TWIN_PLUGIN, path));
    const struct stack *second = stack_in(take(profiler), TOUCHED_IN_TWIN, .file = path);
    assert_int_equal(first->is.count, 11);
    assert_int_equal(second->is.count, 12);
    assert_string_not_equal(first->leaf->build_id, second->leaf->build_id);

    /* The collector may or may not have opened it in time, but must not take the new one for it. */
    ask(worker, "library 13 %s", path);
    assert_return_code(unlink(path), errno);
    copy_file(PLUGIN, path);
    const struct profile *profile = take(profiler);
    assert_samples(profile, 0, TOUCHED);
    assert_int_equal(stack_in(profile, .file = path)->is.count, 13);
}

/* The loader reads none of what this spoils, so the program still runs. */
static void spoil(const char *path, int way) {
    const int fd = open(path, O_RDWR | O_CLOEXEC);
    ElfW(Ehdr) header;
    assert_int_equal(pread(fd, &header, sizeof header, 0), sizeof header);
    for (int i = 0; i < header.e_shnum; i++) {
        const off_t at = (off_t)(header.e_shoff + (i * sizeof(ElfW(Shdr))));
        ElfW(Shdr) section;
        assert_int_equal(pread(fd, &section, sizeof section, at), sizeof section);
        section.sh_size = way == 0 ? UINT64_MAX / 2 : section.sh_size;
        section.sh_offset = way == 1 ? UINT64_MAX - 8 : section.sh_offset;
        section.sh_link = way == 2 ? 0xffff : section.sh_link;
        section.sh_entsize = way == 3 ? 0 : section.sh_entsize;
        assert_int_equal(pwrite(fd, &section, sizeof section, at), sizeof section);
    }
    if (way == 4) {
        assert_return_code(ftruncate(fd, (off_t)header.e_shoff + 100), errno);
    }
    close(fd);
}

TEST_SOURCES(a_corrupt_program_costs_only_its_names) {
    const char *folder = make_scratch_folder();
    const char *cgroup = make_cgroup(NULL);
    struct perfattach_profiler *profiler = start_profiler(
        PROFILER(OF_CGROUP(cgroup), EACH_FAULT, .flags = PERFATTACH_PROFILE_SOURCE_LINES));
    for (int way = 0; way < 5; way++) {
        const char *path = copy_file(WORKER, text("%s/spoilt%d", folder, way));
        spoil(path, way);
        run_in(cgroup, path);
        const struct stack *stack = stack_in(take(profiler), .file = path);
        assert_int_equal(stack->is.count, TOUCHES);
        const char *name = stack->leaf->function;
        assert_true(!*name || !strcmp(name, "touch_first") || !strcmp(name, "store_inline"));
    }
    run_in(cgroup, TWIN);
    assert_samples(take(profiler), TOUCHES, .through = "touch_other");
}

TEST_SOURCES(a_program_that_is_truncated_after_it_was_sampled_costs_only_its_names) {
    const char *path = copy_file(WORKER, text("%s/program", make_scratch_folder()));
    struct worker *worker = start_worker(path);
    struct perfattach_profiler *profiler =
        watch_faults(worker->pid, PERFATTACH_PROFILE_SOURCE_LINES);
    ask(worker, "touch %d", TOUCHES);
    wait_until(progress_of(profiler).reported >= TOUCHES);
    end_worker(worker);
    assert_return_code(truncate(path, 100), errno);
    assert_int_equal(stack_in(take(profiler), .file = path)->is.count, TOUCHES);
}

TEST_SOURCES(a_program_that_is_overwritten_before_the_take_lends_no_names) {
    const char *path = copy_file(WORKER, text("%s/program", make_scratch_folder()));
    struct worker *worker = start_worker(path);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "touch %d", TOUCHES);
    wait_until(progress_of(profiler).reported >= TOUCHES);
    end_worker(worker);
    copy_file(TWIN, path);
    assert_string_equal(stack_in(take(profiler), .file = path)->leaf->function, "");
}

static void sample_without_descriptors_and_then_with(__attribute__((unused)) void *unused) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    assert_return_code(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, limit.rlim_max}), errno);
    ask(worker, "touch %d", TOUCHES);
    wait_until(progress_of(profiler).reported + progress_of(profiler).lost >= TOUCHES);
    assert_return_code(setrlimit(RLIMIT_NOFILE, &limit), errno);
    const struct profile *profile = take(profiler);
    assert_samples(profile, 0, TOUCHED);
    assert_true(has_note(profile, "RLIMIT_NOFILE"));
    assert_int_equal(profile->info.lost_memory, 0);
    wait_until((ask(worker, "touch 1"), usleep(50000), samples_in(take(profiler), TOUCHED) > 0));
}

TEST_SOURCES(names_come_back_after_a_lack_of_descriptors) {
    run_in_child(sample_without_descriptors_and_then_with, NULL);
}

/* Starts a container with a /tmp of its own, and gives the way to its perf map. */
static const char *start_jit(struct worker **worker) {
    *worker = start_contained(WORKER, CLONE_NEWNS | CLONE_NEWPID, NULL);
    ask(*worker, "cover 0 /tmp");
    return text("/proc/%d/root/tmp/perf-1.map", (*worker)->pid);
}

static const char *map_line(const char *name) {
    return text("%x %x %s\n", JIT_ADDRESS, JIT_SIZE, name);
}

static const struct profile *profile_jit(struct worker *worker) {
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "jit %d", TOUCHES);
    const struct profile *profile = take(profiler);
    close_profiler(profiler);
    assert_int_equal(profile->stacks->is.count, TOUCHES);
    assert_int_equal(profile->stacks->leaf->address, JIT_ADDRESS);
    return profile;
}

TEST_SOURCES(generated_code_is_named_from_the_containers_perf_map_even_after_its_end) {
    struct worker *worker = NULL;
    const char *map = start_jit(&worker);
    write_file(map, text("%s%s", map_line("stale"), map_line("JS:*hot app.js:1:2")));
    let_ticks_pass();
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "jit %d", TOUCHES);
    wait_until(progress_of(profiler).reported >= TOUCHES);
    end_worker(worker);
    assert_samples(take(profiler), TOUCHES, .leaf = "JS:*hot app.js:1:2", .through = "main");
}

TEST_SOURCES(a_profile_and_the_symbolizer_know_generated_code_as_jit) {
    struct worker *worker = NULL;
    const char *map = start_jit(&worker);
    write_file(map, map_line("hot"));
    let_ticks_pass();
    const struct perfattach_frame *leaf = profile_jit(worker)->stacks->leaf;
    assert_int_equal(leaf[0].flags, PERFATTACH_FRAME_JIT);
    assert_string_equal(leaf[0].runtime, "");
    assert_int_equal(leaf[1].flags, 0);

    const struct perfattach_name_opts opts = {.size = sizeof opts, .pid = worker->pid};
    struct perfattach_symbolizer *symbolizer = NULL;
    struct perfattach_names *names = NULL;
    struct perfattach_frame frame;
    assert_int_equal(perfattach_symbolizer_open(NULL, &symbolizer, NULL), 0);
    assert_int_equal(perfattach_symbolizer_name(symbolizer, &leaf->address, 1, &opts, &names, NULL),
                     1);
    assert_int_equal(perfattach_names_get_frames(names, &frame, 1, sizeof frame, NULL), 1);
    assert_string_equal(frame.function, "hot");
    assert_int_equal(frame.flags, PERFATTACH_FRAME_JIT);
    perfattach_names_close(names);
    perfattach_symbolizer_close(symbolizer);
}

TEST_SOURCES(a_fifo_or_a_link_out_of_the_root_as_a_perf_map_costs_only_names) {
    const char *outside = text("%s/secret", make_scratch_folder());
    write_file(outside, map_line("secret"));
    struct worker *worker = NULL;
    const char *map = start_jit(&worker);
    const char *links[] = {outside, text("/proc/%d/root%s", getpid(), outside), "/dev/zero"};
    for (size_t i = 0; i <= LENGTH(links); i++) {
        assert_return_code(i < LENGTH(links) ? symlink(links[i], map) : mkfifo(map, 0666), errno);
        assert_string_equal(profile_jit(worker)->stacks->leaf->function, "");
        assert_return_code(unlink(map), errno);
    }
}

static int occurrences(const char *string, char wanted) {
    int count = 0;
    for (; *string; string++) {
        count += *string == wanted;
    }
    return count;
}

static void assert_stays_text(const struct profile *profile) {
    int separators = 0;
    for (uint32_t i = 0; i < profile->info.stacks; i++) {
        separators += (int)profile->stacks[i].is.user_frames;
    }
    const char *folded = rendered(profile, PERFATTACH_FORMAT_FOLDED);
    assert_int_equal(occurrences(folded, '\n'), profile->info.stacks);
    assert_int_equal(occurrences(folded, ';'), separators);
    for (uint32_t format = PERFATTACH_FORMAT_FOLDED; format <= PERFATTACH_FORMAT_SVG; format++) {
        assert_null(strpbrk(rendered(profile, format), "\033\377"));
    }
    assert_null(strstr(rendered(profile, PERFATTACH_FORMAT_SVG), "<b>"));
}

#define HOSTILE "a;<b>\"\033[0m\377"

TEST_SOURCES(hostile_names_of_threads_files_and_functions_stay_text) {
    const char *path = copy_file(WORKER, text("%s/\n" HOSTILE, make_scratch_folder()));
    struct worker *worker = start_contained(path, CLONE_NEWNS | CLONE_NEWPID, NULL);
    ask(worker, "cover 0 /tmp");
    write_file(text("/proc/%d/root/tmp/perf-1.map", worker->pid), map_line(HOSTILE));
    let_ticks_pass();
    ask(worker, "jit 1");
    const struct profile *profile = profile_jit(worker);
    const struct stack *stack = stack_in(profile, .through = "main");
    const char *names[] = {stack->is.comm, stack->is.executable, stack->leaf->function,
                           stack->leaf[1].file};
    for (size_t i = 0; i < LENGTH(names); i++) {
        assert_non_null(strstr(names[i], "a;<b>\""));
        assert_null(strpbrk(names[i], "\n\033\377"));
    }
    assert_stays_text(profile);
}

static void rename_and_touch(long number) {
    must(prctl(PR_SET_NAME, number == 1 ? "first name" : "second name") == 0);
    touch(number);
}

TEST_SOURCES(a_sample_has_the_name_that_its_thread_had_at_the_time) {
    struct target *process = spawn_process(NULL);
    struct perfattach_profiler *profiler = watch_faults(id_of(process), 0);
    run_on(process, rename_and_touch, 1);
    run_on(process, rename_and_touch, 2);
    const struct profile *profile = take(profiler);
    assert_samples(profile, 1, TOUCHED, .comm = "first name");
    assert_samples(profile, 2, TOUCHED, .comm = "second name");
}

TEST_SOURCES(stacks_are_whole_at_musls_entry_points) {
    if (access(FIXTURES "/worker_musl", F_OK) != 0) {
        print_message("missing: musl-gcc\n");
        skip();
    }
    struct worker *worker = start_worker(FIXTURES "/worker_musl");
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "touch 1");
    ask(worker, "threads 1");
    const struct profile *profile = take(profiler);
    assert_int_equal(stack_in(profile, TOUCHED, .through = "main")->is.end,
                     PERFATTACH_STACK_COMPLETE);
    assert_int_equal(stack_in(profile, TOUCHED, .through = "touch_once")->is.end,
                     PERFATTACH_STACK_COMPLETE);
}
