// SPDX-License-Identifier: MIT
// The calls of profile.h, on hand-made profiles.
#include "abi/profile_handle.hpp"
#include "base/fd.hpp"
#include "unit/report_samples.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <thread>

using namespace perfattach;
using namespace unit;

namespace {

struct Pipe {
    explicit Pipe(int flags = 0) {
        std::array<int, 2> ends{};
        assert_int_equal(pipe2(ends.data(), O_CLOEXEC), 0);
        reader = Fd(ends[0]);
        writer = Fd(ends[1]);
        fcntl(ends[1], F_SETFL, flags);
        fcntl(ends[1], F_SETPIPE_SZ, 4096);
    }

    Fd reader;
    Fd writer;
};

int write_json_to(const perfattach_profile &profile, int fd, perfattach_error *error = nullptr) {
    return perfattach_profile_write(&profile, PERFATTACH_FORMAT_JSON, fd, error);
}

std::string frames_of(const perfattach_profile &profile, uint32_t stack) {
    std::array<perfattach_frame, 3> frames{};
    const int count = perfattach_profile_get_frames(&profile, stack, frames.data(), frames.size(),
                                                    sizeof frames[0], nullptr);
    std::string text;
    for (int i = 0; i < count; i++) {
        const perfattach_frame &frame = frames.at(i);
        text += fmt::format("{}+{:x} {}+{:x} {} {:x} {}:{} {}\n", frame.function, frame.offset,
                            frame.file, frame.file_offset, frame.build_id, frame.address,
                            frame.source_file, frame.line, frame.flags);
    }
    return text;
}

} // namespace

TEST(a_profile_gives_its_accounts) {
    const perfattach_profile profile(sample_profile());
    perfattach_profile_info info;
    assert_int_equal(perfattach_profile_get_info(&profile, &info, sizeof info, nullptr), 0);
    assert_text(fmt::format("{} {} {}={}+{} {}+{} {} {} {} {} {}", info.event, info.unit,
                            info.taken, info.reported, info.lost, info.lost_buffer,
                            info.lost_memory, info.unsampled, info.stacks, info.notes, info.source,
                            info.stack_bytes),
                "cpu-clock ns 103=100+3 2+1 1500000 6 1 2 16384");
    perfattach_error note;
    assert_int_equal(perfattach_profile_get_notes(&profile, &note, 1, nullptr), 1);
    assert_int_equal(note.reason, PERFATTACH_REASON_PERMISSION);
    assert_text(note.message, "no names in <\?\?>");
}

TEST(a_profile_can_be_walked) {
    const perfattach_profile profile(sample_profile());
    std::array<perfattach_stack, 6> stacks{};
    assert_int_equal(
        perfattach_profile_get_stacks(&profile, stacks.data(), 6, sizeof stacks[0], nullptr), 6);
    const perfattach_stack &stack = stacks[1];
    assert_text(fmt::format("{} {} {} {} {} {} {}/{} {}+{} {}", stack.comm, stack.executable,
                            stack.cgroup, stack.container_id, stack.count, stack.mount_namespace,
                            stack.pid, stack.tid, stack.kernel_frames, stack.user_frames,
                            stack.labels),
                "app /bin/app /pod/one c0de 30 4026531841 10/10 1+2 1");
    assert_int_equal(stacks[0].user_frames, 3);
    assert_int_equal(stacks[3].end, PERFATTACH_STACK_CUT_BY_COPY);
    for (const perfattach_stack &each : stacks) {
        assert_int_equal(each.flags, &each == &stacks[3] ? PERFATTACH_STACK_FLAG_CUT : 0);
    }

    const std::string main = "main+10 /bin/app+410 abcdef 1010 app.c:7 0\n";
    assert_text(frames_of(profile, 0), "helper+0 /bin/app+520 abcdef 1120 app.h:3 2\n"
                                       "work+20 /bin/app+520 abcdef 1120 app.c:12 0\n" +
                                           main);
    assert_text(frames_of(profile, 1), "sys_read+8 [kernel]+ffff0008  ffff0008 :0 1\n"
                                       "+0 /lib/libc.so.6+2724a c0ffee 7f24a :0 0\n" +
                                           main);
    perfattach_label label;
    assert_int_equal(perfattach_profile_get_labels(&profile, 0, &label, 1, sizeof label, nullptr),
                     1);
    assert_text(fmt::format("{}={}", label.key, label.value), "pod=web");
    assert_int_equal(perfattach_profile_get_labels(&profile, 5, nullptr, 0, sizeof label, nullptr),
                     0);
}

TEST(frames_have_their_kind_and_runtime) {
    const perfattach_profile profile(managed_profile());
    assert_holds(frames_of(profile, 0), "run+0 +0  0 /srv/a/job.py:3 8\n");
    assert_holds(frames_of(profile, 2), "Cart.sum+0 +5800  5800 Cart.java:5 6\n"
                                        "Shop.sell+0 +5800  5800 Shop.java:21 4\n");
    std::array<perfattach_frame, 2> frames{};
    assert_int_equal(
        perfattach_profile_get_frames(&profile, 0, frames.data(), 2, sizeof frames[0], nullptr), 2);
    assert_text(frames[0].runtime, "cpython");
    assert_text(frames[1].runtime, "");
}

