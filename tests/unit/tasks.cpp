// SPDX-License-Identifier: MIT
// Listing a process's threads while they come and go.
#include "kernel/tasks.hpp"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <thread>

#include "unit/harness.hpp"

namespace {

int count_listings_that_miss_the_newest_thread() {
    std::promise<void> older_exit;
    std::promise<void> newest_exits;
    std::promise<pid_t> started;
    const std::shared_future<void> exit_time = older_exit.get_future();
    std::vector<std::jthread> threads(20);
    for (std::jthread &thread : threads) {
        thread = std::jthread([exit_time] { exit_time.wait(); });
    }
    threads.emplace_back([&started, end = newest_exits.get_future()] {
        started.set_value(perfattach::own_thread_id());
        end.wait();
    });
    const pid_t newest = started.get_future().get();
    older_exit.set_value();
    int misses = 0;
    for (int listing = 0; listing < 20; listing++) {
        const auto listed = perfattach::list_threads(perfattach::Kernel::real(), getpid(), false);
        misses += std::ranges::binary_search(listed, newest) ? 0 : 1;
    }
    newest_exits.set_value();
    return misses;
}

} // namespace

TEST(a_thread_is_listed_while_older_ones_exit) {
    for (int round = 0; round < 200; round++) {
        assert_int_equal(count_listings_that_miss_the_newest_thread(), 0);
    }
}
