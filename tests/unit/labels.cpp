// SPDX-License-Identifier: MIT
// Label sets, their log, and what runtimes read of them.
#include "labels/thread_labels.hpp"

#include "base/text.hpp"
#include "binary/file_hash.hpp"
#include "kernel/clock.hpp"
#include "runtimes/otel/process_context.hpp"
#include "unit/scripted_profiler.hpp"

#include <thread>

using namespace unit;

namespace {

constexpr size_t log_blocks = 16384;
constexpr uint64_t more_than_a_lap = 14 * log_blocks;

std::string listed(const LabelSet &set) {
    std::vector<std::string> pairs;
    for (const auto &[key, value] : set.labels()) {
        pairs.push_back(fmt::format("{}={}", key, value));
    }
    return join(pairs, "|");
}

std::string message_field(int number, const std::string &bytes) {
    return std::string{static_cast<char>((number * 8) + 2), static_cast<char>(bytes.size())} +
           bytes;
}

} // namespace

TEST(resource_attributes_are_read_as_people_write_them) {
    assert_text(listed(LabelSet::parse(" b = x%2Cy%3d , a=1,,b.c=,a=2=3,")), "a=2=3|b=x,y=|b.c=");
    assert_text(listed(LabelSet::parse("a=%0A%25")), "a=?%");
    assert_refused(LabelSet::parse("a=1,b"), SYNTAX, "'b' is not KEY=VALUE");
    assert_refused(LabelSet::parse("a=50%"), SYNTAX, "%25");
    assert_refused(LabelSet::parse("a=%2"), SYNTAX, "%25");
}

TEST(the_log_has_each_threads_id_at_each_time_until_it_is_overwritten) {
    LabelLog log(log_blocks);
    LabelLog::Thread &busy = *log.add_thread(1, 1);
    LabelLog::Thread &quiet = *log.add_thread(1 + LabelLog::most_threads, 1);
    log.change(quiet, 7, 10);
    for (uint64_t id = 1; id <= more_than_a_lap; id++) {
        log.change(busy, id, 10 * id);
        if (id == 1000) {
            for (uint64_t time = 0; time < 10'010; time++) {
                assert_int_equal(log.find(1, time).value_or(UINT64_MAX), time / 10);
            }
        }
    }
    assert_false(log.find(1, 10'000).has_value());
    assert_int_equal(log.find(1, 5 * more_than_a_lap).value_or(0), more_than_a_lap / 2);
    assert_int_equal(log.find(1 + LabelLog::most_threads, 10).value_or(0), 7);
    assert_int_equal(log.find(2, 10).value_or(1), 0);
}

TEST(a_reused_tid_has_the_labels_of_the_thread_that_had_it_then) {
    LabelLog log(log_blocks);
    for (const uint64_t start : {100, 200}) {
        LabelLog::Thread &thread = *log.add_thread(5, start);
        log.change(thread, start, start + 10);
        log.remove_thread(thread, start + 20);
    }
    std::string ids;
    for (const uint64_t time : {105, 115, 125, 205, 215, 225}) {
        ids += fmt::format("{} ", log.find(5, time).value_or(1));
    }
    assert_text(ids, "0 100 0 0 200 0 ");
}

TEST(the_log_holds_10000_threads_and_reuses_the_entries_of_those_that_end) {
    LabelLog log(log_blocks);
    Random random;
    std::deque<LabelLog::Thread *> alive;
    for (uint64_t time = 1; time < 50'000; time++) {
        alive.push_back(log.add_thread(static_cast<pid_t>(1 + random.below(4 << 20)), time));
        assert_non_null(alive.back());
        if (alive.size() == 10'000) {
            log.remove_thread(*alive.front(), time);
            alive.pop_front();
        }
    }
    size_t more = 0;
    while (log.add_thread(static_cast<pid_t>(++more), 50'000)) {
        assert_true(alive.size() + more <= LabelLog::most_threads);
    }
}

TEST(a_reader_never_gets_a_wrong_id_while_the_log_is_overwritten) {
    LabelLog log(log_blocks);
    std::atomic<uint64_t> latest = 0;
    constexpr uint64_t last = 8 * more_than_a_lap;
    std::thread writer([&] {
        LabelLog::Thread &thread = *log.add_thread(1, 1);
        for (uint64_t id = 1; id <= last; latest = id++) {
            log.change(thread, id, id);
        }
    });
    uint64_t wrong = 0;
    for (Random random; latest < last;) {
        const uint64_t now = latest;
        const uint64_t time = now - random.below(std::min(now, more_than_a_lap) + 1);
        wrong += log.find(1, time).value_or(time) != time ? 1 : 0;
    }
    writer.join();
    assert_int_equal(wrong, 0);
}

TEST(a_sample_whose_labels_were_overwritten_has_none_and_is_counted) {
    ThreadLabels &labels = ThreadLabels::find_or_make();
    ScriptedProfiler profiler;
    const auto sample_as = [&](const char *value) {
        const uint64_t id = labels.open(LabelSet({LabelSet::Label("key", value)}));
        labels.apply(id);
        profiler.sample(getpid(), {1}, [](RawSample &sample) { sample.tid = gettid(); });
        pause_briefly();
        return id;
    };
    const uint64_t old = sample_as("overwritten");
    for (const double laps = labels.laps(); labels.laps() < laps + 1.1;) {
        labels.apply(labels.apply(0) == 0 ? old : 0);
    }
    labels.close(sample_as("freed"));
    for (int i = 0; i < 1000; i++) {
        labels.close(labels.open(LabelSet({LabelSet::Label("key", std::string(8000, 'x'))})));
    }
    labels.close(sample_as("kept"));
    labels.apply(0);
    const Profile profile = profiler.take();
    assert_int_equal(profile.lost_labels, 2);
    assert_int_equal(profile.notes.size(), 2);
    assert_int_equal(profile.stacks.at(0).values[sample_count], 2);
    assert_int_equal(profile.stacks.at(0).labels, 0);
    assert_text(listed(profile.label_sets.at(profile.stacks.at(1).labels)), "key=kept");
}

TEST(a_process_context_gives_its_resources_strings) {
    const auto attribute = [](const std::string &key, const std::string &value) {
        return message_field(1, message_field(1, key) + message_field(2, value));
    };
    const std::string message =
        message_field(1, attribute("service.name", message_field(1, "shop\n")) +
                             attribute("number", "\x18\x05")) +
        message_field(2, message_field(1, "not of the resource"));
    assert_text(listed(decode_process_context(message)), "service.name=shop?");
    assert_true(decode_process_context(message.substr(0, 20)).empty());
}

TEST(sha256_has_the_known_digests_around_the_end_of_a_block) {
    const auto start_of = [](size_t size) {
        return hexadecimal(sha256(std::string(size, 'a'))).substr(0, 16);
    };
    assert_text(start_of(0), "e3b0c44298fc1c14");
    assert_text(start_of(55), "9f4390f8d30c2dd9");
    assert_text(start_of(56), "b35439a4ac6f0948");
    assert_text(start_of(8200), "d8279234ea4354c6");
}
