// SPDX-License-Identifier: MIT
// Records of 32 bytes from a BPF program, beside libbpf's perf_buffer. Costs are per record.
#include "compare.hpp"
#include "events.hpp"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sender.skel.h>

#include <array>
#include <cstring>
#include <memory>
#include <thread>

namespace bench {
namespace {

// They all fit a buffer, so none is lost.
constexpr int records = 100'000;
constexpr size_t buffer_bytes = 8 << 20;

// A reader adds up the first word of each record, until it has them all.
class Reader {
public:
    Reader() : sender_(sender__open_and_load(), sender__destroy) {
        if (!sender_) {
            throw std::runtime_error("cannot load the sender");
        }
    }
    virtual ~Reader() = default;

    double turn(bool while_written) {
        sender_->bss->runs = sum_ = 0;
        stay_on_cpu(0);
        double start = now_ns();
        std::thread writer([this] { write(); });
        if (!while_written) {
            writer.join();
            start = now_ns();
        }
        read();
        const double cost = (now_ns() - start) / records;
        if (while_written) {
            writer.join();
        }
        restart();
        if (sum_ != whole_sum) {
            throw std::runtime_error("some records did not arrive");
        }
        return cost;
    }

protected:
    static constexpr uint64_t whole_sum = uint64_t{records} * (records + 1) / 2;

    int map() const { return bpf_map__fd(sender_->maps.output); }
    bool has_all() const { return sum_ == whole_sum; }
    void add(const void *record) {
        uint64_t word = 0;
        std::memcpy(&word, record, sizeof word);
        sum_ += word;
    }

private:
    virtual void read() = 0;
    virtual void finish() {}
    virtual void restart() {}

    void write() {
        stay_on_cpu(1);
        const std::array<char, 14> packet{};
        bpf_test_run_opts run;
        std::memset(&run, 0, sizeof run);
        run.sz = sizeof run;
        run.data_in = packet.data();
        run.data_size_in = packet.size();
        run.repeat = records;
        bpf_prog_test_run_opts(bpf_program__fd(sender_->progs.send_record), &run);
        finish();
    }

    std::unique_ptr<sender, decltype(&sender__destroy)> sender_;
    uint64_t sum_ = 0;
};

class Ours final : public Reader {
public:
    explicit Ours(uint32_t flags) {
        const perfattach_stream_opts opts{.size = sizeof opts,
                                          .flags = flags,
                                          .fields = PERFATTACH_FIELD_RAW,
                                          .buffer_bytes = buffer_bytes};
        perfattach_stream *stream = nullptr;
        perf_set *set = nullptr;
        check(perfattach_stream_open("bpf-output", nullptr, &opts, &stream, &error_), error_);
        stream_.reset(stream);
        check(perfattach_stream_get_set(stream, &set, &error_), error_);
        check(perf_set_fill_map(set, 0, map(), &error_), error_);
        restart();
    }

private:
    void read() override {
        for (bool is_over = false; !is_over;) {
            const int count =
                perfattach_stream_read(stream_.get(), batch_.data(), batch_.size(),
                                       sizeof batch_[0], data_.data(), data_.size(), -1, &error_);
            check(count, error_);
            for (int i = 0; i < count; i++) {
                if (is_over = batch_[i].kind != PERFATTACH_RECORD_SAMPLE; !is_over) {
                    add(&data_[batch_[i].raw_offset]);
                }
            }
        }
    }
    void finish() override { perfattach_stream_stop(stream_.get(), nullptr); }
    void restart() override { check(perfattach_stream_start(stream_.get(), &error_), error_); }

    std::unique_ptr<perfattach_stream, decltype(&perfattach_stream_close)> stream_{
        nullptr, perfattach_stream_close};
    perfattach_error error_{};
    std::array<perfattach_record, 128> batch_{};
    std::array<uint8_t, PERFATTACH_STREAM_MAX_DATA> data_{};
};

class Libbpf final : public Reader {
public:
    // By default each record wakes the reader. `is_batched` asks for a wakeup every 1,000.
    explicit Libbpf(bool is_batched) {
        perf_event_attr attr{.type = PERF_TYPE_SOFTWARE,
                             .size = sizeof attr,
                             .config = PERF_COUNT_SW_BPF_OUTPUT,
                             .sample_period = 1,
                             .sample_type = PERF_SAMPLE_RAW,
                             .wakeup_events = 1000};
        const auto on_sample = [](void *self, int, void *record, uint32_t) {
            static_cast<Libbpf *>(self)->add(record);
        };
        const auto on_event = [](void *self, int, perf_event_header *header) {
            static_cast<Libbpf *>(self)->add(reinterpret_cast<char *>(header + 1) +
                                             sizeof(uint32_t));
            return LIBBPF_PERF_EVENT_CONT;
        };
        const size_t pages = buffer_bytes / getpagesize();
        buffer_.reset(is_batched
                          ? perf_buffer__new_raw(map(), pages, &attr, on_event, this, nullptr)
                          : perf_buffer__new(map(), pages, on_sample, nullptr, this, nullptr));
        if (!buffer_) {
            throw std::runtime_error("cannot open a perf_buffer");
        }
    }

private:
    void read() override {
        while (!has_all() && perf_buffer__poll(buffer_.get(), 1000) > 0) {
        }
    }

    std::unique_ptr<perf_buffer, decltype(&perf_buffer__free)> buffer_{nullptr, perf_buffer__free};
};

void add_stream(const char *name, uint32_t flags, bool while_written) {
    add_contest(name, 18, [=] {
        Contest contest;
        contest.ours = [=, ours = std::make_shared<Ours>(flags)] {
            return ours->turn(while_written);
        };
        for (const bool is_batched : {false, true}) {
            contest.add_peer(is_batched ? "batched wakeups" : "perf_buffer",
                             while_written && !is_batched ? 1 : 0,
                             [=, peer = std::make_shared<Libbpf>(is_batched)] {
                                 return peer->turn(while_written);
                             });
        }
        return contest;
    });
}

} // namespace

void add_contests() {
    add_stream("live/unordered", PERFATTACH_STREAM_UNORDERED, true);
    add_stream("live/by_time", 0, true);
    add_stream("full_buffer/unordered", PERFATTACH_STREAM_UNORDERED, false);
    add_stream("full_buffer/by_time", 0, false);
}

} // namespace bench
