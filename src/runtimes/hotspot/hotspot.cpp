// SPDX-License-Identifier: MIT
#include "runtimes/hotspot/hotspot.hpp"

#include "binary/binary.hpp"
#include "runtimes/hotspot/java_walker.hpp"
#include "runtimes/missing_frames.hpp"

#include <numeric>

namespace perfattach {
namespace {

constexpr FrameLoss java_is_unknown{
    EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
    "their VM is unknown; any but HotSpot 17 to 25 needs a perf map"};
constexpr FrameLoss java_is_unreadable{
    EACCES, PERFATTACH_REASON_PERMISSION,
    "their VM had exited, or may not be traced; run as its user, or grant CAP_SYS_PTRACE"};
constexpr FrameLoss java_needs_stacks{EOPNOTSUPP, PERFATTACH_REASON_UNSUPPORTED,
                                      "without stack copies, only a perf map can name them"};
constexpr FrameLoss java_is_replaced{EAGAIN, PERFATTACH_REASON_GAP,
                                     "their code may have been replaced before it could be read"};
constexpr FrameLoss java_has_exited{ESRCH, PERFATTACH_REASON_GAP,
                                    "their VM exited before it could be read"};
constexpr FrameLoss java_is_unconfirmed{
    EAGAIN, PERFATTACH_REASON_GAP,
    "no caller could be confirmed, as while the VM unwinds for an exception or deoptimises"};

// What is known of the VM in one process.
struct JavaVm {
    JavaVm(const VmLayout &vm_layout, RemoteMemory &memory, Budget &shared)
        : budget(shared), layout(vm_layout), settings(VmSettings::read(layout, memory)),
          charge(shared, Budget::runtimes) {}

    // Charges what the caches hold, and empties them if that is too much.
    void fit() {
        charge.set(code.memory() + methods.memory());
        if (is_over_share(budget, charge)) {
            code.forget();
            methods.forget();
            charge.set(0);
        }
    }

    // What the methods may grow to within one sample.
    size_t method_room() const {
        constexpr size_t least = 256 << 10;
        return methods.memory() + std::max(budget.room(Budget::runtimes), least);
    }

    const Budget &budget;
    VmLayout layout;
    VmSettings settings;
    Collections collections;
    CodeCache code;
    JavaMethods methods;
    Budget::Charge charge;
};

// The VM runs some generated code before it has a heap. The interpreter is made after that.
bool has_started(const VmLayout &layout, RemoteMemory &memory) {
    return memory.get(layout.interpreter_address) != 0;
}

// Whether the top of a blocked thread's stack is still as it was sampled.
bool has_same_stack(const RawSample &sample, RemoteMemory &memory) {
    constexpr size_t most_bytes = 2048;
    const UserState &user = sample.user;
    if (sample.wall.state != state_blocked || user.stack.size() <= user.red_zone) {
        return false;
    }
    const auto sampled = user.stack.subspan(user.red_zone);
    std::vector<std::byte> now(std::min(sampled.size(), most_bytes));
    return memory.read(user.registers[reg::sp], now.data(), now.size()) &&
           std::ranges::equal(now, sampled.first(now.size()));
}

// Its frames are not reported, so it may read on where a sample would have to stop.
bool is_preview(const RawSample &sample) {
    return sample.wall.role == WallClockPart::Role::preview;
}

// The walk of one sample. It refers to that sample's process files.
struct JavaWalk {
    JavaWalk(const SampledThread &thread, JavaVm &java_vm)
        : vm(java_vm), memory(thread.process),
          reading{vm.layout,
                  vm.settings,
                  memory,
                  vm.collections,
                  thread.sample.time,
                  monotonic_now,
                  [this, &sample = thread.sample, is_same = is_preview(thread.sample)]() mutable {
                      return is_same = is_same || has_same_stack(sample, memory);
                  },
                  thread.sample.values[exact_time],
                  vm.method_room()},
          walker(reading, vm.code, vm.methods, [regions = thread.regions](uint64_t address) {
              return region_at(regions, address) != nullptr;
          }) {
        if (vm.collections.counted_at < reading.sampled_at) {
            reading.catch_up();
        }
    }
    JavaWalk(const JavaWalk &) = delete;
    ~JavaWalk() { vm.fit(); }

    JavaVm &vm;
    ProcessMemory memory;
    VmReading reading;
    JavaWalker walker;
};

class HotspotRuntime final : public Runtime {
public:
    explicit HotspotRuntime(const RuntimeContext &context) : budget_(context.budget) {}

