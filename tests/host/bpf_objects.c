/* SPDX-License-Identifier: MIT */
#include "bpf_objects.h"

#include "support/support.h"

#include <bpf/bpf.h>
#include <glob.h>

struct maps maps_of(pid_t pid) {
    static const char field[] = "map_id:";
    struct maps maps = {0};
    glob_t files;
    assert_int_equal(glob(text("/proc/%d/fdinfo/*", pid), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *id = strstr(read_file(files.gl_pathv[i]), field);
        if (id) {
            assert_true(maps.count < (int)LENGTH(maps.ids));
            maps.ids[maps.count++] = strtoul(id + strlen(field), NULL, 10);
        }
    }
    globfree(&files);
    return maps;
}

int count_remaining(const struct maps *maps) {
    int count = 0;
    for (int i = 0; i < maps->count; i++) {
        uint32_t next = 0;
        count += bpf_map_get_next_id(maps->ids[i] - 1, &next) == 0 && next == maps->ids[i];
    }
    return count;
}
