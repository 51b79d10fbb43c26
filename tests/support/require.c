/* SPDX-License-Identifier: MIT */
#include "support.h"

#include <linux/hw_breakpoint.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

static bool can_open(struct perf_event_attr attr, pid_t pid, int cpu, unsigned long flags) {
    attr.size = sizeof attr;
    attr.disabled = 1;
    const int fd = (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, flags);
    return fd >= 0 && close(fd) == 0;
}

static bool can_count(struct perf_event_attr attr) {
    attr.exclude_kernel = 1;
    attr.exclude_hv = 1;
    return can_open(attr, 0, -1, 0);
}

static bool root_sees(const char *path) {
    return machine_has(NEEDS_ROOT) && access(path, F_OK) == 0;
}

static bool has_counting(void) {
    return can_count((struct perf_event_attr){.type = PERF_TYPE_SOFTWARE});
}

static bool has_root(void) {
    const struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE};
    return geteuid() == 0 && can_open(clock, -1, usable_cpu(0), 0);
}

static bool has_unprivileged(void) {
    return read_number(PARANOID_PATH) <= 2;
}

static bool has_restricted(void) {
    return read_number(PARANOID_PATH) >= 2;
}

static bool has_bpf(void) {
    return machine_has(NEEDS_ROOT) &&
           libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_PERF_EVENT, NULL) == 1;
}

static bool has_tracepoints(void) {
    return root_sees(TRACEFS_PATH "/events/syscalls");
}

static bool has_kprobes(void) {
    return root_sees(PMUS_PATH "/kprobe");
}

static bool has_uprobes(void) {
    return root_sees(PMUS_PATH "/uprobe");
}

static bool has_breakpoints(void) {
    return can_count((struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                                              .bp_type = HW_BREAKPOINT_W,
                                              .bp_addr = (uintptr_t)&watched_word,
                                              .bp_len = sizeof watched_word});
}

/* New cgroups lack perf events until some controller has been enabled below the root. */
static bool has_cgroups(void) {
    char *path = cgroup_mount() ? text("%s/perfattach-test-XXXXXX", cgroup_mount()) : NULL;
    if (!machine_has(NEEDS_ROOT) || !path || !mkdtemp(path)) {
        return false;
    }
    const int folder = open(path, O_RDONLY | O_CLOEXEC);
    const struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE};
    const bool counts = can_open(clock, folder, usable_cpu(0), PERF_FLAG_PID_CGROUP);
    close(folder);
    rmdir(path);
    return counts;
}

static bool has_cgroup_v1(void) {
    return machine_has(NEEDS_CGROUPS) && find_mount("cgroup", "perf_event");
}

static bool has_hybrid_cgroups(void) {
    return machine_has(NEEDS_CGROUP_V1) && find_mount("cgroup2", NULL);
}

/* A guest's tests may switch the controller on. */
static bool has_cpu_quota(void) {
    const char *unified = find_mount("cgroup2", NULL);
    const char *list = machine_has(NEEDS_GUEST) ? "controllers" : "subtree_control";
    return machine_has(NEEDS_CGROUPS) &&
           (find_mount("cgroup", "cpu") ||
            (unified && strstr(read_file(text("%s/cgroup.%s", unified, list)), "cpu ")));
}

static bool has_linux_5_15(void) {
    struct utsname names;
    must(uname(&names) == 0);
    return strverscmp(names.release, "5.15") >= 0;
}

static bool has_own_bpf(void) {
    return machine_has(NEEDS_BPF) && machine_has(NEEDS_LINUX_5_15);
}

static bool has_children_lists(void) {
    return access("/proc/thread-self/children", F_OK) == 0;
}

static bool has_pmu(void) {
    return can_count((struct perf_event_attr){.type = PERF_TYPE_HARDWARE});
}

static bool has_no_pmu(void) {
    return machine_has(NEEDS_COUNTING) && !machine_has(NEEDS_PMU);
}

static bool has_smp(void) {
    return usable_cpu_count() > 1;
}

static bool has_msr(void) {
    return root_sees(PMUS_PATH "/msr/events/tsc");
}

static bool has_setuid(void) {
    return machine_has(NEEDS_MOUNTS) && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0 &&
           read_number("/proc/sys/fs/suid_dumpable") != 1;
}

static bool has_seccomp(void) {
    const uint32_t action = SECCOMP_RET_USER_NOTIF;
    return syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0;
}

static bool has_guest(void) {
    const char *mark = getenv("PERFATTACH_TEST_GUEST");
    return mark && strcmp(mark, "1") == 0;
}

