// SPDX-License-Identifier: MIT
#pragma once

#include "stream/payload.hpp"
#include "stream/stream_reader.hpp"

namespace perfattach {

// A perfattach_stream. Each public method is one call of the C API, and may come from any thread.
class Stream {
public:
    Stream(const Kernel &kernel, std::vector<EventGroup> events, SetOptions set_options,
           const StreamOptions &options);
    Stream(const Stream &) = delete;

    bool can_be_destroyed() const {
        return fork_guard_.allows_destruction() && set_->can_be_destroyed();
    }

    perf_set &set();
    void start();
    void stop();
    // A negative timeout is for ever.
    void read(RecordBatch &batch, int timeout_ms);
    const PayloadFormat &payload_format(size_t event) const;
    perfattach_stream_info info();

private:
    void describe_events(const Kernel &kernel, const StreamOptions &options);
    void tick() noexcept;
    void signal();

    ForkGuard fork_guard_{"stream"};
    Waker waker_;
    std::optional<StreamBuffers> buffers_;
    std::optional<perf_set> set_;
    std::vector<PayloadFormat> formats_; // by event
    uint64_t refresh_at_ = 0;            // only the ticker uses it

    std::mutex mutex_; // guards the next two, and the reader's side of the buffers
    std::optional<StreamReader> reader_;
    bool is_signalled_ = false;

    std::atomic<bool> is_open_ = false;
    // Started before the events open, so that the thread inherits none of them.
    PeriodicThread ticker_;
};

} // namespace perfattach
