// SPDX-License-Identifier: MIT
#pragma once

#include "kernel/perf/user_read.hpp"
#include "set/group_spec.hpp"

namespace perfattach {

// The kernel refused one event of a group. The caller of the open decides how to handle that.
struct OpenRefused : std::exception {
    OpenRefused(size_t refused, const perf_event_attr &as, Place at, std::string on, int error)
        : index(refused), attr(as), place(at), pmu(std::move(on)), code(error) {}

    size_t index;
    perf_event_attr attr;
    Place place;
    std::string pmu;
    int code;
};

// A buffer for one read of a group, in the kernel's layout.
class Reading {
public:
    static constexpr size_t header = 3; // the number of values, then the two times

    explicit Reading(size_t values) : words_(header + values) {}

    std::span<uint64_t> first(size_t words) { return {words_.data(), words}; }
    uint64_t &enabled() { return words_[1]; }
    uint64_t &running() { return words_[2]; }
    uint64_t &value(size_t slot) { return words_[header + slot]; }
    // The enabled time, the running time and the values, contiguously.
    uint64_t *counts() { return &words_[1]; }

private:
    std::vector<uint64_t> words_;
};

// Buffers for two readings, so that a read does not allocate. Each value may come with a number of
// lost records.
struct Scratch {
    explicit Scratch(size_t values) : sum(2 * values), part(2 * values) {}

    Reading sum;
    Reading part;
};

enum class ReadStatus {
    fine,
    evicted,  // a pinned group that got no counters; there is no reading
    detached, // its CPU has been offline; the reading is its last
};

// The state of started CPU-wide events, as two consecutive reads show it.
enum class Liveness {
    running,
    waiting, // for hardware counters; or dead, and enabled again since
    dead,
};

// One group's kernel events at one binding, for one thread, with their BPF links.
class Counters {
public:
    Counters() = default;
    // Opens them stopped. Throws OpenRefused.
    Counters(const Context &context, const GroupSpec &spec, const Binding &binding, pid_t thread);
    Counters(Counters &&) noexcept = default;
    Counters &operator=(Counters &&other) noexcept;
    ~Counters() { close(); }

    explicit operator bool() const { return !fds_.empty(); }
    pid_t thread() const { return thread_; }
    size_t parts() const { return fds_.size() / width_; }
    // A slot is an event's position in GroupSpec::members().
    const Fd &fd(size_t part, size_t slot) const { return fds_[part * width_ + slot]; }

    // A probe's events at its further sites, with their slots.
    struct Extra {
        size_t part;
        size_t slot;
        Fd event;
    };
    std::span<const Extra> extras() const { return extras_; }

    void start(const Kernel &kernel) const;
    void stop(const Kernel &kernel) const;
    // Stops the events permanently, even if someone else holds their file descriptors.
    void disable_for_good(const Kernel &kernel) const noexcept;

    // Whether one read of one kernel group gives all the counts.
    bool is_simple() const { return !is_compound_; }
    // Only if is_simple(). Returns false if read() has to find out more.
    [[gnu::always_inline]] bool read_whole(Reading &reading) const {
        return read_group(0, reading) == static_cast<long>(words_);
    }
    // One for each slot if the counted thread may read its registers; otherwise none.
    std::span<const EventPage> pages() const { return pages_; }

    // Leaves the reading in scratch.sum.
    [[gnu::always_inline]] ReadStatus read(Scratch &scratch, bool by_target) const {
        if (by_target && !pages_.empty() && read_from_registers(pages_, scratch.sum.counts())) {
            return ReadStatus::fine;
        }
        if (is_compound_) [[unlikely]] {
            return read_compound(scratch);
        }
        const ReadStatus status = read_part(0, scratch.sum);
        if (!may_multiplex_) {
            // Any difference is time that the task spent on other CPUs.
            scratch.sum.enabled() = scratch.sum.running();
        }
        return status;
    }

    // Returns the kernel's enabled time for the leader, or nullopt if the group is evicted.
    std::optional<uint64_t> kernel_time(Scratch &scratch) const;
    Liveness liveness(Scratch &scratch) const;
    bool is_readable(Scratch &scratch) const;

    void attach(size_t slot, const BpfProgram &program);
    void drop_links(size_t slot) noexcept;

private:
    const Fd &leader(size_t part) const {
        return !slots_leaders_.empty() && slots_leaders_[part] ? slots_leaders_[part] : fd(part, 0);
    }

    std::span<uint64_t> words_in(Reading &reading) const { return reading.first(words_); }
    [[gnu::always_inline]] long read_group(size_t part, Reading &reading) const {
        const auto words = words_in(reading);
        const long got = read_event(fd(part, 0).get(), words);
        // A lone event is cheaper to read without the group format, and has its value first.
        if (width_ == 1) {
            reading.value(0) = words[0];
        }
        return got;
    }
    [[gnu::always_inline]] ReadStatus read_part(size_t part, Reading &reading) const {
        const long got = read_group(part, reading);
        if (got != static_cast<long>(words_)) [[unlikely]] {
            return recover(part, got, reading);
        }
        return ReadStatus::fine;
    }
    void open_part(const Context &context, const GroupSpec &spec, const std::string &pmu,
                   Place place);
    void read_one_by_one(size_t part, size_t first_slot, Reading &reading) const;
    ReadStatus recover(size_t part, long got, Reading &reading) const;
    ReadStatus read_compound(Scratch &scratch) const;
    void map_pages();
    void close() noexcept;

    std::vector<Fd> fds_; // part by part, each with its leader first
    size_t width_ = 1;
    size_t stride_ = 1; // the words of each member in a read: its count, and perhaps its losses
    size_t words_ = Reading::header; // the length of a read
    bool is_compound_ = false;
    bool may_multiplex_ = false;
    pid_t thread_ = -1;
    std::vector<EventPage> pages_;
    Fd timer_;
    // If either is non-empty, members are read one by one, as a group read would not match slots.
    std::vector<Fd> slots_leaders_; // by part
    std::vector<Extra> extras_;
    std::vector<std::pair<size_t, Fd>> links_;
};

} // namespace perfattach
