/* SPDX-License-Identifier: MIT */
/* What a stream delivers, in what order, and what it says of the rest. */
#include "support/streams.h"

#include <bpf/bpf.h>
#include <poll.h>
#include <sender.skel.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#define SMALL_BUFFER .buffer_bytes = 1 << 14

static uint64_t now_ns(void) {
    struct timespec now;
    must(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    return (now.tv_sec * 1000000000ULL) + now.tv_nsec;
}

static void assert_adds_up(struct stream *stream) {
    const uint64_t samples = drain(stream);
    assert_int_equal(samples + stream->lost, exact_total(stream->set, 0));
}

/* Gives the number of records that say that they are out of order. */
static size_t count_late(const struct stream *stream) {
    uint64_t latest = 0;
    size_t late = 0;
    for_each_sample(sample, stream) {
        if (sample->flags & PERFATTACH_RECORD_FLAG_LATE) {
            late++;
        } else {
            assert_true(sample->time_ns >= latest);
            latest = sample->time_ns;
        }
    }
    return late;
}

TEST(each_fault_has_its_time_place_task_and_address) {
    const size_t page = getpagesize();
    char *memory =
        mmap(NULL, CALLS * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, CALLS * page, MADV_NOHUGEPAGE);
    const int cpu = usable_cpu(usable_cpu_count() - 1);
    pin_to_cpu(cpu);
    struct stream *stream = start_stream("page-faults", THREAD(), NULL);
    const uint64_t began = now_ns();
    for (size_t i = 0; i < CALLS; i++) {
        ((volatile char *)memory)[(i * page) + 8] = 1;
    }
    const uint64_t ended = now_ns();
    assert_adds_up(stream);

    size_t next = 0;
    for_each_sample(sample, stream) {
        if (sample->address - (uintptr_t)memory < CALLS * page) {
            assert_int_equal(sample->address, (uintptr_t)memory + (next++ * page) + 8);
            assert_in_range(sample->time_ns, began, ended);
            assert_true(sample->cpu == cpu && sample->pid == getpid() && sample->tid == gettid());
            assert_true(sample->period == 1 && sample->event == 0 && sample->flags == 0 &&
                        sample->ip != 0);
            assert_int_equal(sample->fields, (PERFATTACH_FIELD_PERIOD << 1) - 1);
        }
    }
    assert_int_equal(next, CALLS);
    munmap(memory, CALLS * page);
}

TEST(only_the_fields_that_are_asked_for_and_given_are_there) {
    const uint32_t of_a_pmu =
        PERFATTACH_FIELD_WEIGHT | PERFATTACH_FIELD_DATA_SOURCE | PERFATTACH_FIELD_BRANCHES;
    struct stream *stream = start_stream(
        "page-faults", THREAD(),
        STREAM(.flags = PERFATTACH_STREAM_UNORDERED, .fields = PERFATTACH_FIELD_IP | of_a_pmu));
    touch_pages(CALLS);
    assert_faults(drain(stream), CALLS);
    for_each_sample(sample, stream) {
        assert_int_equal(sample->fields, PERFATTACH_FIELD_IP | PERFATTACH_FIELD_CPU);
        assert_true(sample->ip != 0 && sample->time_ns == 0 && sample->pid == 0 &&
                    sample->period == 0);
    }
}

TEST(a_period_applies_to_each_event_and_a_term_overrides_it) {
    pin_to_cpu(usable_cpu(0));
    struct stream *stream =
        start_stream("page-faults,minor-faults/period=7/", THREAD(.sample_period = 100), NULL);
    touch_pages(PAGES);
    drain(stream);
    uint64_t sums[2] = {0};
    for_each_sample(sample, stream) {
        assert_int_equal(sample->period, sample->event == 0 ? 100 : 7);
        sums[sample->event] += sample->period;
    }
    assert_int_equal(sums[0], exact_total(stream->set, 0) / 100 * 100);
    assert_int_equal(sums[1], exact_total(stream->set, 1) / 7 * 7);
}

TEST(a_clock_samples_by_rate) {
    struct stream *stream = start_stream("task-clock:u", THREAD(), STREAM(.delay_ms = 5));
    assert_int_equal(event_of(stream->set, 0).sample_hz, 99);
    wait_until((spin(10), read_more(stream, 0) > 0));
    assert_int_equal(stream->records[0].period, 1000000000 / 99);
}

TEST(a_loss_with_no_record_after_it_is_reported) {
    for (uint32_t flags = 0; flags <= PERFATTACH_STREAM_UNORDERED; flags++) {
        struct target *process = spawn_process(NULL);
        struct stream *stream = start_stream("page-faults", THREAD(.pid = id_of(process)),
                                             STREAM(.flags = flags, SMALL_BUFFER));
        run_on(process, touch_pages, PAGES);
        wait_until(
            (read_more(stream, 10), stream->of_kind[PERFATTACH_RECORD_SAMPLE] + stream->lost ==
                                        exact_total(stream->set, 0)));
        assert_true(stream->lost > 0);
        run_on(process, touch_pages, PAGES);
        assert_adds_up(stream);
    }
}

static atomic_int busy_threads;

static void *fault_on_cpu(void *cpu) {
    pin_to_cpu(*(const int *)cpu);
    for (int i = 0; i < 10; i++) {
        touch_pages(PAGES / 4);
    }
    busy_threads--;
    return NULL;
}

/* Reads while a thread on each of the first CPUs takes faults. */
static struct stream *read_under_load(const struct perfattach_stream_opts *opts) {
    struct stream *stream = start_stream("page-faults", PROCESS(.flags = CHILDREN_IF_NEEDED), opts);
    pthread_t threads[4];
    int cpus[4];
    busy_threads = LENGTH(threads);
    for (size_t i = 0; i < LENGTH(threads); i++) {
        cpus[i] = usable_cpu((int)i % usable_cpu_count());
        must(pthread_create(&threads[i], NULL, fault_on_cpu, &cpus[i]) == 0);
    }
    while (busy_threads > 0) {
        read_more(stream, 1);
    }
    for (size_t i = 0; i < LENGTH(threads); i++) {
        pthread_join(threads[i], NULL);
    }
    return stream;
}

TEST(under_load_delivered_plus_lost_is_the_count) {
    for (uint32_t flags = 0; flags <= PERFATTACH_STREAM_UNORDERED; flags++) {
        struct stream *stream = read_under_load(STREAM(.flags = flags, SMALL_BUFFER));
        assert_adds_up(stream);
        if (flags == 0) {
            count_late(stream);
        }
    }
}

TEST(records_of_all_cpus_come_in_time_order) {
    struct stream *stream = read_under_load(STREAM(.delay_ms = 3000));
    assert_true(drain(stream) >= 10ULL * PAGES);
    assert_int_equal(stream->lost, 0);
    assert_int_equal(count_late(stream), 0);
}

static bool is_readable(const struct stream *stream, int timeout_ms) {
    struct pollfd wanted = {stream_info(stream).fd, POLLIN};
    return poll(&wanted, 1, timeout_ms) == 1;
}

TEST(the_descriptor_is_readable_for_one_record_and_then_is_quiet) {
    struct target *process = spawn_process(NULL);
    run_on(process, touch_pages, 1);
    struct stream *stream =
        start_stream("page-faults", THREAD(.pid = id_of(process)), STREAM(.delay_ms = 10));
    assert_false(is_readable(stream, 30));
    run_on(process, touch_pages, 1);
    assert_true(is_readable(stream, PATIENCE_SECONDS * 1000));
    wait_until((read_more(stream, 0), stream->count == exact_total(stream->set, 0)));
    assert_int_equal(read_more(stream, 0), 0);
    assert_false(is_readable(stream, 30));
}

static struct stream *opened_elsewhere;

static void open_for_parent(long tid) {
    must(perfattach_stream_open("page-faults", THREAD(.pid = (pid_t)tid),
                                STREAM(.delay_ms = 60000, SMALL_BUFFER), &opened_elsewhere->handle,
                                NULL) == 0);
}

TEST(a_stream_outlasts_the_thread_that_opened_it_and_can_start_again) {
    struct target *process = spawn_process(NULL);
    struct target *opener = spawn_thread(NULL);
    struct stream *stream = opened_elsewhere = open_stream("dummy", THREAD(), NULL);
    perfattach_stream_close(stream->handle);
    run_on(opener, open_for_parent, id_of(process));
    end_target(opener);
    assert_ok(perfattach_stream_get_set(stream->handle, &stream->set, &failure));
    for (int round = 1; round <= 2; round++) {
        assert_ok(perfattach_stream_start(stream->handle, &failure));
        run_on(process, touch_pages, PAGES);
        assert_true(is_readable(stream, PATIENCE_SECONDS * 1000));
        assert_adds_up(stream);
        assert_faults(exact_total(stream->set, 0), (uint64_t)round * PAGES);
    }
    assert_int_equal(stream->of_kind[PERFATTACH_RECORD_GAP], 0);
}

TEST(a_process_is_followed_into_its_children_and_past_its_end) {
    struct target *process = spawn_process(NULL);
    struct stream *stream = start_stream(
        "page-faults", PROCESS(.pid = id_of(process), .flags = PERF_SET_CHILDREN), NULL);
    struct target *thread = spawn_thread(spawn_process(process));
    const pid_t tid = id_of(thread);
    run_on(thread, touch_pages, PAGES);
    end_target(process);
    drain(stream);
    uint64_t own = 0;
    for_each_sample(sample, stream) {
        own += sample->tid == tid;
    }
    assert_faults(own, PAGES);
    assert_false(is_readable(stream, 0));
}

TEST(a_leader_samples_with_the_counts_of_its_group) {
    pin_to_cpu(usable_cpu(0));
    struct stream *stream =
        start_stream("{page-faults," UNSUPPORTED_EVENT ",minor-faults}:S",
                     THREAD(.flags = PERF_SET_BEST_EFFORT, .sample_period = 50), NULL);
    touch_pages(PAGES);
    assert_int_equal(drain(stream), exact_total(stream->set, 0) / 50);
    uint64_t faults = 0;
    for_each_sample(sample, stream) {
        const struct perfattach_record_count *counts =
            (const void *)(stream->data + sample->counts_offset);
        faults += 50;
        assert_true(sample->event == 0 && sample->counts_length == 2 && counts[1].event == 2);
        assert_int_equal(counts[0].raw, faults);
        assert_in_range(counts[1].raw, faults - 10, faults);
    }
}

TEST(a_chain_has_kernel_frames_and_then_user_frames) {
    require(NEEDS_TRACEPOINTS);
    struct target *process = spawn_process(NULL);
    struct stream *stream = start_stream("sched:sched_switch", THREAD(.pid = id_of(process)),
                                         STREAM(.fields = PERFATTACH_FIELD_CHAIN));
    wait_until((run_on(process, call_getppid, 1), read_more(stream, 0) > 0));
    const struct perfattach_record *sample = &stream->records[0];
    const int64_t *chain = (const void *)(stream->data + sample->chain_offset);
    assert_true(sample->flags == PERFATTACH_RECORD_FLAG_KERNEL && sample->kernel_frames > 1 &&
                sample->chain_length > sample->kernel_frames);
    assert_true(chain[0] < 0 && chain[sample->kernel_frames - 1] < 0 &&
                chain[sample->kernel_frames] > 0);
}

TEST(tracepoint_payloads_are_decoded_by_name) {
    require(NEEDS_TRACEPOINTS);
    struct target *process = spawn_process(NULL);
    struct stream *execs =
        start_stream("sched:sched_process_exec", THREAD(.pid = id_of(process)), NULL);
    struct stream *stream = start_stream(
        "syscalls:sys_enter_kill,syscalls:sys_exit_kill,task:task_rename", THREAD(), NULL);
    char name[16];
    kill(-INT32_MAX, 0);
    prctl(PR_GET_NAME, name);
    prctl(PR_SET_NAME, name);
    assert_int_equal(drain(stream), 3);
    assert_int_equal(field_of(stream, &stream->records[0], "pid").number, -INT32_MAX);
    assert_int_equal(field_of(stream, &stream->records[1], "ret").number, -ESRCH);
    assert_int_equal(field_of(stream, &stream->records[1], "ret").kind, PERFATTACH_VALUE_SIGNED);
    assert_string_equal(text_field_of(stream, &stream->records[2], "newcomm"), name);
    exec_on(process, own_executable());
    assert_int_equal(drain(execs), 1);
    assert_string_equal(text_field_of(execs, &execs->records[0], "filename"), own_executable());

    struct perfattach_payload_field fields[8];
    struct perfattach_value value;
    assert_int_equal(perfattach_stream_get_payload_fields(stream->handle, 0, INTO(fields), NULL),
                     3);
    assert_string_equal(text("%s %s", fields[1].type, fields[1].name), "pid_t pid");
    assert_refused(perfattach_stream_decode(stream->handle, 0, "pdi", stream->data, 64, &value,
                                            sizeof value, &failure),
                   INVALID_ARGUMENT);
    assert_says("pid, sig");
    assert_ok(perfattach_stream_decode(stream->handle, 0, "sig", stream->data, 8, &value,
                                       sizeof value, &failure));
    assert_int_equal(value.kind, PERFATTACH_VALUE_NONE);
}

static void free_sender(void *sender) {
    sender__destroy(sender);
}

TEST(bpf_output_arrives_in_order_through_a_filled_map) {
    require(NEEDS_BPF);
    struct sender *sender = sender__open_and_load();
    assert_non_null(sender);
    defer(free_sender, sender);
    struct stream *stream =
        start_stream("bpf-output", SYSTEM(), STREAM(.fields = PERFATTACH_FIELD_RAW, SMALL_BUFFER));
    assert_ok(perf_set_fill_map(stream->set, 0, bpf_map__fd(sender->maps.output), &failure));
    const char packet[14] = {0};
    for (int round = 0; round < 20; round++) {
        LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = packet, .data_size_in = sizeof packet,
                    .repeat = round == 19 ? 1000 : 10);
        pin_to_cpu(usable_cpu(round % usable_cpu_count()));
        assert_int_equal(bpf_prog_test_run_opts(bpf_program__fd(sender->progs.send_record), &run),
                         0);
    }
    const uint64_t samples = drain(stream);
    assert_int_equal(samples + stream->lost, 1190);
    assert_true(stream->lost > 0 && samples > 190);
    uint64_t next = 1;
    for_each_sample(sample, stream) {
        const uint64_t *words = (const void *)(stream->data + sample->raw_offset);
        assert_true(sample->raw_size == 36 && words[0] == next && words[3] == next);
        next++;
    }
}

