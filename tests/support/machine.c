/* SPDX-License-Identifier: MIT */
#include "support.h"

#include <dirent.h>
#include <limits.h>
#include <mntent.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

static cpu_set_t usable;
static bool private_mounts;

void prepare_machine(void) {
    must(sched_getaffinity(0, sizeof usable, &usable) == 0);
    /* While the kernel splits a huge page, its memory is absent: that makes faults which no test
     * asked for, and their samples cannot read it. Workers inherit this. */
    must(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    private_mounts =
        unshare(CLONE_NEWNS) == 0 && mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
    if (private_mounts && access(TRACEFS_PATH "/events", F_OK) != 0) {
        mount("tracefs", TRACEFS_PATH, "tracefs", 0, NULL);
    }
}

bool has_private_mounts(void) {
    return private_mounts;
}

const char *read_file(const char *path) {
    static char content[4096];
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = 0;
    if (fd >= 0) {
        length = read(fd, content, sizeof content - 1);
        close(fd);
    }
    content[length > 0 ? length : 0] = '\0';
    return content;
}

long read_number(const char *path) {
    const char *content = read_file(path);
    char *end = NULL;
    const long number = strtol(content, &end, 10);
    if (end == content) {
        fail_with("%s holds no number", path);
    }
    return number;
}

void write_file(const char *path, const char *content) {
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0 || write(fd, content, strlen(content)) < 0) {
        fail_with("cannot write %s: %s", path, strerror(errno));
    }
    close(fd);
}

int count_entries(const char *path) {
    DIR *folder = opendir(path);
    if (!folder) {
        fail_with("cannot list %s: %s", path, strerror(errno));
    }
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        count += entry->d_name[0] != '.';
    }
    closedir(folder);
    return count;
}

/* Less the one that lists them. */
int count_fds(void) {
    return count_entries("/proc/self/fd") - 1;
}

int count_threads(void) {
    return count_entries("/proc/self/task");
}

int count_kernel_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) {
        fail_with("cannot list mappings: %s", strerror(errno));
    }
    int count = 0;
    for (char line[PATH_MAX]; fgets(line, sizeof line, maps);) {
        count += strstr(line, "anon_inode:") != NULL;
    }
    (void)fclose(maps);
    return count;
}

const char *own_executable(void) {
    static char path[PATH_MAX];
    must(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
    return path;
}

/* Not sysconf(), which with musl counts the caller's affinity. */
int online_cpu_count(void) {
    int count = 0;
    FILE *stat = fopen("/proc/stat", "re");
    must(stat != NULL);
    for (char line[256]; fgets(line, sizeof line, stat) && strncmp(line, "cpu", 3) == 0;) {
        count += line[3] != ' ';
    }
    (void)fclose(stat);
    return count;
}

int usable_cpu_count(void) {
    return CPU_COUNT(&usable);
}

int usable_cpu(int index) {
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &usable) && index-- == 0) {
            return cpu;
        }
    }
    fail_with("too few CPUs");
}

void unpin(void) {
    must(sched_setaffinity(0, sizeof usable, &usable) == 0);
}

const char *find_mount(const char *type, const char *option) {
    const char *path = NULL;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *entry; !path && (entry = getmntent(mounts));) {
        if (strcmp(entry->mnt_type, type) == 0 && (!option || hasmntopt(entry, option))) {
            path = text("%s", entry->mnt_dir);
        }
    }
    endmntent(mounts);
    return path;
}

const char *cgroup_mount(void) {
    static char path[PATH_MAX];
    if (!*path) {
        const char *found = find_mount("cgroup", "perf_event");
        found = found ? found : find_mount("cgroup2", NULL);
        (void)snprintf(path, sizeof path, "%s", found ? found : "");
    }
    return *path ? path : NULL;
}

/* A cgroup stays busy for a moment after its last task is reaped. */
static void remove_folder(void *path) {
    wait_until(rmdir(path) == 0 || errno == ENOENT);
}

static const char *make_folder(const char *parent) {
    char *path = text("%s/perfattach-test-XXXXXX", parent);
    if (!mkdtemp(path)) {
        fail_with("cannot make a folder in %s: %s", parent, strerror(errno));
    }
    defer(remove_folder, path);
    return path;
}

const char *cgroup_path(const char *folder) {
    return folder + strlen(cgroup_mount());
}

const char *make_cgroup(const char *parent) {
    require(NEEDS_CGROUPS);
    return make_folder(parent ? parent : cgroup_mount());
}

static void switch_cpu_controller_off(void *control) {
    write_file(control, "-cpu");
}

const char *make_cgroup_with_quota(int quota, int period) {
    require(NEEDS_CPU_QUOTA);
    const char *v1 = find_mount("cgroup", "cpu");
    const char *mount = v1 ? v1 : find_mount("cgroup2", NULL);
    if (!v1 && machine_has(NEEDS_GUEST)) {
        char *control = text("%s/cgroup.subtree_control", mount);
        write_file(control, "+cpu");
        defer(switch_cpu_controller_off, control);
    }
    const char *cgroup = make_folder(mount);
    if (v1) {
        write_file(text("%s/cpu.cfs_period_us", cgroup), text("%d", period));
        write_file(text("%s/cpu.cfs_quota_us", cgroup), text("%d", quota));
    } else {
        write_file(text("%s/cpu.max", cgroup), text("%d %d", quota, period));
    }
    return cgroup;
}

const char *make_named_cgroup(const char *parent, const char *name) {
    char *folder = text("%s/%s", parent, name);
    assert_return_code(mkdir(folder, 0755), errno);
    defer(remove_folder, folder);
    return folder;
}

void move_to_cgroup(const char *cgroup, pid_t pid) {
    write_file(text("%s/cgroup.procs", cgroup), text("%d", pid));
}

static void unmount(void *path) {
    umount2(path, MNT_DETACH);
}

static void mount_until_end(const char *source, const char *path, const char *type, int flags) {
    require(NEEDS_MOUNTS);
    assert_return_code(mount(source, path, type, flags, NULL), errno);
    defer(unmount, text("%s", path));
}

void cover_folder(const char *path) {
    mount_until_end("tmpfs", path, "tmpfs", 0);
}

const char *make_scratch_folder(void) {
    require(NEEDS_MOUNTS);
    const char *path = make_folder(P_tmpdir);
    cover_folder(path);
    return path;
}

void cover_file(const char *path, const char *content) {
    const char *cover = text("%s/cover", make_scratch_folder());
    write_file(cover, content);
    mount_until_end(cover, path, NULL, MS_BIND);
}

int lock_file(const char *path) {
    const int file = close_later(open(path, O_RDONLY | O_CLOEXEC));
    assert_return_code(fcntl(file, F_SETLK, &(struct flock){.l_type = F_RDLCK}), errno);
    return file;
}

/* A lock of the other kind conflicts with a process's own. */
bool is_locked(int file) {
    struct flock wanted = {.l_type = F_WRLCK};
    assert_return_code(fcntl(file, F_OFD_GETLK, &wanted), errno);
    return wanted.l_type != F_UNLCK;
}
