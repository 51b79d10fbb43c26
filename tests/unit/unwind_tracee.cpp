// SPDX-License-Identifier: MIT
#include "unit/unwind_tracee.hpp"

#include <algorithm>
#include <csignal>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <stdexcept>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace perfattach;

namespace unit {
namespace {

// The kernel's register set starts as its struct pt_regs does.
using Words = std::array<uint64_t, 34>;

void require(bool holds, const char *what) {
    if (!holds) {
        throw std::runtime_error(fmt::format("tracing: {} failed, errno {}", what, errno));
    }
}

void exchange(__ptrace_request request, pid_t tid, Words &words) {
    iovec vector{words.data(), sizeof words};
    require(ptrace(request, tid, NT_PRSTATUS, &vector) == 0, "access to registers");
}

Registers registers_of(pid_t tid) {
    Words words{};
    exchange(PTRACE_GETREGSET, tid, words);
    return Registers::from_pt_regs(words);
}

int wait_for_signal(pid_t pid) {
    int status = 0;
    require(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status), "a stop");
    return WSTOPSIG(status);
}

} // namespace

Tracee::Tracee(const std::string &program) : pid_(fork()) {
    if (pid_ == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execl(program.c_str(), program.c_str(), nullptr);
        _exit(127);
    }
    wait_for_signal(pid_);
    ptrace(PTRACE_SETOPTIONS, pid_, 0,
           PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEVFORK);
    memory_ = Fd(open(fmt::format("/proc/{}/mem", pid_).c_str(), O_RDWR | O_CLOEXEC));
    threads_[pid_] = {};
}

Tracee::~Tracee() {
    dwfl_end(peer_);
    for (const auto &[tid, thread] : threads_) {
        kill(tid, SIGKILL);
    }
    while (waitpid(-1, nullptr, __WALL) > 0) {
    }
}

void Tracee::skip_to_marker() {
    ptrace(PTRACE_CONT, pid_, 0, 0);
    require(wait_for_signal(pid_) == SIGURG, "the marker");
    const Addresses stack = peer_stack(pid_);
    require(stack.size() >= 4, "libdwfl's stack at the marker");
    for (size_t i = stack.size() - 1; i > 0; i--) {
        threads_[pid_].callers.push_back({stack[i], 0});
    }
}

void Tracee::track(Thread &thread, const Registers &now) const {
    const Registers last = std::exchange(thread.last, now);
    const uint64_t pc = now[reg::pc];
    const uint64_t sp = now[reg::sp];
    const uint64_t link = on_arm64 ? now[reg::return_address] : word(sp);
    const uint64_t sp_after_return = sp + (on_arm64 ? 0 : 8);
    auto &callers = thread.callers;
    if (std::exchange(thread.takes_signal, false)) {
        callers.push_back({last[reg::pc], last[reg::sp]});
        callers.push_back({link, sp_after_return});
    } else if (!callers.empty() && callers.back().address == pc &&
               (callers.back().sp == sp || callers.back().sp == 0)) {
        callers.pop_back();
    } else if (last.has(reg::pc) && sp_after_return == last[reg::sp] && link != pc &&
               link - last[reg::pc] - 1 < (on_arm64 ? 4 : 15)) {
        callers.push_back({link, sp_after_return});
    }
}

// On arm64 a step breaks the reservation of an exclusive load, so its store would fail for ever.
bool Tracee::emulate_exclusive(pid_t tid, Thread &thread) const {
    const auto code = static_cast<uint32_t>(word(thread.last[reg::pc]));
    if ((code & 0x3fa00000) != 0x08000000 || !on_arm64) {
        return false;
    }
    Words words{};
    exchange(PTRACE_GETREGSET, tid, words);
    const uint64_t address = words[(code >> 5) & 31];
    const size_t size = size_t{1} << (code >> 30);
    uint64_t current = 0;
    require(pread(memory_.get(), &current, size, static_cast<off_t>(address)) > 0, "a load");
    if ((code & (1U << 22)) != 0) {
        thread.exclusive = current;
        words[code & 31] = current;
    } else {
        const uint64_t value = (code & 31) == 31 ? 0 : words[code & 31];
        const bool stored = current == thread.exclusive &&
                            pwrite(memory_.get(), &value, size, static_cast<off_t>(address)) > 0;
        words[(code >> 16) & 31] = stored ? 0 : 1;
    }
    words[32] += 4;
    exchange(PTRACE_SETREGSET, tid, words);
    return true;
}

