/* SPDX-License-Identifier: MIT */
#include "workers.h"

#include "support.h"

#include <limits.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/wait.h>

static void kill_and_free(void *untyped) {
    struct worker *worker = untyped;
    kill(worker->pid, SIGKILL);
    waitpid(worker->pid, NULL, 0);
    close(worker->socket);
    free(worker);
}

static void await_answer(struct worker *worker) {
    /* An emulated JVM takes minutes to start. */
    if (!has_finished(worker, PATIENCE_SECONDS * (machine_has(NEEDS_GUEST) ? 10000 : 1000))) {
        fail_with("worker %d does not answer", worker->pid);
    }
}

struct worker *start_command(const char *const *command, int namespaces, const char *cover) {
    const char *path = command[0];
    if (namespaces != 0) {
        require(NEEDS_MOUNTS);
    }
    int ends[2];
    assert_return_code(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), errno);
    const pid_t pid = (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0);
    assert_return_code(pid, errno);
    if (pid == 0) {
        if (!cover || mount(cover, path, NULL, MS_BIND, NULL) == 0) {
            dup2(ends[1], STDIN_FILENO);
            dup2(ends[1], STDOUT_FILENO);
            execv(path, (char *const *)command);
        }
        _exit(1);
    }
    close(ends[1]);
    struct worker *worker = malloc(sizeof *worker);
    *worker = (struct worker){pid, ends[0]};
    defer(kill_and_free, worker);
    await_answer(worker);
    return worker;
}

struct worker *start_contained(const char *path, int namespaces, const char *cover) {
    return start_command((const char *[]){path, NULL}, namespaces, cover);
}

struct worker *start_worker(const char *path) {
    return start_contained(path, 0, NULL);
}

void end_worker(struct worker *worker) {
    undo_now(worker);
}

void tell(struct worker *worker, const char *command) {
    assert_true(dprintf(worker->socket, "%s\n", command) > 0);
}

bool has_finished(struct worker *worker, int milliseconds) {
    if (poll(&(struct pollfd){.fd = worker->socket, .events = POLLIN}, 1, milliseconds) != 1) {
        return false;
    }
    char answer[32];
    if (read(worker->socket, answer, sizeof answer) <= 0) {
        fail_with("worker %d has ended", worker->pid);
    }
    return true;
}

void ask(struct worker *worker, const char *format, ...) {
    char command[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    tell(worker, command);
    await_answer(worker);
}

const char *copy_file(const char *from, const char *to) {
    const int source = open(from, O_RDONLY | O_CLOEXEC);
    const int copy = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755);
    assert_true(sendfile(copy, source, NULL, INT_MAX) > 0);
    close(source);
    close(copy);
    let_ticks_pass();
    return to;
}