TEST(bad_arguments_are_refused) {
    const perfattach_profile profile(sample_profile());
    perfattach_error error;
    const auto refused = [&](int result, int code, const char *words) {
        assert_int_equal(result, -code);
        assert_holds(error.message, words);
    };
    perfattach_frame frame{.line = 99};
    refused(perfattach_profile_get_frames(&profile, 0, &frame, 1, sizeof frame, &error), ERANGE,
            "has 3 elements");
    assert_int_equal(frame.line, 99);
    refused(perfattach_profile_get_frames(&profile, 6, &frame, 1, sizeof frame, &error), EINVAL,
            "no stack 6");
    refused(perfattach_profile_get_frames(&profile, 3, &frame, 1, 3, &error), EINVAL, "size is 3");
    refused(perfattach_profile_get_frames(&profile, 3, nullptr, 1, 8, &error), EINVAL, "NULL");
    refused(perfattach_profile_write(nullptr, 0, 1, &error), EINVAL, "profile is NULL");
    refused(perfattach_profile_write(&profile, 7, 1, &error), EINVAL, "unknown format 7");
    refused(perfattach_profile_render(&profile, 0, nullptr, nullptr, &error), EINVAL, "NULL");
    refused(write_json_to(profile, -1, &error), EBADF, "not open for writing");
    refused(write_json_to(profile, Pipe().reader.get(), &error), EBADF, "not open for writing");
    perfattach_profile_close(nullptr);
}

TEST(threads_that_render_at_once_get_the_same_bytes) {
    auto *profile = new perfattach_profile(large_profile(500, 20));
    std::array<std::string_view, 16> results;
    {
        std::array<std::thread, results.size()> threads;
        for (uint32_t i = 0; i < threads.size(); i++) {
            threads.at(i) = std::thread([&, i] {
                const char *data = nullptr;
                size_t size = 0;
                perfattach_profile_render(profile, i % 4, &data, &size, nullptr);
                results.at(i) = {data, size + 1};
            });
        }
        for (std::thread &thread : threads) {
            thread.join();
        }
    }
    for (uint32_t i = 0; i < results.size(); i++) {
        assert_ptr_equal(results.at(i).data(), results.at(i % 4).data());
        assert_true(results.at(i) ==
                    render(*profile, static_cast<perfattach_format>(i % 4)) + '\0');
    }
    perfattach_profile_close(profile);
}

TEST(a_write_outlasts_signals_and_a_full_pipe) {
    const perfattach_profile profile(large_profile(2000, 10));
    struct sigaction interrupt{};
    interrupt.sa_handler = [](int) {};
    sigaction(SIGUSR1, &interrupt, nullptr);
    for (const int flags : {0, O_NONBLOCK}) {
        Pipe pipe(flags);
        std::string received;
        std::thread reader([&, writer = pthread_self()] {
            std::array<char, 500> piece;
            for (ssize_t size = 0; (size = read(pipe.reader.get(), piece.data(), 500)) > 0;) {
                received.append(piece.data(), size);
                pthread_kill(writer, SIGUSR1);
            }
        });
        const int result = write_json_to(profile, pipe.writer.get());
        pipe.writer = {};
        reader.join();
        assert_int_equal(result, 0);
        assert_true(received == render(profile, PERFATTACH_FORMAT_JSON));
    }
}

TEST(a_closed_pipe_raises_no_signal_and_takes_none_away) {
    const perfattach_profile profile(sample_profile());
    Pipe pipe;
    pipe.reader = {};
    (void)signal(SIGPIPE, SIG_DFL);
    assert_int_equal(write_json_to(profile, pipe.writer.get()), -EPIPE);

    sigset_t broken_pipe;
    sigset_t before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    assert_false(sigismember(&before, SIGPIPE));
    const timespec no_wait{};
    for (const bool the_host_has_one : {false, true}) {
        if (the_host_has_one) {
            (void)raise(SIGPIPE);
        }
        assert_int_equal(write_json_to(profile, pipe.writer.get()), -EPIPE);
        assert_int_equal(sigtimedwait(&broken_pipe, nullptr, &no_wait) > 0, the_host_has_one);
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

TEST(the_callers_limits_end_a_write) {
    const perfattach_profile profile(large_profile(5000, 10));
    const Folder folder;
    const Fd file(creat(folder.path("profile").c_str(), 0600));
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit small{100, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    const int result = write_json_to(profile, file.get());
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(result, -EFBIG);

    std::array<int, 2> ends{};
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    const Fd writer(ends[0]);
    const Fd idle_reader(ends[1]);
    const timeval timeout{0, 1000};
    const int buffer_size = 4096;
    setsockopt(writer.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(writer.get(), SOL_SOCKET, SO_SNDBUF, &buffer_size, sizeof buffer_size);
    assert_int_equal(write_json_to(profile, writer.get()), -EAGAIN);
}
