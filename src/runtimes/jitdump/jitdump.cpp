// SPDX-License-Identifier: MIT
#include "runtimes/jitdump/jitdump.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernel/clock.hpp"
#include "kernel/fs/files.hpp"
#include "process/mapped_file.hpp"
#include "runtimes/jitdump/dump.hpp"

namespace perfattach {
namespace {

// Returns the PID of a path that ends in "/jit-PID.dump".
std::optional<uint64_t> pid_of_dump(std::string_view path) {
    const Halves name = cut(path.substr(path.rfind('/') + 1), '.');
    return name.before.starts_with("jit-") && name.after == "dump"
               ? parse_digits(name.before.substr(4), 10)
               : std::nullopt;
}

// A writer maps its dump as code, so that profilers can find it. A forked child also has its
// parent's mapping.
std::optional<Extent> find_dump(ProcessFiles &process, uint64_t own_pid) {
    std::optional<Extent> found;
    for_each_mapping(process.path("maps"), [&](MapsLine &line) {
        const auto pid = line.is_code ? pid_of_dump(line.extent.path) : std::nullopt;
        if (pid) {
            found = std::move(line.extent);
        }
        return pid != own_pid;
    });
    return found;
}

// What the process's time namespace adds to the monotonic clock. Its file starts with
// "monotonic SECONDS NANOSECONDS", but is of the namespace for its children.
int64_t clock_offset_of(const Kernel &kernel, ProcessFiles &process) {
    if (inode_of(process.path("ns/time")) == inode_of(kernel.proc("self/ns/time"))) {
        return clock_offset;
    }
    const std::string offsets =
        if_readable([&] { return read_text(process.path("timens_offsets")); }).value_or("");
    std::string_view text = offsets;
    take_word(text);
    const uint64_t seconds = std::strtoll(std::string(take_word(text)).c_str(), nullptr, 10);
    return static_cast<int64_t>((seconds * second) + parse_digits(take_word(text), 10).value_or(0));
}

class JitdumpRuntime final : public Runtime {
public:
    explicit JitdumpRuntime(const RuntimeContext &context)
        : kernel_(context.kernel), files_(context.files), budget_(context.budget) {}

    void complete_frames(const SampledThread &thread, std::vector<Frame> &frames) override {
        const auto is_unclaimed = [](const Frame &frame) { return !frame.source && frame.region; };
        jitdump::Dump *dump = std::ranges::any_of(frames, is_unclaimed) ? dump_of(thread) : nullptr;
        if (!dump) {
            return;
        }
        ProcessMemory memory(thread.process);
        for (Frame &frame : frames) {
            const auto place = is_unclaimed(frame) ? dump->place_of(frame.code_address(),
                                                                    thread.sample.time, memory)
                                                   : std::nullopt;
            if (place) {
                frame.source = dump;
                frame.place = *place;
                // Some JITs map their code from a file.
                const bool is_jit = frame.region->inode == 0 || *place != CodePlace{place->address};
                frame.kind = is_jit ? FrameKind::jit : frame.kind;
            }
        }
    }

    // A dump is opened at the first sample after it is mapped, as its process may exit before a
    // sample in generated code is resolved.
    void finish_stack(const SampledThread &thread, std::vector<Frame> & /*frames*/,
                      perfattach_stack_end & /*end*/) override {
        auto &state = thread.process.image()->runtime_state<State>();
        const auto is_dump = [](const auto &region) {
            return pid_of_dump(region->path).has_value();
        };
        if (std::exchange(state.region_count, thread.regions.size()) != thread.regions.size() &&
            state.inode == 0 && std::ranges::any_of(thread.regions, is_dump)) {
            state.search_at = 0;
            dump_of(thread);
        }
    }

private:
    struct State {
        size_t region_count = 0;
        std::weak_ptr<jitdump::Dump> dump;
        uint64_t inode = 0; // of its file, or 0 if none is open
        uint64_t search_at = 0;
        uint64_t interval = 0;
    };

    // Most JITs map no dump, and the rest do so before they compile, so the search slows down. It
    // goes on, as a process may start another dump.
    jitdump::Dump *dump_of(const SampledThread &thread) {
        auto &state = thread.process.image()->runtime_state<State>();
        OpenFiles::Pin pin = files_.pin(state.dump.lock().get(), thread.sample.tid);
        if (!pin && state.inode != 0) {
            state = {};
        }
        if (const uint64_t now = monotonic_now(); now >= state.search_at) {
            state.interval = std::clamp(2 * state.interval, second / 100, 10 * second);
            state.search_at = now + state.interval;
            if (auto dump = open_dump(thread.process, state.inode, !!pin)) {
                state.dump = dump;
                pin = files_.add(std::move(dump), thread.sample.tid);
            }
        }
        return pin ? static_cast<jitdump::Dump *>(
                         &thread.pins.emplace_back(std::move(pin)).source())
                   : nullptr;
    }

    // Returns null unless there is a better dump than the present one. Updates `inode` if so.
    std::shared_ptr<jitdump::Dump> open_dump(ProcessFiles &process, uint64_t &inode,
                                             bool has_dump) const {
        const auto pid = process.own_pid();
        const auto extent = pid ? find_dump(process, *pid) : std::nullopt;
        if (!pid || !extent || extent->inode == inode) {
            return nullptr;
        }
        const std::shared_ptr<Image> &image = process.image();
        const jitdump::CodeLog::Writer writer{
            static_cast<uint32_t>(*pid), std::max(image->began_at, process.start_time()),
            clock_offset_of(kernel_, process), pid_of_dump(extent->path) != pid};
        const auto rights = process.rights_while_mapping(*extent);
        if (!rights) {
            return nullptr;
        }
        const Fd found = find_mapped_file(*extent, process, process.root());
        Fd file = open_found(found, *rights);
        if (!file && has_dump) {
            return nullptr;
        }
        inode = file ? extent->inode : 0;
        const auto maps_dump = [&kernel = kernel_, image, extent = *extent] {
            return ProcessFiles(kernel, image).maps(extent);
        };
        return std::make_shared<jitdump::Dump>(
            extent->path, std::move(file),
            jitdump::Dump::Owner{writer, process.liveness_test(), maps_dump}, budget_,
            found ? MissingNames::forbidden : MissingNames::gone);
    }

    const Kernel &kernel_;
    OpenFiles &files_;
    Budget &budget_;
};

} // namespace

std::unique_ptr<Runtime> make_jitdump_runtime(const RuntimeContext &context) {
    return std::make_unique<JitdumpRuntime>(context);
}

} // namespace perfattach
