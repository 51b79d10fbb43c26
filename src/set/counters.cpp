// SPDX-License-Identifier: MIT
#include "set/counters.hpp"

#include "base/text.hpp"
#include "kernel/clock.hpp"

#include <algorithm>
#include <array>

namespace perfattach {
namespace {

// A few seconds in total, with pause_briefly() between attempts.
constexpr int most_read_attempts = 20'000;

void control(const Kernel &kernel, const Fd &event, unsigned long request) {
    if (const int code = kernel.control(event.get(), request, 0)) {
        throw system_error(code, request == PERF_EVENT_IOC_ENABLE ? "start it" : "stop it");
    }
}

// Inline, as each return that follows a syscall is mispredicted.
[[gnu::always_inline]] inline Fd open_or_refuse(const Kernel &kernel, const perf_event_attr &attr,
                                                size_t index, const std::string &pmu, Place place,
                                                int leader) {
    Opened opened = kernel.open_event(attr, place, leader);
    if (!opened.fd) {
        throw OpenRefused(index, attr, place, pmu, opened.error);
    }
    return std::move(opened.fd);
}

// Inherited copies use their parent's filter.
void apply_filter(const Kernel &kernel, const Fd &opened, const Event &event) {
    const int code = event.filter.empty()
                         ? 0
                         : kernel.control(opened.get(), PERF_EVENT_IOC_SET_FILTER,
                                          reinterpret_cast<uintptr_t>(event.filter.c_str()));
    if (code == ENOMEM) {
        throw system_error(code, "set a filter");
    }
    if (code != 0) {
        throw syntax_error("the kernel refuses the filter {}; write it as \"pid == 1 && comm ~ "
                           "\"ssh*\"\", with the event's own fields, in under 4,096 bytes",
                           quote(event.filter));
    }
}

// Returns the value, enabled time, running time and, with PERF_FORMAT_LOST, the lost count.
std::array<uint64_t, 4> read_lone_event(const Fd &event) {
    std::array<uint64_t, 4> words{};
    if (const long got = read_event(event.get(), words); got < 0) {
        throw system_error(static_cast<int>(-got), "read a counter");
    }
    return words;
}

} // namespace

Counters::Counters(const Context &context, const GroupSpec &spec, const Binding &binding,
                   pid_t thread)
    : width_(spec.members().size()), stride_(spec.counts_losses() ? 2 : 1),
      may_multiplex_(spec.may_multiplex()), thread_(thread) {
    words_ += width_ > 1 && !spec.has_extra_events() ? spec.values() : stride_ - 1;
    const Place place = context.target.place(thread, binding.cpu);
    fds_.reserve(binding.pmus.size() * width_);
    for (const std::string &pmu : binding.pmus) {
        open_part(context, spec, pmu, place);
    }
    if (spec.needs_timer(context, binding)) {
        perf_event_attr attr = dummy_attr();
        spec.follow_leader(context, attr);
        timer_ = open_or_refuse(context.kernel, attr, spec.members().front(), binding.pmus.front(),
                                place, -1);
    }
    is_compound_ = parts() > 1 || timer_ || spec.has_extra_events() || spec.counts_losses();
    for (const auto &entry : spec.programs) {
        const size_t index = entry.first;
        spec.attributing_errors(
            "cannot attach to", index, [&] { attach(spec.slot(index), entry.second); },
            binding.cpu);
    }
    if (spec.reads_from_registers(context)) {
        map_pages();
    }
}

void Counters::open_part(const Context &context, const GroupSpec &spec, const std::string &pmu,
                         Place place) {
    const size_t part = parts();
    int leader = -1;
    const auto open = [&](perf_event_attr attr, size_t index) __attribute__((always_inline)) {
        if (leader >= 0 && spec.has_extra_events()) {
            attr.disabled = attr.pinned = attr.exclusive = attr.enable_on_exec = 0;
        }
        Fd event = open_or_refuse(context.kernel, attr, index, pmu, place, leader);
        leader = leader < 0 ? event.get() : leader;
        spec.attributing_errors("cannot open", index, [&] {
            apply_filter(context.kernel, event, spec.event(index));
            if (context.options.output && attr.sample_period != 0) {
                context.options.output->connect(event, attr, spec.first_event() + index, place.cpu);
            }
        });
        return event;
    };
    if (spec.has_extra_events()) {
        const auto slots = spec.slots_leader(context, pmu);
        slots_leaders_.push_back(slots ? open(*slots, spec.members().front()) : Fd());
    }
    const bool is_led_by_slots = leader >= 0;
    for (const size_t index : spec.members()) {
        perf_event_attr attr = spec.attr(context, index, pmu);
        // One counter counts slots, so a group has room for one such event.
        fds_.push_back(is_led_by_slots && is_slots(attr) ? Fd::duplicate(leader)
                                                         : open(attr, index));
        const Event &event = spec.event(index);
        for (const ProbeSite &site :
             event.definition ? std::span<const ProbeSite>() : event.more_sites()) {
            site.apply_to(attr);
            extras_.push_back({part, spec.slot(index), open(attr, index)});
        }
    }
}

Counters &Counters::operator=(Counters &&other) noexcept {
    std::destroy_at(this);
    return *std::construct_at(this, std::move(other));
}

void Counters::map_pages() {
    for (const Fd &event : fds_) {
        const EventPage &page = pages_.emplace_back(event);
        if (!page || !allows_user_reads((*page).capabilities)) {
            pages_.clear();
            return;
        }
    }
}

// Members are closed before their leader, or each would start running on its own.
void Counters::close() noexcept {
    links_.clear();
    pages_.clear();
    extras_.clear();
    while (!fds_.empty()) {
        fds_.pop_back();
    }
    slots_leaders_.clear();
}

// The event that starts last is stopped and read first. Its enabled time then lies within the
// others', and their running times cover it unless the group really was multiplexed.
void Counters::start(const Kernel &kernel) const {
    for (size_t part = 0; part < parts(); part++) {
        control(kernel, leader(part), PERF_EVENT_IOC_ENABLE);
    }
    if (timer_) {
        control(kernel, timer_, PERF_EVENT_IOC_ENABLE);
    }
}

void Counters::stop(const Kernel &kernel) const {
    if (timer_) {
        control(kernel, timer_, PERF_EVENT_IOC_DISABLE);
    }
    for (size_t part = parts(); part-- > 0;) {
        control(kernel, leader(part), PERF_EVENT_IOC_DISABLE);
    }
}

void Counters::disable_for_good(const Kernel &kernel) const noexcept {
    if (timer_) {
        kernel.control(timer_.get(), PERF_EVENT_IOC_DISABLE, 0);
    }
    for (size_t part = 0; part < parts(); part++) {
        kernel.control(leader(part).get(), PERF_EVENT_IOC_DISABLE, 0);
    }
}

ReadStatus Counters::read_compound(Scratch &scratch) const {
    Reading &sum = scratch.sum;
    std::ranges::fill(sum.first(Reading::header + (width_ * stride_)), 0);
    uint64_t enabled = timer_ ? read_lone_event(timer_)[2] : UINT64_MAX;
    for (size_t part = parts(); part-- > 0;) {
        if (const ReadStatus status = read_part(part, scratch.part);
            status == ReadStatus::evicted) {
            return status;
        }
        // read_part() puts a lone event's count in the place of its losses.
        if (!slots_leaders_.empty() || (width_ == 1 && stride_ > 1)) {
            read_one_by_one(part, 0, scratch.part);
        }
        enabled = std::min(enabled, scratch.part.enabled());
        sum.running() += scratch.part.running();
        for (size_t word = 0; word < width_ * stride_; word++) {
            sum.value((word % stride_ * width_) + (word / stride_)) += scratch.part.value(word);
        }
    }
    sum.enabled() = may_multiplex_ ? std::max(enabled, sum.running()) : sum.running();
    return ReadStatus::fine;
}

void Counters::read_one_by_one(size_t part, size_t first_slot, Reading &reading) const {
    const auto add = [&](size_t slot, const Fd &event) {
        const std::array<uint64_t, 4> words = read_lone_event(event);
        reading.value(slot * stride_) += words.front();
        reading.value((slot * stride_) + stride_ - 1) += words.back();
    };
    for (size_t slot = first_slot; slot < width_; slot++) {
        std::fill_n(&reading.value(slot * stride_), stride_, 0);
        add(slot, fd(part, slot));
    }
    for (const Extra &extra : extras_) {
        if (extra.part == part) {
            add(extra.slot, extra.event);
        }
    }
}

ReadStatus Counters::recover(size_t part, long got, Reading &reading) const {
    // The read fails with ECHILD while a starting or exiting thread has only part of the group.
    for (int attempt = 0; got == -ECHILD && attempt < most_read_attempts; attempt++) {
        pause_briefly();
        got = read_group(part, reading);
    }
    if (got < 0) {
        throw system_error(static_cast<int>(-got), "read a counter");
    }
    if (got == 0) {
        return ReadStatus::evicted;
    }
    if (got == static_cast<long>(words_)) {
        return ReadStatus::fine;
    }
    // A CPU going offline splits its groups, so each member must be read from its own fd.
    read_one_by_one(part, 1, reading);
    return ReadStatus::detached;
}

std::optional<uint64_t> Counters::kernel_time(Scratch &scratch) const {
    if (read_part(0, scratch.part) == ReadStatus::evicted) {
        return std::nullopt;
    }
    return scratch.part.enabled();
}

Liveness Counters::liveness(Scratch &scratch) const {
    Reading &before = scratch.sum;
    Reading &after = scratch.part;
    for (Reading *reading : {&before, &after}) {
        if (const ReadStatus status = read_part(0, *reading); status != ReadStatus::fine) {
            return status == ReadStatus::evicted ? Liveness::waiting : Liveness::dead;
        }
    }
    if (after.running() != before.running()) {
        return Liveness::running;
    }
    return may_multiplex_ && after.enabled() != before.enabled() ? Liveness::waiting
                                                                 : Liveness::dead;
}

bool Counters::is_readable(Scratch &scratch) const {
    for (size_t part = 0; part < parts(); part++) {
        if (read_event(fd(part, 0).get(), words_in(scratch.part)) < 0) {
            return false;
        }
    }
    return true;
}

void Counters::attach(size_t slot, const BpfProgram &program) {
    for (size_t part = 0; part < parts(); part++) {
        links_.emplace_back(slot, program.attach(fd(part, slot)));
    }
}

void Counters::drop_links(size_t slot) noexcept {
    std::erase_if(links_, [&](const auto &link) { return link.first == slot; });
}

} // namespace perfattach
