// SPDX-License-Identifier: MIT
#include "profiler/sampled_code.hpp"

#include "kernel/clock.hpp"
#include "runtimes/capture_need.hpp"
#include "runtimes/remote_code.hpp"
#include "unwind/inferred_rule.hpp"

#include <algorithm>

namespace perfattach {

// The next sample mostly needs the same files. They cannot be closed meanwhile, so few are kept.
void SampledCode::set_sample(const QueuedSample &queued) {
    constexpr size_t most_kept = 16;
    release_rules();
    sample_ = &queued.sample;
    // A file that was not found may be by now.
    std::erase_if(resolved_, [](const auto &each) { return !each.second.module(); });
    if (regions_ != queued.regions ||
        resolved_.size() > std::min(most_kept, modules_.files().capacity() / 2)) {
        resolved_.clear();
        regions_ = queued.regions;
    }
}

// The result is valid until the next call.
const Modules::Code *SampledCode::code_at(uint64_t address) {
    for (const auto &[region, code] : resolved_) {
        if (address - region->start < region->limit - region->start) {
            return &code;
        }
    }
    return resolve(address);
}

const Modules::Code *SampledCode::resolve(uint64_t address) {
    Region *region = region_at(*regions_, address);
    if (!region) {
        return nullptr;
    }
    // Unlock the rules, so that a slow open does not block other workers.
    release_rules();
    Modules::Code code = modules_.resolve(*region, address, process_, sample_->tid, sample_->time);
    if (Image &image = *process_.image();
        code.module() && sample_->shows_capture_need() && !image.needs_capture) {
        image.needs_capture =
            code.module()->binary().facts<CaptureNeed>().exists(sample_->has_registers());
    }
    return &resolved_.emplace_back(region, std::move(code)).second;
}

void SampledCode::release_rules() {
    if (locked_) {
        std::exchange(locked_, nullptr)->unlock();
    }
}

std::optional<Code> SampledCode::find(uint64_t address) {
    const Modules::Code *code = code_at(address);
    if (!code) {
        return std::nullopt;
    }
    Module *module = code->module();
    const auto own_address =
        module ? module->address_of(code->region->offset_of(address)) : std::nullopt;
    if (!own_address) {
        release_rules();
        return Code{.walker = find_walker_(address)};
    }
    if (module != locked_) {
        release_rules();
        if (!module->try_lock()) {
            throw ModuleBusy();
        }
        locked_ = module;
    }
    return Code{&module->rules(), *own_address};
}

// A trampoline keeps no frame pointer, and returns within a few instructions. A JIT may replace its
// code, so the cached rules expire.
const FrameRule *SampledCode::generated_rule(uint64_t address, bool is_return) {
    constexpr int most_instructions = 12;
    constexpr size_t most_memory = 256 << 10;
    Image &image = *process_.image();
    if (sample_->time >= image.generated_rules_expire_at && process_.root()) {
        image.generated_rules = {};
        image.generated_rules_expire_at = sample_->time + second;
    }
    const uint64_t key = address << 1 | (is_return ? 1 : 0);
    if (const FrameRule *known = image.generated_rules.find(key)) {
        return known;
    }
    const Region *region = region_at(*regions_, address);
    if (!region || !can_unwind) {
        return nullptr;
    }
    release_rules();
    ProcessMemory memory(process_);
    RemoteCode code(memory, region->start, region->limit);
    auto rule = inferred_rule(code, address, is_return, most_instructions);
    if (!image.generated_rules_charge) {
        image.generated_rules_charge.emplace(budget_, Budget::rules);
    }
    const FrameRule &kept = image.generated_rules.add(
        key, rule && rule->kind == FrameRule::Kind::inferred ? std::move(*rule) : FrameRule{},
        std::min(most_memory, image.generated_rules.memory() + budget_.room(Budget::rules)));
    image.generated_rules_charge->set(image.generated_rules.memory());
    return &kept;
}

Frame SampledCode::frame_for(const RawFrame &raw) {
    if (raw.name) {
        return Frame::named(raw.name);
    }
    Frame frame{FrameKind::native, nullptr, raw.address, raw.is_return};
    frame.sp = raw.sp;
    const Modules::Code *code = code_at(frame.code_address());
    frame.region = code ? code->region.get() : nullptr;
    if (Module *module = code ? code->module() : nullptr) {
        if (const auto own_address =
                module->address_of(frame.region->offset_of(frame.code_address()))) {
            frame.source = module;
            frame.place = {*own_address};
        }
    }
    return frame;
}

bool SampledCode::has_only_managed_code() const {
    const auto is_managed_or_kernels = [&](const std::shared_ptr<Region> &region) {
        return region->path.starts_with('[') ||
               std::ranges::any_of(resolved_, [&](const auto &each) {
                   return each.first == region.get() && each.second.module() &&
                          each.second.module()->has_only_managed_code();
               });
    };
    const Regions &regions = *regions_;
    return std::ranges::all_of(regions, is_managed_or_kernels) &&
           std::ranges::any_of(regions, [](const auto &region) { return region->inode != 0; });
}

} // namespace perfattach
