// SPDX-License-Identifier: MIT
#include "peer_profilers.hpp"

#include "deep_stack.hpp"

#include <bpf/bpf.h>
#include <floors.skel.h>
#include <fmt/format.h>
#include <linux/perf_event.h>
#include <nlohmann/json.hpp>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>

namespace bench {
namespace {

std::string peer(const char *name) {
    const char *folder = std::getenv("BENCH_PEERS");
    return folder ? fmt::format("{}/bin/{}", folder, name)
                  : throw std::runtime_error("run this with ./dev bench, which builds the peers");
}

// The tool's arguments end with the worker's pid.
Cost attach(Words tool, const Work &work) {
    const Child worker({work.program});
    worker.answer();
    tool.push_back(std::to_string(worker.pid()));
    return run_beside(tool, [&] { worker.ask(work.command); }, std::chrono::milliseconds(1500));
}

Cost with_folded_stacks(Cost cost, const std::string &path) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
        const double count = std::stod(line.substr(line.rfind(' ')));
        cost.samples += count;
        cost.whole += line.find(";main;") != std::string::npos ? count : 0;
    }
    return cost;
}

} // namespace

Cost attach_perfattach(const Work &work, const std::string &source) {
    const ScratchFile report;
    const Cost cost = attach({PERFATTACH_COMMAND, "profile", "--source", source, "-F",
                              std::to_string(work.hz), "-f", "folded", "-o", report.path, "-p"},
                             work);
    return with_folded_stacks(cost, report.path);
}

// It needs tracefs, which is mounted only in a namespace of its own.
Cost attach_profile_bee(const Work &work) {
    const ScratchFile report{".folded"};
    const Cost cost = attach({"unshare", "--mount", "sh", "-c",
                              R"(mount -t tracefs none /sys/kernel/tracing; exec "$0" "$@" >&2)",
                              peer("probee"), "--dwarf=true", "-t", "0", "-f",
                              std::to_string(work.hz), "-o", report.path, "--pid"},
                             work);
    return with_folded_stacks(cost, report.path);
}

// Its names go to a second file, by address. It calls `_start` "start".
Cost attach_samply(const Work &work) {
    const ScratchFile report{".json"};
    const ScratchFile names{".syms.json"};
    Cost cost = attach({peer("samply"), "record", "--save-only", "--unstable-presymbolicate", "-r",
                        std::to_string(work.hz), "-o", report.path, "-p"},
                       work);
    const auto profile = nlohmann::json::parse(std::ifstream(report.path));
    const auto symbols = nlohmann::json::parse(std::ifstream(names.path));
    const auto is_start = [&](int64_t address) {
        for (const auto &file : symbols["data"]) {
            for (const auto &symbol : file["symbol_table"]) {
                const std::string name = symbols["string_table"][symbol["symbol"].get<size_t>()];
                const int64_t offset = address - symbol["rva"].get<int64_t>();
                if (name == "start" && offset >= 0 && offset < symbol["size"]) {
                    return true;
                }
            }
        }
        return false;
    };
    const auto &thread = profile["threads"][0];
    const auto &stacks = thread["stackTable"];
    for (size_t index = 0; index < thread["samples"]["length"]; index++) {
        // The others stand for the time off a CPU.
        if (thread["samples"]["threadCPUDelta"][index] == 0) {
            continue;
        }
        cost.samples++;
        nlohmann::json root = thread["samples"]["stack"][index];
        while (!root.is_null() && !stacks["prefix"][root.get<size_t>()].is_null()) {
            root = stacks["prefix"][root.get<size_t>()];
        }
        if (!root.is_null()) {
            const size_t frame = stacks["frame"][root.get<size_t>()];
            cost.whole += is_start(thread["frameTable"]["address"][frame]) ? 1 : 0;
        }
    }
    return cost;
}

double bare_copies_ms(int most_kilobytes) {
    const std::unique_ptr<floors, void (*)(floors *)> object(floors__open(), floors__destroy);
    if (object) {
        object->rodata->stack_top = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
    }
    if (!object || floors__load(object.get()) != 0) {
        throw std::runtime_error("cannot load the program that copies stacks");
    }
    const int program = bpf_program__fd(object->progs.copy_stack);
    const std::unique_ptr<ring_buffer, void (*)(ring_buffer *)> ring(
        ring_buffer__new(
            bpf_map__fd(object->maps.stacks), [](void *, void *, size_t) { return 0; }, nullptr,
            nullptr),
        ring_buffer__free);
    perf_event_attr attr{
        .type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .sample_period = 1'000'000};
    attr.exclude_kernel = 1;
    const int timing = bpf_enable_stats(BPF_STATS_RUN_TIME);
    const int event = static_cast<int>(syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0));
    bpf_prog_info info{};
    for (bool works = ioctl(event, PERF_EVENT_IOC_SET_BPF, program) == 0;
         works && info.run_cnt < 2000;) {
        spin_on_deep_stacks(most_kilobytes);
        uint32_t size = sizeof info;
        info = {};
        works = ring && ring_buffer__consume(ring.get()) >= 0 &&
                bpf_obj_get_info_by_fd(program, &info, &size) == 0 && timing >= 0;
    }
    close(event);
    close(timing);
    return info.run_cnt != 0
               ? static_cast<double>(info.run_time_ns) / 1e3 / static_cast<double>(info.run_cnt)
               : throw std::runtime_error("the program that copies stacks did not run");
}

} // namespace bench
