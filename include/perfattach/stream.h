/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Reading the samples and BPF output of a set's events, from all CPUs.
 */
#ifndef PERFATTACH_STREAM_H
#define PERFATTACH_STREAM_H

#include <perfattach/record.h>
#include <perfattach/set.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-stream Streams
 * @{
 */

/** A set of events, with a buffer on each CPU for their records. */
struct perfattach_stream;

/** Data of this many bytes holds what any one record has. */
#define PERFATTACH_STREAM_MAX_DATA 131072

/** Bits of perfattach_stream_opts::flags. */
enum perfattach_stream_flag {
    /** Deliver each CPU's records as soon as they are read, and do not merge them by time. */
    PERFATTACH_STREAM_UNORDERED = 1 << 0
};

/** Options of perfattach_stream_open(). */
struct perfattach_stream_opts {
    uint32_t size;  /**< `sizeof(struct perfattach_stream_opts)`. */
    uint32_t flags; /**< #perfattach_stream_flag bits. */
    /** #perfattach_field bits; 0 is time, CPU, task, both addresses, period and payload. */
    uint32_t fields;
    /** The longest that a record waits until it can be read: 1 to 60,000 ms; 0 is 100. */
    uint32_t delay_ms;
    /**
     * Each CPU's buffer, up to 1 GiB, which is rounded up to a power of two. 0 is 4 MiB, or less
     * with over 16 CPUs or little locked memory.
     */
    uint64_t buffer_bytes;
};

/** The state of a stream. */
struct perfattach_stream_info {
    uint64_t delivered;    /**< The samples that have been read. */
    uint64_t lost;         /**< The sum of the losses that have been read. */
    uint64_t buffer_bytes; /**< The size of each CPU's buffer. */
    /**
     * Readable when a read is due. It belongs to the stream: wait for it with poll or epoll, and
     * neither read nor close it.
     */
    int32_t fd;
    uint32_t reserved; /**< Zero. */
};

/**
 * @brief Opens events as perf_set_open() does, with buffers for their records. It opens stopped.
 *
 * Every event samples, at the set's rate or period unless it has its own. With neither, clocks and
 * hardware events sample 99 times a second, and others at each hit. In a group with the modifier
 * `S`, only the first event samples, and its samples have the group's counts.
 *
 * For a BPF program's output, open `bpf-output`, and give its map to perf_set_fill_map(). For a
 * record of each exec, open `dummy`.
 *
 * @param events As for perf_set_open().
 * @param set_opts The scope and sampling options, or NULL.
 * @param opts The fields, order and buffers, or NULL.
 * @param[out] stream The new stream, for perfattach_stream_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_stream_open(const char *events, const struct perf_set_opts *set_opts,
                           const struct perfattach_stream_opts *opts,
                           struct perfattach_stream **stream, struct perfattach_error *error);

/**
 * @brief Returns the stream's set, to read its counts, attach programs or fill maps.
 * @param stream The stream.
 * @param[out] set The set. It belongs to the stream, and lasts until that is closed.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_stream_get_set(struct perfattach_stream *stream, struct perf_set **set,
                              struct perfattach_error *error);

/**
 * @brief Starts the stream's set.
 * @param stream The stream. It may already be running.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_stream_start(struct perfattach_stream *stream, struct perfattach_error *error);

/**
 * @brief Stops the stream's set. Reads then give all that is left, and #PERFATTACH_RECORD_STOPPED.
 * @param stream The stream. It may already be stopped. A read that is waiting wakes.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_stream_stop(struct perfattach_stream *stream, struct perfattach_error *error);

/**
 * @brief Moves a batch of records into the caller's memory.
 *
 * It ends when either array is full, or no more records are due. Read until it returns 0 before
 * waiting for an edge on the stream's descriptor. It allocates only after CPU hotplug or a
 * reopening.
 *
 * @param stream The stream.
 * @param[out] records The caller's array.
 * @param capacity The number of elements in the array; at least 1.
 * @param record_size `sizeof(struct perfattach_record)`.
 * @param[out] data Room for their payloads, chains, counts and branches. If the first record does
 * not fit, the call fails with `-ERANGE`, and the record stays.
 * @param data_size Its bytes.
 * @param timeout_ms How long to wait for a record: 0 is not at all, and -1 is for ever.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of records, 0 after the timeout or a signal, or a negative errno.
 */
int perfattach_stream_read(struct perfattach_stream *stream, struct perfattach_record *records,
                           size_t capacity, size_t record_size, uint8_t *data, size_t data_size,
                           int timeout_ms, struct perfattach_error *error);

/**
 * @brief Lists the fields of a tracepoint's or USDT probe's payloads. Other events have none.
 * @param stream The stream.
 * @param event The event's index.
 * @param[out] fields The caller's array.
 * @param capacity The number of elements in the array.
 * @param field_size `sizeof(struct perfattach_payload_field)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of fields, or a negative errno.
 */
int perfattach_stream_get_payload_fields(struct perfattach_stream *stream, uint32_t event,
                                         struct perfattach_payload_field *fields, size_t capacity,
                                         size_t field_size, struct perfattach_error *error);

/**
 * @brief Decodes one field of a payload, by its name. It takes no lock and allocates nothing.
 * @param stream The stream.
 * @param event The record's event.
 * @param field The field's name.
 * @param raw The record's payload.
 * @param raw_size Its bytes.
 * @param[out] value The caller's struct.
 * @param value_size `sizeof(struct perfattach_value)`.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_stream_decode(struct perfattach_stream *stream, uint32_t event, const char *field,
                             const uint8_t *raw, size_t raw_size, struct perfattach_value *value,
                             size_t value_size, struct perfattach_error *error);

/**
 * @brief Returns the state of a stream, and the descriptor to poll.
 * @param stream The stream.
 * @param[out] info The caller's struct.
 * @param info_size `sizeof(struct perfattach_stream_info)`.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_stream_get_info(struct perfattach_stream *stream,
                               struct perfattach_stream_info *info, size_t info_size,
                               struct perfattach_error *error);

/**
 * @brief Closes a stream and its set, and discards the records that have not been read.
 *
 * In a forked child the parent's stream keeps running, and every other call fails.
 *
 * @param stream The stream, or NULL. No other call on it or on its set may be under way.
 */
void perfattach_stream_close(struct perfattach_stream *stream);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
