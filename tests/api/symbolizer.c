/* SPDX-License-Identifier: MIT */
/* Naming the addresses of a process, a file and the kernel. */
#include "support/profiles.h"

#include <sched.h>

#define NAMING(...)                                                                                \
    (&(struct perfattach_name_opts){.size = sizeof(struct perfattach_name_opts), __VA_ARGS__})

static struct perfattach_frame frames[16];
static struct perfattach_error notes[16];

static void close_symbolizer(void *symbolizer) {
    perfattach_symbolizer_close(symbolizer);
}

static void close_names(void *names) {
    perfattach_names_close(names);
}

static struct perfattach_symbolizer *open_symbolizer(uint32_t flags) {
    const struct perfattach_symbolizer_opts opts = {.size = sizeof opts, .flags = flags};
    struct perfattach_symbolizer *symbolizer = NULL;
    assert_ok(perfattach_symbolizer_open(&opts, &symbolizer, &failure));
    defer(close_symbolizer, symbolizer);
    return symbolizer;
}

/* Fills `frames` and `notes`, and gives the functions, with "?" for none and spaces between. */
static const char *name_all(struct perfattach_symbolizer *symbolizer, const uint64_t *addresses,
                            size_t count, const struct perfattach_name_opts *opts) {
    struct perfattach_names *names = NULL;
    const int length =
        assert_ok(perfattach_symbolizer_name(symbolizer, addresses, count, opts, &names, &failure));
    defer(close_names, names);
    memset(notes, 0, sizeof notes);
    assert_int_equal(perfattach_names_get_frames(names, INTO(frames), NULL), length);
    assert_ok(perfattach_names_get_notes(names, notes, LENGTH(notes), &failure));
    const char *all = "";
    for (int i = 0; i < length; i++) {
        all = text("%s%s%s", all, i > 0 ? " " : "", *frames[i].function ? frames[i].function : "?");
    }
    return all;
}

static const char *name_one(struct perfattach_symbolizer *symbolizer, uint64_t address,
                            const struct perfattach_name_opts *opts) {
    return name_all(symbolizer, &address, 1, opts);
}

static int try_naming(struct perfattach_symbolizer *symbolizer,
                      const struct perfattach_name_opts *opts) {
    struct perfattach_names *names = NULL;
    const int result = perfattach_symbolizer_name(symbolizer, NULL, 0, opts, &names, &failure);
    perfattach_names_close(names);
    return result;
}

static uint64_t caller;
static int lines[2];

__attribute__((noinline)) static void note_caller(void) {
    caller = (uintptr_t)__builtin_return_address(0);
}

__attribute__((always_inline)) static inline void inner(void) {
    note_caller(), lines[0] = __LINE__;
}

__attribute__((noinline)) static void outer(void) {
    inner(), lines[1] = __LINE__;
}

TEST(a_return_address_has_its_inlined_frames_and_lines_however_often_it_is_named) {
    struct perfattach_symbolizer *symbolizer = open_symbolizer(0);
    outer();
    for (int round = 0; round < 3; round++) {
        const uint64_t stack[] = {(uintptr_t)note_caller, caller, 8, caller};
        assert_string_equal(
            name_all(symbolizer, stack, LENGTH(stack), NAMING(.flags = PERFATTACH_NAME_STACK)),
            "note_caller inner outer ? inner outer");
        assert_true(frames[1].flags == PERFATTACH_FRAME_INLINED && frames[1].address == caller);
        assert_true(frames[1].line == (uint32_t)lines[0] && frames[2].line == (uint32_t)lines[1]);
        assert_int_equal(frames[2].offset, caller - (uintptr_t)outer);
        assert_non_null(strstr(frames[2].source_file, "symbolizer.c"));
        assert_string_equal(frames[2].file, own_executable());
    }
    const struct perfattach_name_opts *in_file =
        NAMING(.flags = PERFATTACH_NAME_RETURNS, .space = PERFATTACH_ADDRESSES_FILE_OFFSETS,
               .path = own_executable());
    const uint64_t offset = frames[2].file_offset;
    assert_string_equal(name_one(symbolizer, offset, in_file), "inner outer");
    assert_string_equal(name_one(open_symbolizer(PERFATTACH_SYMBOLIZER_NO_LINES), offset, in_file),
                        "outer");
}

static uint64_t address_of_a_touch(struct worker *worker) {
    use_source(PERFATTACH_SOURCE_RING);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "touch 1");
    return stack_in(take(profiler), TOUCHED)->leaf->address;
}

