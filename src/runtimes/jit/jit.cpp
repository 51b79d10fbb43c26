// SPDX-License-Identifier: MIT
#include "runtimes/jit/jit.hpp"

#include "kernel/clock.hpp"
#include "runtimes/jit/perf_map.hpp"

namespace perfattach {
namespace {

class JitRuntime final : public Runtime {
public:
    JitRuntime(const Kernel &kernel, OpenFiles &files) : kernel_(kernel), files_(files) {}

    void complete_frames(const SampledThread &thread, std::vector<Frame> &frames) override {
        PerfMap *map = nullptr;
        for (Frame &frame : frames) {
            if (!frame.region || (frame.source && !frame.source->may_lack_name(frame.place))) {
                continue;
            }
            map = map ? map : perf_map_of(thread, *frame.region);
            if (!map) {
                return;
            }
            const CodePlace place = map->place_of(frame.code_address(), thread.sample.time);
            if (frame.source && !map->has_file()) {
                continue;
            }
            frame.source = map;
            frame.place = place;
            // Some JITs map their code from a file in memory.
            frame.kind = map->has_file() || frame.region->inode == 0 ? FrameKind::jit : frame.kind;
        }
        if (map && map->has_file()) {
            follows_a_map_until_ = monotonic_now() + (second / 2);
        }
    }

    // The order of a sample and a map's line is known only to within the time between two polls.
    bool needs_samples_soon() const override { return monotonic_now() < follows_a_map_until_; }

private:
    struct State {
        std::weak_ptr<PerfMap> map;
        uint64_t retry_at = 0;
    };

    // Returns null if the process has gone, or no longer maps the region.
    PerfMap *perf_map_of(const SampledThread &thread, const Region &region) {
        auto &state = thread.process.image()->runtime_state<State>();
        std::shared_ptr<PerfMap> map = state.map.lock();
        OpenFiles::Pin pin = files_.pin(map.get(), thread.sample.tid);
        if (const uint64_t now = monotonic_now(); !pin && now >= state.retry_at) {
            state.retry_at = now + (second / 10);
            if (state.map = map = make_perf_map(thread.process, region); map) {
                state.retry_at = 0;
                pin = files_.add(map, thread.sample.tid);
            }
        }
        return pin ? static_cast<PerfMap *>(&thread.pins.emplace_back(std::move(pin)).source())
                   : nullptr;
    }

    std::shared_ptr<PerfMap> make_perf_map(ProcessFiles &process, const Region &region) const {
        const auto rights = process.rights_while_mapping(region);
        const auto own_pid = process.own_pid();
        Fd tmp = rights && own_pid ? find_in_root(process.root(), "/tmp", *rights) : Fd();
        if (!rights || !own_pid || !tmp) {
            return nullptr;
        }
        const std::shared_ptr<Image> &image = process.image();
        const auto lives = process.liveness_test();
        const auto ended_at = [lives, image] { return lives() ? 0 : image->last_exit_at.load(); };
        const auto has_written_all_of = [&kernel = kernel_, image](std::string_view name,
                                                                   const FileStamp &file) {
            return ProcessFiles(kernel, image).has_written_all_of(name, file);
        };
        return std::make_shared<PerfMap>(
            PerfMap::Owner{std::move(tmp), static_cast<pid_t>(*own_pid), *rights,
                           std::max(image->began_at, process.start_time()), ended_at, lives,
                           process.lowest_random_address(), has_written_all_of});
    }

    const Kernel &kernel_;
    OpenFiles &files_;
    std::atomic<uint64_t> follows_a_map_until_ = 0;
};

} // namespace

std::unique_ptr<Runtime> make_jit_runtime(const RuntimeContext &context) {
    return std::make_unique<JitRuntime>(context.kernel, context.files);
}

} // namespace perfattach
