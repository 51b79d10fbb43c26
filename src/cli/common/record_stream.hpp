// SPDX-License-Identifier: MIT
#pragma once

#include "cli/common/event_set.hpp"

#include <functional>
#include <span>

namespace perfattach::cli {

// Owns a perfattach_stream. Errors are thrown as LibraryFailure.
class RecordStream {
public:
    using Visitor = std::function<void(std::span<const perfattach_record>)>;

    RecordStream(const std::string &events, perf_set_opts set_opts, perfattach_stream_opts opts);

    EventSet &set() { return set_; }
    perfattach_stream_info info() const;
    void start() { call(perfattach_stream_start, stream_.get()); }
    // Visits one batch, if any record is due. Returns false if none was.
    bool read(const Visitor &visit, int timeout_ms = 0);
    // Stops, and visits all that is left.
    void finish(const Visitor &visit);

    // The data of a record of the batch that is being visited.
    std::span<const uint8_t> payload(const perfattach_record &record) const {
        return elements<uint8_t>(record.raw_offset, record.raw_size);
    }
    template <typename Element>
    std::span<const Element> elements(uint32_t offset, uint32_t length) const {
        return {reinterpret_cast<const Element *>(&data_[offset]), length};
    }

    std::vector<perfattach_payload_field> payload_fields(uint32_t event) const;
    perfattach_value decode(const perfattach_record &record, const char *field) const;

private:
    std::unique_ptr<perfattach_stream, decltype(&perfattach_stream_close)> stream_;
    EventSet set_;
    std::vector<perfattach_record> records_;
    std::vector<uint8_t> data_;
};

} // namespace perfattach::cli
