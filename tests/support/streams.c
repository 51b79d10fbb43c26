/* SPDX-License-Identifier: MIT */
#include "streams.h"

enum { MOST_RECORDS = 1 << 18, MOST_DATA = 32 << 20, BATCH = 300 };

static void close_stream(void *object) {
    struct stream *stream = object;
    perfattach_stream_close(stream->handle);
    free(stream->records);
    free(stream->data);
    free(stream);
}

struct stream *open_stream(const char *events, const struct perf_set_opts *set_opts,
                           const struct perfattach_stream_opts *opts) {
    require(set_opts->scope == PERF_SET_SCOPE_SYSTEM ? NEEDS_ROOT : NEEDS_COUNTING);
    struct stream *stream = calloc(1, sizeof *stream);
    must(stream);
    defer(close_stream, stream);
    stream->records = malloc(MOST_RECORDS * sizeof *stream->records);
    stream->data = malloc(MOST_DATA);
    assert_ok(perfattach_stream_open(events, set_opts, opts, &stream->handle, &failure));
    assert_ok(perfattach_stream_get_set(stream->handle, &stream->set, &failure));
    return stream;
}

struct stream *start_stream(const char *events, const struct perf_set_opts *set_opts,
                            const struct perfattach_stream_opts *opts) {
    struct stream *stream = open_stream(events, set_opts, opts);
    assert_ok(perfattach_stream_start(stream->handle, &failure));
    return stream;
}

int try_stream(const char *events, const struct perf_set_opts *set_opts,
               const struct perfattach_stream_opts *opts) {
    struct perfattach_stream *stream = NULL;
    require(NEEDS_COUNTING);
    const int result = perfattach_stream_open(events, set_opts, opts, &stream, &failure);
    perfattach_stream_close(stream);
    return result;
}

static void move_part(struct stream *stream, size_t base, uint32_t *offset, size_t bytes) {
    *offset += base;
    if (bytes > 0 && *offset + bytes > stream->data_used) {
        stream->data_used = (*offset + bytes + 7) / 8 * 8;
    }
}

int read_more(struct stream *stream, int timeout_ms) {
    const size_t base = stream->data_used;
    assert_true(stream->count + BATCH <= MOST_RECORDS &&
                base + PERFATTACH_STREAM_MAX_DATA <= MOST_DATA);
    const int count = assert_ok(perfattach_stream_read(
        stream->handle, &stream->records[stream->count], BATCH, sizeof *stream->records,
        stream->data + base, PERFATTACH_STREAM_MAX_DATA, timeout_ms, &failure));
    for (int i = 0; i < count; i++) {
        struct perfattach_record *record = &stream->records[stream->count++];
        move_part(stream, base, &record->raw_offset, record->raw_size);
        move_part(stream, base, &record->chain_offset, record->chain_length * sizeof(uint64_t));
        move_part(stream, base, &record->counts_offset,
                  record->counts_length * sizeof(struct perfattach_record_count));
        stream->of_kind[record->kind]++;
        stream->lost += record->lost;
    }
    return count;
}

uint64_t drain(struct stream *stream) {
    assert_ok(perfattach_stream_stop(stream->handle, &failure));
    do {
        assert_true(read_more(stream, PATIENCE_SECONDS * 1000) > 0);
    } while (stream->records[stream->count - 1].kind != PERFATTACH_RECORD_STOPPED);
    assert_int_equal(read_more(stream, 0), 0);
    assert_int_equal(stream_info(stream).delivered, stream->of_kind[PERFATTACH_RECORD_SAMPLE]);
    assert_int_equal(stream_info(stream).lost, stream->lost);
    return stream->of_kind[PERFATTACH_RECORD_SAMPLE];
}

struct perfattach_stream_info stream_info(const struct stream *stream) {
    struct perfattach_stream_info info;
    assert_ok(perfattach_stream_get_info(stream->handle, &info, sizeof info, &failure));
    return info;
}

struct perfattach_value field_of(const struct stream *stream,
                                 const struct perfattach_record *record, const char *name) {
    struct perfattach_value value;
    assert_ok(perfattach_stream_decode(stream->handle, record->event, name,
                                       stream->data + record->raw_offset, record->raw_size, &value,
                                       sizeof value, &failure));
    return value;
}

const char *text_field_of(const struct stream *stream, const struct perfattach_record *record,
                          const char *name) {
    const struct perfattach_value value = field_of(stream, record, name);
    assert_int_equal(value.kind, PERFATTACH_VALUE_TEXT);
    return text("%.*s", (int)value.size, stream->data + record->raw_offset + value.offset);
}
