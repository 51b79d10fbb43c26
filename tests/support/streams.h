/* SPDX-License-Identifier: MIT */
/* Short ways to run a stream, and to keep all that it has delivered. */
#ifndef TESTS_SUPPORT_STREAMS_H
#define TESTS_SUPPORT_STREAMS_H

#include "support.h"

#define STREAM(...)                                                                                \
    (&(struct perfattach_stream_opts){.size = sizeof(struct perfattach_stream_opts), __VA_ARGS__})

struct stream {
    struct perfattach_stream *handle;
    struct perf_set *set;
    struct perfattach_record *records; /* Their offsets count from the start of `data`. */
    size_t count;
    uint8_t *data;
    size_t data_used;
    uint64_t of_kind[PERFATTACH_RECORD_EXEC + 1];
    uint64_t lost;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a declarator */
#define for_each_sample(sample, stream)                                                            \
    for (const struct perfattach_record *sample = (stream)->records;                               \
         (sample) < (stream)->records + (stream)->count; (sample)++)                               \
        if ((sample)->kind == PERFATTACH_RECORD_SAMPLE)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Streams are closed when the test ends. Opening skips the test if the user may not use the scope.
 */
struct stream *open_stream(const char *events, const struct perf_set_opts *set_opts,
                           const struct perfattach_stream_opts *opts);
struct stream *start_stream(const char *events, const struct perf_set_opts *set_opts,
                            const struct perfattach_stream_opts *opts);
/* Opens and closes a stream, and gives the result of the open. */
int try_stream(const char *events, const struct perf_set_opts *set_opts,
               const struct perfattach_stream_opts *opts);

/* Makes one read, and gives the number of records that it added. */
int read_more(struct stream *stream, int timeout_ms);
/* Stops the stream, reads the rest, and checks what holds for every stream. Gives the samples so
 * far. */
uint64_t drain(struct stream *stream);
struct perfattach_stream_info stream_info(const struct stream *stream);

struct perfattach_value field_of(const struct stream *stream,
                                 const struct perfattach_record *record, const char *name);
const char *text_field_of(const struct stream *stream, const struct perfattach_record *record,
                          const char *name);

#endif
