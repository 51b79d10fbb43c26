// SPDX-License-Identifier: MIT
#include "profiler/sinks/naming.hpp"

#include "base/text.hpp"
#include "process/container_id.hpp"

#include <algorithm>
#include <unordered_map>

namespace perfattach {
namespace {

// Collects the kernel locations, so that one pass over the kernel's symbols names them all.
class KernelAddresses {
public:
    void add(const Frame &frame, uint32_t location) {
        wanted_.push_back({frame.code_address(), frame.address - frame.code_address(), location});
    }

    std::vector<uint64_t> addresses() {
        std::ranges::sort(wanted_, {}, &Wanted::address);
        std::vector<uint64_t> addresses;
        for (const Wanted &wanted : wanted_) {
            if (addresses.empty() || addresses.back() != wanted.address) {
                addresses.push_back(wanted.address);
            }
        }
        return addresses;
    }

    // Calls use(answer, location, back) for each location. `back` is 1 for a return address, else
    // 0.
    template <typename Answer, typename Use>
    void distribute(const std::vector<Answer> &answers, Use use) const {
        size_t answer = 0;
        for (size_t i = 0; i < wanted_.size(); i++) {
            answer += i > 0 && wanted_[i].address != wanted_[i - 1].address ? 1 : 0;
            use(answers.at(answer), wanted_[i].location, wanted_[i].back);
        }
    }

private:
    struct Wanted {
        uint64_t address;
        uint64_t back;
        uint32_t location;
    };

    std::vector<Wanted> wanted_;
};

class Namer {
public:
    Namer(const StackTable &table, KernelNaming kernel, Profile &profile)
        : table_(table), keeps_kernel_addresses_(kernel.keeps_addresses), kernel_(kernel.symbols),
          profile_(profile) {}

    void run() {
        profile_.stacks.reserve(table_.stacks().size());
        profile_.tasks.reserve(table_.task_count());
        profile_.locations.reserve(table_.frame_count());
        for (const auto *entry : hottest_first()) {
            add_stack(entry->first, entry->second);
        }
        name_kernel_frames();
        for (Profile::Stack &stack : profile_.stacks) {
            drop_frame_of_replaced_program(stack);
            drop_scheduler_frames(stack);
        }
        if (!keeps_kernel_addresses_) {
            hide_kernel_addresses();
        }
    }

private:
    using Entry = StackTable::Stacks::value_type;

    std::vector<const Entry *> hottest_first() const {
        std::vector<const Entry *> entries;
        entries.reserve(table_.stacks().size());
        for (const Entry &entry : table_.stacks()) {
            entries.push_back(&entry);
        }
        std::ranges::sort(entries, [](const Entry *a, const Entry *b) {
            const uint64_t first = rank_of(a->second.values);
            const uint64_t second = rank_of(b->second.values);
            return first != second ? first > second : a->first < b->first;
        });
        return entries;
    }

    void add_stack(const StackTable::Key &key, const StackTable::Sums &sums) {
        const auto traits = StackTable::Traits::of(key);
        Profile::Stack stack{.task = task_index(key[0]),
                             .values = sums.values,
                             .end = static_cast<perfattach_stack_end>(traits.end),
                             .state = static_cast<ThreadState>(traits.state),
                             .is_idle = traits.is_idle != 0,
                             .labels = key[StackTable::labels_word],
                             .times = sums.times,
                             .other_values = sums.other_values};
        stack.locations.reserve(key.size() - StackTable::first_frame);
        for (const char32_t frame : std::span(key).subspan(StackTable::first_frame)) {
            stack.locations.push_back(location_index(frame));
        }
        profile_.stacks.push_back(std::move(stack));
    }

    uint32_t task_index(uint32_t in_table) {
        const auto [known, is_new] = tasks_.try_emplace(in_table, profile_.tasks.size());
        if (is_new) {
            const Task &task = table_.task(in_table);
            profile_.tasks.push_back({printable(task.comm), printable(task.executable),
                                      printable(task.cgroup), container_id_in(task.cgroup),
                                      task.pid, task.tid, task.mount_namespace, task.cgroup_id});
            profile_.tasks.back().resource = table_.labels().resource_of(task);
        }
        return known->second;
    }

    uint32_t location_index(uint32_t in_table) {
        const auto [known, is_new] = locations_.try_emplace(in_table, profile_.locations.size());
        if (is_new) {
            const Frame &frame = table_.frame(in_table);
            profile_.locations.push_back(
                {.address = frame.address, .file_offset = frame.address, .kind = frame.kind});
            frame.kind == FrameKind::kernel
                ? place_kernel_frame(frame, known->second)
                : place_user_frame(frame, table_.take_name(in_table), known->second);
        }
        return known->second;
    }

    void place_kernel_frame(const Frame &frame, uint32_t location) {
        if (const Region *code = frame.region) {
            place_in_kernel(location, code->path.starts_with("bpf_") ? "bpf" : "");
            set_symbol({{{code->path}}, frame.address - code->start}, location, 0);
        } else {
            in_kernel_.add(frame, location);
        }
    }

