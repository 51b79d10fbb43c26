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