TEST(a_container_is_named_by_its_own_files_even_just_after_its_exit) {
    const char *path = copy_file(TWIN, text("%s/program", make_scratch_folder()));
    struct worker *worker = start_contained(path, CLONE_NEWNS, WORKER);
    const struct perfattach_name_opts *opts = NAMING(.pid = worker->pid);
    const uint64_t address = address_of_a_touch(worker);
    struct perfattach_symbolizer *symbolizer = open_symbolizer(PERFATTACH_SYMBOLIZER_NO_LINES);
    assert_string_equal(name_one(symbolizer, address, opts), "touch_first");
    assert_string_equal(frames[0].build_id, "0123456789abcdef");

    end_worker(worker);
    assert_string_equal(name_one(symbolizer, address, opts), "touch_first");
    assert_int_equal(notes[0].reason, PERFATTACH_REASON_NO_TARGET);
    assert_refused(try_naming(open_symbolizer(PERFATTACH_SYMBOLIZER_NO_LINES), opts), NO_TARGET);
}

TEST(a_file_that_is_overwritten_gets_its_new_names_and_the_host_keeps_its_lock) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_symbolizer *symbolizer = open_symbolizer(PERFATTACH_SYMBOLIZER_NO_LINES);
    name_one(symbolizer, address_of_a_touch(worker), NAMING(.pid = worker->pid));
    const uint64_t offset = frames[0].file_offset;

    const char *path = copy_file(WORKER, text("%s/program", make_scratch_folder()));
    const struct perfattach_name_opts *opts =
        NAMING(.space = PERFATTACH_ADDRESSES_FILE_OFFSETS, .path = path);
    assert_string_equal(name_one(symbolizer, offset, opts), "touch_first");
    let_ticks_pass();
    copy_file(TWIN, path);
    const int file = lock_file(path);
    const char *name = name_one(symbolizer, offset, opts);
    assert_string_not_equal(name, "touch_first");
    assert_string_equal(name,
                        name_one(open_symbolizer(PERFATTACH_SYMBOLIZER_NO_LINES), offset, opts));
    undo_now(symbolizer);
    assert_true(is_locked(file));
}

TEST(kernel_addresses_are_named_alone_or_among_a_process_s) {
    require(NEEDS_ROOT);
    FILE *symbols = fopen("/proc/kallsyms", "re");
    char line[512] = "";
    while (symbols && fgets(line, sizeof line, symbols) && !strstr(line, " T vfs_read\n")) {
    }
    must(symbols && fclose(symbols) == 0);
    const uint64_t addresses[] = {strtoull(line, NULL, 16) + 4, (uintptr_t)outer};
    struct perfattach_symbolizer *symbolizer = open_symbolizer(PERFATTACH_SYMBOLIZER_NO_LINES);
    assert_string_equal(name_all(symbolizer, addresses, 2, NULL), "vfs_read outer");
    assert_true(frames[0].offset == 4 && frames[0].flags == PERFATTACH_FRAME_KERNEL);
    assert_string_equal(
        name_all(symbolizer, addresses, 2, NAMING(.space = PERFATTACH_ADDRESSES_KERNEL)),
        "vfs_read ?");
}

static void name_another_users_process(void) {
    assert_refused(try_naming(open_symbolizer(0), NAMING(.pid = getppid())), PERMISSION);
    assert_says("CAP_SYS_PTRACE");
}

static void use_parents_symbolizer(void *symbolizer) {
    assert_refused(try_naming(symbolizer, NULL), FORKED);
    perfattach_symbolizer_close(symbolizer);
}

TEST(bad_requests_are_refused) {
    struct perfattach_symbolizer *symbolizer = open_symbolizer(0);
    struct perfattach_names *names = NULL;
    const uint32_t file = PERFATTACH_ADDRESSES_FILE_VIRTUAL;
    assert_refused(try_naming(symbolizer, NAMING(.space = 9)), INVALID_ARGUMENT);
    assert_refused(try_naming(symbolizer, NAMING(.space = file)), INVALID_ARGUMENT);
    assert_refused(try_naming(symbolizer, NAMING(.path = WORKER)), INVALID_ARGUMENT);
    assert_refused(try_naming(symbolizer, NAMING(.space = file, .path = "/nowhere")), NO_TARGET);
    assert_refused(try_naming(symbolizer, NAMING(.space = file, .path = "/dev/zero")),
                   INVALID_ARGUMENT);
    assert_refused(try_naming(symbolizer, NAMING(.pid = INT32_MAX)), NO_TARGET);
    assert_refused(perfattach_symbolizer_name(symbolizer, &caller,
                                              PERFATTACH_SYMBOLIZER_MAX_ADDRESSES + 1, NULL, &names,
                                              &failure),
                   LIMIT);
    run_in_child(use_parents_symbolizer, symbolizer);
    undo_now(symbolizer);
    run_as_user(name_another_users_process);
}
