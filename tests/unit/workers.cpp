// SPDX-License-Identifier: MIT
// One process's slow file must not hold up the samples of another.
#include "profiler/workers.hpp"

#include "kernel/clock.hpp"
#include "unit/harness.hpp"

#include <semaphore>

using namespace perfattach;

TEST(a_process_whose_file_hangs_loses_only_its_own_samples) {
    constexpr int samples = 200;
    const auto slow = std::make_shared<Image>(1, 0);
    const auto bystander = std::make_shared<Image>(2, 0);
    std::counting_semaphore<> file_answers(0);
    std::array<std::atomic<int>, 3> resolved{};
    const auto resolve = [&](Workers::Batch &batch) {
        while (batch.next()) {
            if (batch.image() == slow) {
                file_answers.acquire();
            }
            resolved.at(batch.image()->pid)++;
        }
    };
    Workers workers({resolve, [] { return false; }, [] {}}, 50 * QueuedSample().memory());
    for (int i = 0; i < samples; i++) {
        for (const auto &image : {slow, bystander}) {
            Workers::Samples one(1);
            workers.add(image, one);
        }
        workers.wake();
        const uint64_t deadline = monotonic_now() + (30 * second);
        while (resolved[2] <= i && monotonic_now() < deadline) {
            pause_briefly();
        }
    }
    const int meanwhile = resolved[2];
    file_answers.release(samples);
    workers.flush(30 * second, false);
    assert_true(workers.stop());
    assert_int_equal(meanwhile, samples);
    assert_in_range(resolved[1], 1, 50);
    assert_int_equal(workers.dropped(false), samples - resolved[1]);
}

TEST(samples_wait_for_a_worker_until_they_are_due_or_many) {
    const auto image = std::make_shared<Image>(1, 0);
    const auto resolve = [&](Workers::Batch &batch) {
        while (batch.next()) {
        }
    };
    const size_t each = QueuedSample().memory();
    Workers workers({resolve, [] { return false; }, [] {}}, 80 * each);
    Workers::Samples one(1);
    workers.add(image, one);
    assert_false(workers.wake(false));
    assert_true(workers.wake(true));
    assert_true(workers.stop());
    for (int i = 0; i < 10; i++) {
        one.resize(1);
        workers.add(image, one);
    }
    assert_true(workers.wake(false));
}

TEST(a_sample_that_is_used_again_holds_on_to_nothing) {
    const auto image = std::make_shared<Image>(1, 0);
    const auto regions = std::make_shared<const Regions>();
    const auto resolve = [&](Workers::Batch &batch) {
        while (batch.next()) {
        }
    };
    Workers workers({resolve, [] { return false; }, [] {}}, 1 << 20);
    Workers::Samples one(1);
    one.front().regions = regions;
    workers.add(image, one);
    workers.flush(30 * second, false);
    assert_true(workers.stop());
    assert_int_equal(regions.use_count(), 1);
    one.resize(1);
    workers.add(image, one);
    assert_int_equal(one.size(), 1);
}
