// SPDX-License-Identifier: MIT
#pragma once

#include "process/frame.hpp"
#include "process/modules.hpp"
#include "profiler/workers.hpp"

namespace perfattach {

// Another worker has locked the rules of a module that the sample needs.
struct ModuleBusy : std::exception {};

// The code of a process, for one sample at a time. Each file is opened when the unwinder first
// needs it, and stays open at least until the next sample.
class SampledCode final : public CodeMap {
public:
    using FindWalker = std::function<FrameWalker *(uint64_t address)>;

    SampledCode(Modules &modules, Budget &budget, ProcessFiles &process, FindWalker find_walker)
        : modules_(modules), budget_(budget), process_(process),
          find_walker_(std::move(find_walker)) {}
    SampledCode(const SampledCode &) = delete;
    ~SampledCode() { release_rules(); }

    void set_sample(const QueuedSample &queued);

    // Throws ModuleBusy.
    std::optional<Code> find(uint64_t address) override;
    const FrameRule *generated_rule(uint64_t address, bool is_return) override;
    void release_rules();

    // The frame has a source only if it is in a binary.
    Frame frame_for(const RawFrame &raw);

    bool has_only_managed_code() const;

private:
    const Modules::Code *code_at(uint64_t address);
    const Modules::Code *resolve(uint64_t address);

    Modules &modules_;
    Budget &budget_;
    ProcessFiles &process_;
    FindWalker find_walker_;
    const RawSample *sample_ = nullptr;
    std::shared_ptr<const Regions> regions_;
    std::vector<std::pair<const Region *, Modules::Code>> resolved_;
    Module *locked_ = nullptr;
};

} // namespace perfattach
