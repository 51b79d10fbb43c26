/* SPDX-License-Identifier: MIT */
/* A stream on a machine whose CPUs leave and arrive, and whose kernel throttles. */
#include "support.h"
#include "support/streams.h"

static uint64_t samples_of(const struct stream *stream, pid_t tid, int cpu) {
    uint64_t count = 0;
    for_each_sample(sample, stream) {
        count += sample->tid == tid && sample->cpu == cpu;
    }
    return count;
}

static void wait_for_gaps(struct stream *stream, uint64_t gaps) {
    wait_until((read_more(stream, 10), stream->of_kind[PERFATTACH_RECORD_GAP] >= gaps));
}

TEST(a_cpu_that_arrives_or_returns_is_read_after_a_gap) {
    const int cpu = spare_cpu();
    struct target *process = spawn_process(NULL);
    take_offline(cpu);
    struct stream *stream = start_stream("page-faults", SYSTEM(), NULL);
    for (uint64_t round = 1; round <= 2; round++) {
        bring_online(cpu);
        wait_for_gaps(stream, round);
        touch_pages_on(process, cpu);
        take_offline(cpu);
    }
    const uint64_t samples = drain(stream);
    assert_int_equal(samples + stream->lost, total_of(stream->set, 0).raw);
    assert_faults(samples_of(stream, id_of(process), cpu), 2L * PAGES);
}

TEST(a_task_is_followed_to_a_cpu_that_arrives) {
    const int cpu = spare_cpu();
    struct target *process = spawn_process(NULL);
    take_offline(cpu);
    struct stream *stream = start_stream(
        "page-faults", PROCESS(.pid = id_of(process), .flags = PERF_SET_CHILDREN), NULL);
    touch_pages_on(process, 0);
    bring_online(cpu);
    wait_for_gaps(stream, 1);
    /* This waits for the reopening that the gap belongs to. */
    refresh(stream->set);
    touch_pages_on(process, cpu);
    drain(stream);
    assert_faults(samples_of(stream, id_of(process), 0), PAGES);
    assert_faults(samples_of(stream, id_of(process), cpu), PAGES);
}

TEST(throttling_is_a_record) {
    set_kernel_setting("perf_event_max_sample_rate", 250);
    struct stream *stream = start_stream("task-clock", THREAD(.sample_period = 500000), NULL);
    wait_until((spin(20), read_more(stream, 0), stream->of_kind[PERFATTACH_RECORD_UNTHROTTLE] > 0));
    drain(stream);
    assert_true(stream->of_kind[PERFATTACH_RECORD_THROTTLE] >=
                stream->of_kind[PERFATTACH_RECORD_UNTHROTTLE]);
}

/* The command's other tests run only natively, where the kernel may have no kprobes. */
TEST(the_command_attaches_a_kprobe_program) {
    require(NEEDS_KPROBES);
    /* NOLINTNEXTLINE(cert-env33-c) */
    assert_int_equal(system(BUILD "/bin/perfattach attach " BUILD
                                  "/tests/cli/cli_tracer.bpf.o --program on_exit -- true | grep -q "
                                  "'kernel_hits = [1-9]'"),
                     0);
}
