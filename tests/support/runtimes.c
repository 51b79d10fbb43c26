/* SPDX-License-Identifier: MIT */
#include "runtimes.h"

#include <glob.h>

const char *require_file(const char *path) {
    if (access(path, R_OK) != 0) {
        print_message("missing: %s\n", path);
        skip();
    }
    return path;
}

const char *runtime_path(const char *variable, const char *debians) {
    const char *path = getenv(variable);
    return path && *path ? path : require_file(debians);
}

const char *libpython(void) {
    glob_t found = {0};
    glob("/usr/lib/*/libpython3.*.so.1", 0, NULL, &found);
    const char *debians = text("%s", found.gl_pathc != 0 ? found.gl_pathv[0] : "libpython3");
    globfree(&found);
    return runtime_path("TEST_LIBPYTHON", debians);
}

bool is_runtime_unknown(void) {
    return getenv("TEST_UNKNOWN_RUNTIME") != NULL;
}

const char *source_frames(const struct stack *stack) {
    char *lines = NULL;
    size_t size = 0;
    FILE *list = open_memstream(&lines, &size);
    for (const struct perfattach_frame *frame = stack->frames; frame->function; frame++) {
        if (*frame->runtime && *frame->source_file) {
            (void)fprintf(list, "%s %s:%u\n", frame->function, frame->source_file, frame->line);
        }
    }
    (void)fclose(list);
    defer(free, lines);
    return lines;
}

int find_frame(const struct stack *stack, int from, const char *part) {
    for (int i = from; stack->frames[i].function; i++) {
        if (strstr(stack->frames[i].function, part)) {
            return i;
        }
    }
    return -1;
}

void check_order(const struct stack *stack, const char *const *parts) {
    for (int at = -1; *parts; parts++) {
        at = find_frame(stack, at + 1, *parts);
        if (at < 0) {
            for (int i = 0; stack->frames[i].function; i++) {
                print_error(" <%s>", stack->frames[i].function);
            }
            fail_with("'%s' is not in its place", *parts);
        }
    }
}