    std::shared_ptr<FrameWalker> walker_at(const SampledThread &thread, uint64_t address) override {
        auto &state = thread.process.image()->runtime_state<State>();
        find_vm(thread, state);
        if (!state.vm) {
            return nullptr;
        }
        std::shared_ptr<JavaWalk> walk = state.walk.lock();
        if (!walk) {
            state.walk = walk = std::make_shared<JavaWalk>(thread, *state.vm);
            sampled_at_ = walk->reading.now;
        }
        return state.vm->code.contains(walk->reading, address)
                   ? std::shared_ptr<FrameWalker>(walk, &walk->walker)
                   : nullptr;
    }

    void finish_stack(const SampledThread &thread, std::vector<Frame> &frames,
                      perfattach_stack_end &end) override {
        auto &state = thread.process.image()->runtime_state<State>();
        // A VM whose Java threads all wait shows itself only by its own threads.
        if (!state.vm && thread.sample.wall.state == state_blocked &&
            std::ranges::any_of(thread.regions,
                                [](const auto &code) { return is_generated_code(*code); })) {
            find_vm(thread, state);
        }
        if (const FrameLoss *loss = loss_of(thread.sample, state, frames, end)) {
            missing_.count(*loss);
        }
    }

    bool needs_samples_soon() const override {
        return sampled_at_ != 0 && monotonic_now() - sampled_at_ < 5 * second;
    }

    void add_notes(std::vector<Error> &notes) override { missing_.add_notes(notes); }

private:
    struct State {
        std::shared_ptr<const VmLayout> layout;
        std::shared_ptr<JavaVm> vm;
        const FrameLoss *fault = nullptr; // why a VM that is there cannot be read
        uint64_t search_at = 0;
        size_t region_count = 0;
        std::weak_ptr<JavaWalk> walk;
    };

    void find_vm(const SampledThread &thread, State &state) {
        if (!state.layout) {
            find_layout(thread, state);
        }
        if (ProcessMemory memory(thread.process);
            !state.vm && state.layout && has_started(*state.layout, memory)) {
            state.vm = std::make_shared<JavaVm>(*state.layout, memory, budget_);
            thread.process.image()->needs_previews = true;
        }
    }

    static void find_layout(const SampledThread &thread, State &state) {
        const bool has_new_code =
            std::exchange(state.region_count, thread.regions.size()) != thread.regions.size();
        if (state.fault ? thread.sample.time < state.search_at : !has_new_code) {
            return;
        }
        const auto library = std::ranges::find_if(thread.regions, [](const auto &region) {
            return region->path.ends_with("/libjvm.so");
        });
        if (library == thread.regions.end()) {
            return;
        }
        state.search_at = thread.sample.time + second;
        state.fault = &java_is_unreadable;
        const Frame frame = thread.frame_at(std::midpoint((*library)->start, (*library)->limit));
        const Binary *binary = frame.source ? frame.source->as_binary() : nullptr;
        if (!binary) {
            return;
        }
        ProcessMemory memory(thread.process);
        const auto layout =
            VmLayout::read(binary->facts<VmTables>(), frame.address - frame.place.address, memory);
        if (const auto *known = std::get_if<VmLayout>(&layout)) {
            state.layout = std::make_shared<VmLayout>(*known);
            state.fault = nullptr;
        } else if (std::get<VmLayout::Fault>(layout) == VmLayout::Fault::unknown_version) {
            state.fault = &java_is_unknown;
        }
    }

    static const FrameLoss *loss_of(const RawSample &sample, const State &state,
                                    std::span<const Frame> frames, perfattach_stack_end end) {
        const auto is_generated = [](const Frame &frame) { return frame.kind == FrameKind::jit; };
        if (!state.vm) {
            return std::ranges::any_of(frames, is_generated) ? state.fault : nullptr;
        }
        const std::shared_ptr<JavaWalk> walk = state.walk.lock();
        if (walk && !sample.has_registers()) {
            return &java_needs_stacks;
        }
        if (!walk || end != PERFATTACH_STACK_CUT_BAD_FRAME) {
            return nullptr;
        }
        return walk->reading.has_exited()  ? &java_has_exited
               : walk->reading.is_too_late ? &java_is_replaced
                                           : &java_is_unconfirmed;
    }

    Budget &budget_;
    std::atomic<uint64_t> sampled_at_ = 0;
    MissingFrames missing_{"Java"};
};

} // namespace

std::unique_ptr<Runtime> make_hotspot_runtime(const RuntimeContext &context) {
    return std::make_unique<HotspotRuntime>(context);
}

} // namespace perfattach
