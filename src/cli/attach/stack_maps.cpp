// SPDX-License-Identifier: MIT
#include "cli/attach/stack_maps.hpp"

#include "cli/attach/bpf_maps.hpp"
#include "cli/common/text.hpp"

#include <bpf/bpf.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>
#include <filesystem>
#include <fstream>

namespace perfattach::cli {
namespace {

std::vector<uint64_t> addresses_in(Bytes entry) {
    std::vector<uint64_t> addresses(entry.size() / sizeof(uint64_t));
    std::memcpy(addresses.data(), entry.data(), addresses.size() * sizeof(uint64_t));
    addresses.erase(std::ranges::find(addresses, 0), addresses.end());
    return addresses;
}

int32_t number_in(Bytes value, size_t offset) {
    int32_t number = -1;
    if (offset + sizeof number <= value.size()) {
        std::memcpy(&number, &value[offset], sizeof number);
    }
    return number;
}

// Programs see the pids of the first namespace, whose inode number is fixed.
bool is_in_first_pid_namespace() {
    struct stat status{};
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == 0xeffffffc;
}

} // namespace

StackMaps::StackMaps(const bpf_object *object, pid_t sole_pid, bool has_children, pid_t command)
    : object_(object), sole_pid_(sole_pid), has_children_(has_children),
      sees_kernel_pids_(is_in_first_pid_namespace()) {
    const bpf_map *map = nullptr;
    bpf_object__for_each_map(map, object) {
        if (bpf_map__autocreate(map) && bpf_map__type(map) == BPF_MAP_TYPE_STACK_TRACE &&
            (bpf_map__map_flags(map) & BPF_F_STACK_BUILD_ID) == 0) {
            maps_.push_back(map);
        }
    }
    if (!maps_.empty()) {
        namer_.emplace(0, perf_set_opts{}, command);
    }
    check_for_children();
}

bool StackMaps::has(const bpf_map *map) const {
    return std::ranges::count(maps_, map) != 0;
}

const StackMaps::Layout &StackMaps::layout_of(uint32_t type_id) {
    const auto [known, is_new] = layouts_.try_emplace(type_id);
    const btf *types = bpf_object__btf(object_);
    const int id = is_new && types && type_id != 0 && sees_kernel_pids_
                       ? btf__resolve_type(types, type_id)
                       : -1;
    const btf_type *type = id > 0 ? btf__type_by_id(types, id) : nullptr;
    Layout &layout = known->second;
    for (uint32_t i = 0; type && btf_is_struct(type) && i < btf_vlen(type); i++) {
        const btf_member &member = btf_members(type)[i];
        const std::string name = lower(btf__name_by_offset(types, member.name_off));
        const btf_type *own = btf__type_by_id(types, btf__resolve_type(types, member.type));
        if (!own || !btf_is_int(own) || own->size < sizeof(int32_t) ||
            btf_member_bitfield_size(type, i) != 0) {
            continue;
        }
        const size_t offset =
            (btf_member_bit_offset(type, i) / 8) +
            (std::endian::native == std::endian::big ? own->size - sizeof(int32_t) : 0);
        if (name == "tgid" ||
            ((name == "pid" || name == "tid" || name == "pid_tgid") && !layout.pid)) {
            layout.pid = offset;
        } else if (name.find("stack") != std::string::npos &&
                   (name.ends_with("id") || name.ends_with("stack"))) {
            layout.stacks.push_back(offset);
        }
    }
    if (!layout.pid) {
        layout.stacks.clear();
    }
    return layout;
}

// With several maps, an id does not say which it is of.
void StackMaps::notice(uint32_t type_id, Bytes value, size_t version) {
    constexpr size_t most_stacks = size_t{1} << 18;
    const Layout &layout = layout_of(maps_.size() == 1 ? type_id : 0);
    for (const size_t offset : layout.stacks) {
        const int32_t id = number_in(value, offset);
        const pid_t pid = number_in(value, layout.pid.value_or(0));
        if (id < 0 || seen_.size() == most_stacks) {
            continue;
        }
        std::optional<size_t> &named = seen_.try_emplace({id, pid}, ~version).first->second;
        if (named.value_or(version) == version) {
            continue;
        }
        std::vector<uint8_t> entry(bpf_map__value_size(maps_.front()));
        const bool is_final =
            bpf_map_lookup_elem(bpf_map__fd(maps_.front()), &id, entry.data()) != 0 ||
            name(addresses_in(entry), pid, polled_at_[0]).is_final;
        named = is_final ? std::nullopt : std::optional(version);
    }
}

size_t StackMaps::poll() {
    size_t entries = 0;
    polled_at_ = {polled_at_[1], ExecWatch::now()};
    check_for_children();
    namer_->execs().update();
    namer_->remember(sole_pid_);
    const bpf_map *map = nullptr;
    bpf_object__for_each_map(map, object_) {
        const uint32_t key_type = bpf_map__btf_key_type_id(map);
        const uint32_t value_type = bpf_map__btf_value_type_id(map);
        if (bpf_map__autocreate(map) &&
            (!layout_of(key_type).stacks.empty() || !layout_of(value_type).stacks.empty())) {
            for_each_entry(map, [&](Bytes key, Bytes value) {
                entries++;
                const size_t version = std::hash<std::string_view>()(
                    {reinterpret_cast<const char *>(value.data()), value.size()});
                notice(key_type, key, version);
                notice(all_zero(value) ? 0 : value_type, value, version);
            });
        }
    }
    return entries;
}

// A process has had children if it has some now, or if the faults of those that it reaped have
// risen.
void StackMaps::check_for_children() {
    if (!has_children_ || sole_pid_ == 0) {
        return;
    }
    const std::string process = fmt::format("/proc/{}", sole_pid_);
    std::error_code ignored;
    bool has_some = false;
    for (std::filesystem::directory_iterator thread(process + "/task", ignored);
         thread != end(thread); thread.increment(ignored)) {
        has_some |= std::ifstream(thread->path() / "children").peek() != EOF;
    }
    if (const TaskStat stat = stat_of(sole_pid_); !stat.empty()) {
        const uint64_t faults = stat.number(TaskStat::childrens_faults);
        has_some |= std::exchange(childrens_faults_, faults).value_or(faults) != faults;
    }
    sole_pid_ = has_some ? 0 : sole_pid_;
}

const StackMaps::Text &StackMaps::name(std::vector<uint64_t> stack, pid_t pid, uint64_t since) {
    auto &[addresses, text] = *texts_.try_emplace(std::move(stack)).first;
    if (!text.is_final) {
        const LateNamer::Result named = namer_->name(addresses, pid, PERFATTACH_NAME_STACK, since);
        text = {.is_final = !named.is_withheld};
        for (const perfattach_frame &frame : named.frames) {
            text.lines += fmt::format("    {:#18x} {}\n", frame.address, frame_text(frame));
        }
    }
    return text;
}

std::string StackMaps::text(Bytes stack) {
    std::vector<uint64_t> addresses = addresses_in(stack);
    const bool is_users = !addresses.empty() && static_cast<int64_t>(addresses.back()) > 0;
    if (is_users && sole_pid_ == 0 && !texts_.contains(addresses) &&
        !std::exchange(has_told_, true)) {
        tell("some stacks lack names, as their process is not known; keep a pid beside each stack "
             "id, or attach to one process with -i");
    }
    return name(std::move(addresses), sole_pid_, 0).lines;
}

} // namespace perfattach::cli
