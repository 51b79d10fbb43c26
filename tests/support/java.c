/* SPDX-License-Identifier: MIT */
#include "java.h"

const char *jdk(void) {
    require_file(CLASSES "/Worker.class");
    return runtime_path("TEST_JDK", "/usr/lib/jvm/default-java");
}

struct worker *start_java_with(int namespaces, const char *const *flags) {
    const char *classes = CLASSES;
    const char *command[10] = {text("%s/bin/java", jdk()), "-Xmx96m", "-XX:+PerfDisableSharedMem",
                               "-cp", classes};
    size_t count = 5;
    for (int i = 0; i < 3 && flags[i]; i++) {
        command[count++] = flags[i];
    }
    command[count] = "Worker";
    return start_command(command, namespaces, NULL);
}

struct perfattach_profiler *sample_java(const struct worker *worker) {
    return start_profiler(
        PROFILER(OF_PROCESS(worker->pid), .sample_hz = 499, .flags = PERFATTACH_PROFILE_USER_ONLY));
}
