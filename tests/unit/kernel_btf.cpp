// SPDX-License-Identifier: MIT
// The part of the kernel's BTF that libbpf gets, read back by libbpf.
#include "kernel/bpf/kernel_btf.hpp"

#include "unit/harness.hpp"

#include <bpf/btf.h>
#include <fcntl.h>

#include <memory>

using namespace perfattach;

namespace {

using Btf = std::unique_ptr<btf, void (*)(btf *)>;

Btf wanted_types() {
    Btf types(btf__new_empty(), btf__free);
    const int number = btf__add_int(types.get(), "int", 4, 0);
    btf__add_struct(types.get(), "task___old", 16);
    int bit = 0;
    for (const char *member : {"pid", "next", "ids", "state"}) {
        btf__add_field(types.get(), member, number, std::exchange(bit, bit + 32), 0);
    }
    btf__add_enum(types.get(), "subsystem", 4);
    btf__add_enum_value(types.get(), "perf", 0);
    return types;
}

// Its types lie pages apart, among many that are not wanted.
std::string kernel_types() {
    const Btf owner(btf__new_empty(), btf__free);
    btf *types = owner.get();
    const int number = btf__add_int(types, "int", 4, 0);
    const auto add_others = [&] {
        for (int i = 0; i < 1000; i++) {
            btf__add_struct(types, fmt::format("other_{}", btf__type_cnt(types)).c_str(), 4);
            btf__add_field(types, "pid", number, 0, 0);
        }
    };
    add_others();
    const int id = btf__add_const(types, btf__add_typedef(types, "pid_t", number));
    const int ids = btf__add_array(types, number, id, 3);
    const int pointer = btf__add_ptr(types, 2);
    const int inner = btf__add_union(types, nullptr, 4);
    btf__add_field(types, "flags", number, 0, 0);
    btf__add_field(types, "state", number, 0, 3);
    add_others();
    btf__add_struct(types, "task", 64);
    btf__add_field(types, "unwanted", number, 0, 0);
    btf__add_field(types, "pid", id, 32, 0);
    btf__add_field(types, "next", pointer, 64, 0);
    btf__add_field(types, nullptr, inner, 128, 0);
    btf__add_field(types, "ids", ids, 160, 0);
    btf__add_enum(types, "subsystem", 4);
    btf__add_enum_value(types, "cpu", 0);
    btf__add_enum_value(types, "perf", 7);
    uint32_t size = 0;
    const void *bytes = btf__raw_data(types, &size);
    return {static_cast<const char *>(bytes), size};
}

std::optional<std::string> subset_of(std::string_view bytes) {
    const unit::Folder folder;
    folder.write("vmlinux", bytes);
    return btf_subset(Fd(open(folder.path("vmlinux").c_str(), O_RDONLY | O_CLOEXEC)),
                      *wanted_types());
}

// As "NAME@BIT/BYTES" for each member.
std::string members_of(const btf *types, uint32_t id) {
    const btf_type *type = btf__type_by_id(types, id);
    std::string text;
    for (uint32_t i = 0; i < btf_vlen(type); i++) {
        const btf_member &member = btf_members(type)[i];
        text += fmt::format("{}@{}/{} ", btf__name_by_offset(types, member.name_off),
                            btf_member_bit_offset(type, i), btf__resolve_size(types, member.type));
    }
    return text;
}

} // namespace

TEST(a_subset_of_btf_has_the_wanted_members_where_they_were) {
    const std::string bytes = subset_of(kernel_types()).value();
    const Btf subset(btf__new(bytes.data(), bytes.size()), btf__free);
    assert_non_null(subset.get());
    btf__set_pointer_size(subset.get(), 8);
    const int task = btf__find_by_name_kind(subset.get(), "task", BTF_KIND_STRUCT);
    assert_int_equal(btf__resolve_size(subset.get(), task), 64);
    assert_text(members_of(subset.get(), task), "pid@32/4 next@64/8 @128/4 ids@160/12 ");

    const uint32_t inner = btf_members(btf__type_by_id(subset.get(), task))[2].type;
    assert_text(members_of(subset.get(), inner), "state@0/4 ");
    assert_int_equal(btf_member_bitfield_size(btf__type_by_id(subset.get(), inner), 0), 3);

    const btf_type *values =
        btf__type_by_id(subset.get(), btf__find_by_name(subset.get(), "subsystem"));
    assert_int_equal(btf_vlen(values), 1);
    assert_int_equal(btf_enum(values)->val, 7);
    assert_int_equal(btf__type_cnt(subset.get()), 9);
}

TEST(btf_with_a_new_kind_is_left_to_libbpf_and_cut_btf_is_refused) {
    std::string bytes = kernel_types();
    assert_refused(subset_of(bytes.substr(0, 5000)), SYSTEM, "the kernel's BTF");
    const uint32_t info = 31U << 24;
    std::memcpy(&bytes[reinterpret_cast<const btf_header *>(bytes.data())->hdr_len + 4], &info,
                sizeof info);
    assert_false(subset_of(bytes).has_value());
}
