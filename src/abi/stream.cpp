// SPDX-License-Identifier: MIT
#include "stream/stream.hpp"

#include "abi/guard.hpp"
#include "abi/handles.hpp"

using namespace perfattach;

struct perfattach_stream : Stream {
    using Stream::Stream;
};

int perfattach_stream_open(const char *events, const perf_set_opts *set_opts,
                           const perfattach_stream_opts *opts, perfattach_stream **stream,
                           perfattach_error *error) {
    return guard(error, [&] {
        require(stream, "stream") = nullptr;
        SetOptions set_options = options_of(set_opts);
        const perfattach_stream_opts theirs = copy_options(opts);
        refuse_unknown_flags(theirs.flags, StreamOptions::known_flags);
        refuse_unknown_flags(theirs.fields, StreamOptions::known_fields);
        const StreamOptions options = StreamOptions::from(theirs);
        std::vector<EventGroup> groups = events_of(events, set_options);
        *stream = new perfattach_stream(supported_kernel(), std::move(groups),
                                        std::move(set_options), options);
    });
}

int perfattach_stream_get_set(perfattach_stream *stream, perf_set **set, perfattach_error *error) {
    return guard(error, [&] {
        require(set, "set") = nullptr;
        *set = &require(stream, "stream").set();
    });
}

int perfattach_stream_start(perfattach_stream *stream, perfattach_error *error) {
    return guard(error, [&] { require(stream, "stream").start(); });
}

int perfattach_stream_stop(perfattach_stream *stream, perfattach_error *error) {
    return guard(error, [&] { require(stream, "stream").stop(); });
}

int perfattach_stream_read(perfattach_stream *stream, perfattach_record *records, size_t capacity,
                           size_t record_size, uint8_t *data, size_t data_size, int timeout_ms,
                           perfattach_error *error) {
    return guard(error, [&] {
        // Records are written in place, so an element holds at least the first version of one.
        out_array("records", records, capacity, record_size, sizeof *records).require(1);
        RecordBatch batch(records, std::min<size_t>(capacity, INT_MAX), record_size,
                          {data_size > 0 ? &require(data, "data") : data, data_size});
        require(stream, "stream").read(batch, timeout_ms);
        return batch.size();
    });
}

int perfattach_stream_get_payload_fields(perfattach_stream *stream, uint32_t event,
                                         perfattach_payload_field *fields, size_t capacity,
                                         size_t field_size, perfattach_error *error) {
    return guard(error, [&] {
        const auto all = require(stream, "stream").payload_format(event).fields();
        auto out = room_for(all.size(), "fields", fields, capacity, field_size);
        for (const PayloadFormat::Field &field : all) {
            out.append({field.name.c_str(), field.type.c_str()});
        }
        return out.size();
    });
}

int perfattach_stream_decode(perfattach_stream *stream, uint32_t event, const char *field,
                             const uint8_t *raw, size_t raw_size, perfattach_value *value,
                             size_t value_size, perfattach_error *error) {
    return guard_uncancellable(error, [&] {
        auto out = out_array("value", value, 1, value_size, offsetof(perfattach_value, offset));
        out.append(require(stream, "stream")
                       .payload_format(event)
                       .decode(&require(field, "field"),
                               {raw_size > 0 ? &require(raw, "raw") : raw, raw_size}));
    });
}

int perfattach_stream_get_info(perfattach_stream *stream, perfattach_stream_info *info,
                               size_t info_size, perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("info", info, 1, info_size);
        out.append(require(stream, "stream").info());
    });
}

void perfattach_stream_close(perfattach_stream *stream) {
    const NoCancellation no_cancellation;
    if (stream && stream->can_be_destroyed()) {
        delete stream;
    }
}