TEST(a_record_that_does_not_fit_stays) {
    struct stream *stream =
        start_stream("page-faults", THREAD(), STREAM(.fields = PERFATTACH_FIELD_COUNTS));
    touch_pages(CALLS);
    assert_ok(perfattach_stream_stop(stream->handle, &failure));
    struct perfattach_record records[2];
    uint8_t data[sizeof(struct perfattach_record_count) - 1];
    assert_refused(
        perfattach_stream_read(stream->handle, INTO(records), data, sizeof data, 0, &failure),
        CAPACITY);
    assert_refused(
        perfattach_stream_read(stream->handle, records, 0, sizeof records[0], NULL, 0, 0, &failure),
        CAPACITY);
    assert_adds_up(stream);
}

TEST(bad_options_are_refused) {
    assert_refused(try_stream("faults", THREAD(), STREAM(.flags = 1 << 9)), INVALID_ARGUMENT);
    assert_refused(try_stream("faults", THREAD(), STREAM(.fields = 1 << 30)), INVALID_ARGUMENT);
    assert_refused(try_stream("faults", THREAD(), STREAM(.delay_ms = 60001)), LIMIT);
    assert_refused(try_stream("faults", THREAD(), STREAM(.buffer_bytes = 1ULL << 40)), LIMIT);
    assert_refused(try_stream("duration_time", THREAD(), NULL), NEVER_FIRES);
    assert_refused(try_stream(NULL, THREAD(), NULL), INVALID_ARGUMENT);
}

static void use_parents_stream(void *handle) {
    struct perfattach_record records[1];
    assert_refused(perfattach_stream_read(handle, INTO(records), NULL, 0, 0, &failure), FORKED);
    assert_refused(perfattach_stream_stop(handle, &failure), FORKED);
    perfattach_stream_close(handle);
}

TEST(neither_a_forked_child_nor_a_close_of_its_set_disturbs_a_stream) {
    struct target *process = spawn_process(NULL);
    struct stream *stream = start_stream("page-faults", THREAD(.pid = id_of(process)), NULL);
    run_in_child(use_parents_stream, stream->handle);
    perf_set_close(stream->set);
    run_on(process, touch_pages, PAGES);
    assert_faults(drain(stream), PAGES);
}

static void stream_own_faults(void) {
    struct stream *stream = start_stream("page-faults", THREAD(), NULL);
    touch_pages(CALLS);
    assert_faults(drain(stream), CALLS);
}

TEST(an_ordinary_user_streams_its_own_thread) {
    run_as_user(stream_own_faults);
}