static bool has_exact_pmu(void) {
    return machine_has(NEEDS_GUEST) &&
           can_count((struct perf_event_attr){.type = PERF_TYPE_HARDWARE,
                                              .config = PERF_COUNT_HW_INSTRUCTIONS});
}

/* Arm wants bit 1 of config1, which x86 ignores. Hybrid machines always use read(). */
static bool has_user_reads(void) {
    struct perf_event_attr attr = {
        .size = sizeof attr, .type = PERF_TYPE_HARDWARE, .config1 = 2, .exclude_kernel = 1};
    const int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    struct perf_event_mmap_page *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    if (page == MAP_FAILED) {
        return false;
    }
    const bool allowed = page->cap_user_rdpmc && page->cap_user_time && page->index != 0;
    munmap(page, getpagesize());
    return allowed && access(PMUS_PATH "/cpu_atom", F_OK) != 0;
}

static struct {
    const char *name;
    const char *description;
    bool (*probe)(void);
    bool probed;
    bool present;
} features[FEATURE_COUNT] = {
    [NEEDS_COUNTING] = {"counting", "leave to call perf_event_open", has_counting},
    [NEEDS_ROOT] = {"root", "root, able to count the whole system", has_root},
    [NEEDS_UNPRIVILEGED] = {"unprivileged", "perf_event_paranoid at most 2", has_unprivileged},
    [NEEDS_RESTRICTED] = {"restricted", "perf_event_paranoid at least 2", has_restricted},
    [NEEDS_BPF] = {"bpf", "root, able to load BPF programs", has_bpf},
    [NEEDS_TRACEPOINTS] = {"tracepoints", "root, and syscall tracepoints", has_tracepoints},
    [NEEDS_KPROBES] = {"kprobes", "root, and the kprobe PMU", has_kprobes},
    [NEEDS_UPROBES] = {"uprobes", "root, and the uprobe PMU", has_uprobes},
    [NEEDS_BREAKPOINTS] = {"breakpoints", "hardware breakpoints", has_breakpoints},
    [NEEDS_CGROUPS] = {"cgroups", "root, and new cgroups that take perf events", has_cgroups},
    [NEEDS_CGROUP_V1] = {"cgroup-v1", "the perf_event controller in cgroup v1", has_cgroup_v1},
    [NEEDS_HYBRID_CGROUPS] = {"hybrid-cgroups", "perf_event in cgroup v1, and cgroup2 too",
                              has_hybrid_cgroups},
    [NEEDS_CPU_QUOTA] = {"cpu-quota", "new cgroups with the cpu controller", has_cpu_quota},
    [NEEDS_LINUX_5_15] = {"linux-5.15", "BPF links, and inheritance by threads alone",
                          has_linux_5_15},
    [NEEDS_OWN_BPF] = {"own-bpf", "root, and Linux 5.15 for the library's programs", has_own_bpf},
    [NEEDS_CHILDREN_LISTS] = {"children", "CONFIG_PROC_CHILDREN", has_children_lists},
    [NEEDS_PMU] = {"pmu", "hardware counters", has_pmu},
    [NEEDS_NO_PMU] = {"no-pmu", "a machine without hardware counters", has_no_pmu},
    [NEEDS_SMP] = {"smp", "two CPUs to run on", has_smp},
    [NEEDS_MSR] = {"msr", "root, and the event msr/tsc/", has_msr},
    [NEEDS_MOUNTS] = {"mounts", "root, able to make a mount namespace", has_private_mounts},
    [NEEDS_SETUID] = {"setuid", "root, and setuid files that take effect", has_setuid},
    [NEEDS_SECCOMP] = {"seccomp", "seccomp user notification", has_seccomp},
    [NEEDS_GUEST] = {"guest", "a guest of ./dev test guest", has_guest},
    [NEEDS_EXACT_PMU] = {"exact-pmu", "the guest with an exact PMU", has_exact_pmu},
    [NEEDS_USER_READS] = {"user-reads", "a PMU that user mode may read", has_user_reads},
};

bool machine_has(enum feature feature) {
    if (!features[feature].probed) {
        features[feature].present = features[feature].probe();
        features[feature].probed = true;
    }
    return features[feature].present;
}

void require(enum feature feature) {
    if (machine_has(feature)) {
        return;
    }
    const char *name = features[feature].name;
    const char *required = getenv("PERFATTACH_TEST_REQUIRE");
    if (required && strstr(text(",%s,", required), text(",%s,", name))) {
        fail_with("missing but required: %s (%s)", name, features[feature].description);
    }
    print_message("missing: %s (%s)\n", name, features[feature].description);
    skip();
}
