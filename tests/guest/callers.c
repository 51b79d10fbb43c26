/* SPDX-License-Identifier: MIT */
#include "callers.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <sys/prctl.h>

static void become(const struct caller *caller) {
    const uint64_t bounding = caller->bounding | caller->capabilities;
    uint64_t held = 0;
    for (int bit = 0; prctl(PR_CAPBSET_READ, bit, 0, 0, 0) >= 0; bit++) {
        held |= caller->capabilities & BIT(bit);
        must((bounding & BIT(bit)) || prctl(PR_CAPBSET_DROP, bit, 0, 0, 0) == 0);
    }
    must(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0);
    become_user(caller->uid);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    const uint32_t low = held;
    const uint32_t high = held >> 32;
    struct __user_cap_data_struct sets[] = {{low, low, low}, {high, high, high}};
    must(syscall(SYS_capset, &header, sets) == 0);
    for (int bit = 0; bit < 64; bit++) {
        must(!(held & BIT(bit)) || prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, bit, 0, 0) == 0);
    }
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (caller->filter) {
        block_syscall(SYS_perf_event_open, caller->filter);
    }
}

struct job {
    struct caller caller;
    const struct check *check;
    int output;
};

/* Runs the body in a child, and gives a file with what it wrote to job->output. */
static int run_job(void (*body)(void *), struct caller caller, const struct check *check) {
    set_kernel_setting("perf_event_paranoid", caller.paranoid);
    struct job job = {caller, check, memfd_create("output", MFD_CLOEXEC)};
    run_in_child(body, &job);
    return job.output;
}

static int load_program(void) {
    const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV},
                                           {.code = BPF_JMP | BPF_EXIT}};
    return bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "Dual MIT/GPL", return_zero,
                         LENGTH(return_zero), NULL);
}

static void try_check(const struct check *check, struct perfattach_error *error) {
    const int program = check->kind == WITH_PROGRAM ? load_program() : 0;
    if (program < 0) {
        /* Loading is not the library's job, so it has no message for this. */
        assert_int_equal(program, -EPERM);
        error->reason = PERFATTACH_REASON_PERMISSION;
        return;
    }
    struct perf_set *set = NULL;
    const struct perf_set_opts *opts =
        SET_OPTS(.scope = check->scope, .pid = check->kind == OF_INIT,
                 .cgroup = check->scope == PERF_SET_SCOPE_CGROUP ? "/" : NULL,
                 .sample_hz = check->kind == WITH_PROGRAM);
    if (perf_set_open(check->events, opts, &set, error) < 0) {
        return;
    }
    if (check->kind == WITH_PROGRAM) {
        assert_ok(perf_set_attach_bpf(set, program, NULL, &failure));
    }
    start(adopt_set(set));
    /* Init sleeps. */
    assert_int_equal(total_of(set, 0).state,
                     check->kind == OF_INIT ? PERF_SET_STATE_NOT_COUNTED : PERF_SET_STATE_EXACT);
}

static void check_in_child(void *context) {
    const struct job *job = context;
    struct perfattach_error error = {0};
    become(&job->caller);
    try_check(job->check, &error);
    must(write(job->output, &error, sizeof error) == sizeof error);
}

struct perfattach_error attempt(struct caller caller, const struct check *check) {
    struct perfattach_error error;
    const int output = run_job(check_in_child, caller, check);
    assert_int_equal(pread(output, &error, sizeof error, 0), sizeof error);
    close(output);
    return error;
}

static void doctor_in_child(void *context) {
    const struct job *job = context;
    become(&job->caller);
    must(dup2(job->output, STDOUT_FILENO) == STDOUT_FILENO);
    must(execl(BIN "/perfattach", "perfattach", "doctor", "--json", NULL) == 0);
}

const char *ask_doctor(struct caller caller) {
    char lines[8192] = "";
    const int output = run_job(doctor_in_child, caller, NULL);
    assert_in_range(pread(output, lines, sizeof lines, 0), 1, sizeof lines - 1);
    close(output);
    return text("%s", lines);
}