void Tracee::step(const std::function<bool(const Stop &)> &visit) {
    int status = W_STOPCODE(SIGTRAP);
    for (pid_t tid = pid_; tid > 0; tid = waitpid(-1, &status, __WALL)) {
        if (!WIFSTOPPED(status)) {
            threads_.erase(tid);
            require(status == 0, "the program");
            continue;
        }
        const auto [at, is_new] = threads_.try_emplace(tid);
        Thread &thread = at->second;
        // A child of vfork() runs on its parent's stack, and a thread on its own.
        if (is_new && registers_of(tid)[reg::sp] == threads_[pid_].last[reg::sp]) {
            thread.callers = threads_[pid_].callers;
        }
        do {
            track(thread, registers_of(tid));
            Stop stop{tid, thread.last, {thread.last[reg::pc]}};
            std::ranges::transform(thread.callers.rbegin(), thread.callers.rend(),
                                   std::back_inserter(stop.truth), &Caller::address);
            if (!visit(stop)) {
                return;
            }
        } while (emulate_exclusive(tid, thread));
        const int signal = WSTOPSIG(status);
        thread.takes_signal = signal == SIGUSR1 || signal == SIGUSR2;
        ptrace(PTRACE_SINGLESTEP, tid, 0, thread.takes_signal ? signal : 0);
    }
}

const Extent *Tracee::extent_at(uint64_t address) const {
    const auto found = std::ranges::find_if(extents_, [&](const Extent &each) {
        return each.start <= address && address < each.limit;
    });
    return found == extents_.end() ? nullptr : &*found;
}

std::optional<Code> Tracee::find(uint64_t address) {
    if (!extent_at(address)) {
        extents_.clear();
        for_each_mapping(fmt::format("/proc/{}/maps", pid_), [&](const MapsLine &line) {
            if (line.is_code) {
                extents_.push_back(line.extent);
            }
            return true;
        });
    }
    const Extent *extent = extent_at(address);
    if (!extent || (extent->inode == 0 && !extent->is_vdso())) {
        return std::nullopt;
    }
    if (!modules_.contains(extent->path)) {
        Fd file(open(extent->path.c_str(), O_RDONLY | O_CLOEXEC));
        modules_.try_emplace(extent->path, file
                                               ? Binary::open(std::move(file), {Fd(), Rights()}, "")
                                               : Binary::vdso());
    }
    Module &module = modules_.at(extent->path);
    return Code{&module.rules, module.binary->address_of(extent->offset_of(address)).value_or(0)};
}

std::vector<std::byte> Tracee::read(uint64_t address, size_t size) const {
    std::vector<std::byte> bytes(size);
    const ssize_t got = pread(memory_.get(), bytes.data(), size, static_cast<off_t>(address));
    bytes.resize(std::max<ssize_t>(got, 0));
    return bytes;
}

uint64_t Tracee::word(uint64_t address) const {
    uint64_t value = 0;
    return pread(memory_.get(), &value, sizeof value, static_cast<off_t>(address)) > 0 ? value : 0;
}

std::string Tracee::place(uint64_t address) const {
    const Extent *extent = extent_at(address);
    return extent ? fmt::format("{}+{:x}", extent->path.substr(extent->path.rfind('/') + 1),
                                extent->offset_of(address))
                  : fmt::format("{:x}", address);
}

Addresses Tracee::peer_stack(pid_t tid) {
    static const Dwfl_Callbacks callbacks{.find_elf = dwfl_linux_proc_find_elf,
                                          .find_debuginfo = dwfl_build_id_find_debuginfo};
    if (!peer_) {
        peer_ = dwfl_begin(&callbacks);
        require(dwfl_linux_proc_report(peer_, pid_) == 0 &&
                    dwfl_report_end(peer_, nullptr, nullptr) == 0 &&
                    dwfl_linux_proc_attach(peer_, pid_, true) == 0,
                "libdwfl");
    }
    Addresses stack;
    const auto add = [](Dwfl_Frame *frame, void *to) -> int {
        auto &addresses = *static_cast<Addresses *>(to);
        dwfl_frame_pc(frame, &addresses.emplace_back(), nullptr);
        return addresses.size() < 100 ? DWARF_CB_OK : DWARF_CB_ABORT;
    };
    dwfl_getthread_frames(peer_, tid, add, &stack);
    return stack;
}

} // namespace unit