    void place_user_frame(const Frame &frame, FrameName name, uint32_t index) {
        Profile::Location &location = profile_.locations[index];
        const Region *region = frame.region;
        const std::string build_id(frame.source ? frame.source->build_id() : "");
        const bool has_file = region && (region->inode != 0 || region->is_vdso());
        const std::string_view runtime = frame.name ? frame.name->runtime : "";
        const auto [known, is_new] = user_mappings_.try_emplace(
            region ? MappingKey(region->start, region->limit, region->file_offset, region->inode,
                                build_id, frame.kind, runtime)
                   : MappingKey(0, 0, 0, 0, "", frame.kind, runtime),
            profile_.mappings.size());
        if (is_new) {
            profile_.mappings.push_back({has_file ? printable(region->path) : "", build_id,
                                         region ? region->start : 0, region ? region->limit : 0,
                                         region ? region->file_offset : 0, frame.kind});
            profile_.mappings.back().runtime = runtime;
            profile_.mappings.back().file_hash = frame.source ? frame.source->file_hash() : "";
        }
        location.mapping = known->second;
        location.file_offset = has_file ? region->offset_of(frame.address) : frame.address;
        const bool has_start = !name.lines.empty() || name.offset != 0;
        location.function_offset = name.offset + (has_start && frame.is_return ? 1 : 0);
        location.lines = std::move(name.lines);
    }

    // The kernel does not say where its modules lie, so a mapping spans the addresses seen in it.
    void place_in_kernel(uint32_t index, const std::string &module) {
        Profile::Location &location = profile_.locations[index];
        const auto [known, is_new] = kernel_mappings_.try_emplace(module, profile_.mappings.size());
        if (is_new) {
            profile_.mappings.push_back(
                {.file = fmt::format("[{}]", module.empty() ? "kernel" : printable(module)),
                 .build_id = module.empty() ? kernel_.build_id() : "",
                 .start = UINT64_MAX,
                 .kind = FrameKind::kernel});
        }
        location.mapping = known->second;
        Profile::Mapping &mapping = profile_.mappings[location.mapping];
        mapping.start = mapping.file_offset = std::min(mapping.start, location.address);
        mapping.limit = std::max(mapping.limit, location.address + 1);
    }

    void name_kernel_frames() {
        const std::vector<uint64_t> addresses = in_kernel_.addresses();
        if (addresses.empty()) {
            return;
        }
        in_kernel_.distribute(kernel_.name(addresses),
                              [&](const KernelSymbol &answer, uint32_t location, uint64_t back) {
                                  place_in_kernel(location, answer.module);
                                  set_symbol(answer.symbol, location, back);
                              });
        if (const auto why_unavailable = kernel_.why_unavailable()) {
            profile_.notes.push_back(*why_unavailable);
        }
    }

    // Late in execve the registers are still the old program's, but its memory has gone.
    void drop_frame_of_replaced_program(Profile::Stack &stack) const {
        const auto is_in_kernel = [&](uint32_t index) {
            return profile_.locations[index].kind == FrameKind::kernel;
        };
        const auto is_exec = [&](uint32_t index) {
            const auto &lines = profile_.locations[index].lines;
            return !lines.empty() && lines.back().function.view().starts_with("bprm_execve");
        };
        const std::vector<uint32_t> &frames = stack.locations;
        if (stack.end != PERFATTACH_STACK_COMPLETE && frames.size() >= 2 &&
            !is_in_kernel(frames.back()) && is_in_kernel(frames.end()[-2]) &&
            std::any_of(frames.begin(), frames.end() - 1, is_exec)) {
            stack.locations.pop_back();
            stack.end = PERFATTACH_STACK_NO_USER;
        }
    }

    // The stack of a wait or a wakeup is taken in a hook below the scheduler, which is no part of
    // the wait.
    void drop_scheduler_frames(Profile::Stack &stack) const {
        const auto is_scheduler = [&](uint32_t index) {
            const Profile::Location &location = profile_.locations[index];
            const std::string_view name =
                location.lines.empty() ? "" : location.lines.back().function.view();
            return location.kind == FrameKind::kernel &&
                   (name == "__schedule" || name == "schedule" || name == "schedule_tail");
        };
        std::vector<uint32_t> &frames = stack.locations;
        if (stack.state != state_running || stack.values[sample_count] == 0) {
            frames.erase(frames.begin(),
                         std::find_if(frames.rbegin(), frames.rend(), is_scheduler).base());
        }
    }

    // Kernel addresses would reveal the kernel's location in memory to any reader of the profile.
    void hide_kernel_addresses() {
        for (Profile::Location &location : profile_.locations) {
            if (location.kind == FrameKind::kernel) {
                location.address = location.file_offset = 0;
            }
        }
        for (Profile::Mapping &mapping : profile_.mappings) {
            if (mapping.kind == FrameKind::kernel) {
                mapping.start = mapping.limit = mapping.file_offset = 0;
            }
        }
    }

    void set_symbol(const Symbol &symbol, uint32_t index, uint64_t back) {
        Profile::Location &location = profile_.locations[index];
        location.function_offset = symbol.lines.empty() ? 0 : symbol.offset + back;
        for (const SourceLine &line : symbol.lines) {
            location.lines.push_back(
                {printable(line.function.view()), printable(line.source_file.view()), line.number});
        }
    }

    using MappingKey = std::tuple<uint64_t, uint64_t, uint64_t, uint64_t, std::string, FrameKind,
                                  std::string_view>;

    const StackTable &table_;
    bool keeps_kernel_addresses_;
    KernelSymbols &kernel_;
    Profile &profile_;
    // From indices in the table to indices in the profile.
    std::unordered_map<uint32_t, uint32_t> tasks_;
    std::unordered_map<uint32_t, uint32_t> locations_;
    std::map<MappingKey, uint32_t> user_mappings_;
    std::map<std::string, uint32_t> kernel_mappings_;

    KernelAddresses in_kernel_;
};

} // namespace

void name_stacks(const StackTable &table, KernelNaming kernel, Profile &profile) {
    Namer(table, kernel, profile).run();
}

} // namespace perfattach
