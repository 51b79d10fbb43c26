/* SPDX-License-Identifier: MIT */
/* Whole, named stacks in code that is not compiled and mapped as usual. */
#include "support/profiles.h"

#include <sys/sendfile.h>

static const struct profile *profile_command(const char *command, const char *argument) {
    struct worker *worker = start_worker(WORKER);
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "%s %d %s", command, TOUCHES, argument);
    return take(profiler);
}

/* Gives the innermost frame. */
static const struct perfattach_frame *whole_stack(const struct profile *profile, const char *leaf) {
    assert_samples(profile, TOUCHES, .leaf = leaf, .through = "touch_with");
    const struct stack *stack = stack_in(profile, .leaf = leaf);
    assert_int_equal(stack->is.end, PERFATTACH_STACK_COMPLETE);
    assert_string_equal(stack->leaf[stack->is.user_frames - 1].function, "_start");
    return stack->leaf;
}

TEST_SOURCES(a_trampoline_with_no_frame_pointer_hides_no_caller) {
    const struct perfattach_frame *leaf =
        whole_stack(profile_command("trampoline", ""), "touch_first");
    assert_in_range(leaf[1].address, JIT_ADDRESS, JIT_ADDRESS + 16);
    assert_string_equal(leaf[2].function, "touch_with");
}

TEST_SOURCES(code_that_is_moved_to_anonymous_memory_keeps_its_names) {
    assert_string_equal(whole_stack(profile_command("moved", TWIN_PLUGIN), "touch_other")->file,
                        TWIN_PLUGIN);
}

TEST_SOURCES(a_library_inside_an_archive_is_named) {
    const char *path = text("%s/archive.zip", make_scratch_folder());
    const int archive = close_later(open(path, O_WRONLY | O_CREAT, 0644));
    assert_int_equal(lseek(archive, ARCHIVE_OFFSET, SEEK_SET), ARCHIVE_OFFSET);
    assert_true(sendfile(archive, close_later(open(WORKER, O_RDONLY)), NULL, 1 << 30) > 0);
    assert_string_equal(whole_stack(profile_command("archive", path), "touch_first")->file, path);
}

#ifdef __x86_64__
TEST_SOURCES(assembly_with_odd_wrong_or_no_cfi_has_its_callers) {
    const struct profile *profile = profile_command("assembly", "");
    const char *functions[] = {"with_cfi_in_red_zone", "with_wrong_cfi", "without_cfi"};
    for (size_t i = 0; i < LENGTH(functions); i++) {
        assert_string_equal(whole_stack(profile, functions[i])[1].function, "call_assembly");
    }
}
#endif

TEST_SOURCES(a_process_whose_main_thread_has_ended_is_named_from_the_first_sample) {
    struct worker *worker = start_worker(WORKER);
    ask(worker, "end-main");
    const char *status = text("/proc/%d/status", worker->pid);
    wait_until(strstr(read_file(status), "zombie"));
    struct perfattach_profiler *profiler = watch_faults(worker->pid, 0);
    ask(worker, "touch %d", TOUCHES);
    const struct profile *profile = take(profiler);
    assert_samples(profile, TOUCHES, TOUCHED, .through = "serve");
    assert_int_equal(stack_in(profile, TOUCHED)->is.end, PERFATTACH_STACK_COMPLETE);
}
