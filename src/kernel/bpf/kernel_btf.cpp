// SPDX-License-Identifier: MIT
#include "kernel/bpf/kernel_btf.hpp"

#include "base/error.hpp"
#include "kernel/fs/file_stamp.hpp"
#include "kernel/fs/files.hpp"
#include "kernel/fs/writing.hpp"

#include <bpf/btf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <unordered_set>

namespace perfattach {
namespace {

// Before Linux 6.16 sysfs does not map the file, and gives only a page in each read.
class PageReader {
public:
    explicit PageReader(const Fd &file)
        : file_(file), file_size_(FileStamp::of(file).size),
          mapping_(mmap(nullptr, file_size_, PROT_READ, MAP_PRIVATE, file.get(), 0)) {}
    PageReader(const PageReader &) = delete;
    ~PageReader() {
        if (is_mapped()) {
            munmap(mapping_, file_size_);
        }
    }

    bool is_mapped() const { return mapping_ != MAP_FAILED; }

    // Returns at least `size` bytes, unless the file ends before.
    std::string_view from(size_t offset, size_t size) {
        if (offset - start_ + size > bytes_.size() || offset < start_) [[unlikely]] {
            read_page(offset);
        }
        return {bytes_.data() + (offset - start_), bytes_.size() - (offset - start_)};
    }

    template <typename T>
    T get(size_t offset) {
        const std::string_view bytes = from(offset, sizeof(T));
        if (bytes.size() < sizeof(T)) [[unlikely]] {
            throw system_error(EIO, "read the kernel's BTF");
        }
        T value;
        std::copy_n(bytes.begin(), sizeof value, reinterpret_cast<char *>(&value));
        return value;
    }

private:
    void read_page(size_t offset) {
        if (is_mapped() && offset <= file_size_) {
            start_ = 0;
            bytes_ = {static_cast<const char *>(mapping_), file_size_};
            return;
        }
        const ssize_t got = retry_if_interrupted([&] {
            return pread(file_.get(), page_.data(), page_.size(), static_cast<off_t>(offset));
        });
        if (got < 0) {
            throw system_error(errno, "read the kernel's BTF");
        }
        start_ = offset;
        bytes_ = {page_.data(), static_cast<size_t>(got)};
    }

    const Fd &file_;
    size_t file_size_;
    void *mapping_;
    std::array<char, 4096> page_;
    size_t start_ = 0; // of `bytes_` in the file
    std::string_view bytes_;
};

// The bytes after a btf_type, by its kind: for the type itself, and for each of its members.
struct BtfTail {
    uint8_t fixed;
    uint8_t each;
};
constexpr auto btf_tails = [] {
    std::array<BtfTail, BTF_KIND_ENUM64 + 1> tails{};
    tails[BTF_KIND_INT] = tails[BTF_KIND_VAR] = tails[BTF_KIND_DECL_TAG] = {4, 0};
    tails[BTF_KIND_ARRAY] = {12, 0};
    tails[BTF_KIND_ENUM] = tails[BTF_KIND_FUNC_PROTO] = {0, 8};
    tails[BTF_KIND_STRUCT] = tails[BTF_KIND_UNION] = {0, 12};
    tails[BTF_KIND_DATASEC] = tails[BTF_KIND_ENUM64] = {0, 12};
    return tails;
}();

size_t size_of_record(const btf_type &type) {
    const BtfTail tail = btf_tails.at(btf_kind(&type));
    return sizeof type + tail.fixed + (size_t{tail.each} * btf_vlen(&type));
}

bool has_members(const btf_type &type) {
    return btf_is_composite(&type) || btf_is_any_enum(&type);
}

class BtfSubset {
public:
    BtfSubset(const Fd &file, const btf &wanted)
        : types_(file), strings_(file), header_(types_.get<btf_header>(0)) {
        for (uint32_t id = 1; id < btf__type_cnt(&wanted); id++) {
            const btf_type *type = btf__type_by_id(&wanted, id);
            if (!has_members(*type)) {
                continue;
            }
            // What follows three underscores only tells variants of a type apart.
            const std::string_view name = btf__name_by_offset(&wanted, type->name_off);
            type_names_.insert(name.substr(0, name.rfind("___")));
            uint16_t initials = 0;
            std::memcpy(&initials, name.data(), std::min(name.size(), sizeof initials));
            initials_[initials] = true;
            // Every kind of member starts with its name.
            const auto *member = reinterpret_cast<const uint32_t *>(type + 1);
            for (int left = btf_vlen(type); left > 0; left--) {
                member_names_.insert(btf__name_by_offset(&wanted, *member));
                member += btf_tails.at(btf_kind(type)).each / sizeof *member;
            }
        }
    }

    std::optional<std::string> write() {
        if (!find_wanted_types()) {
            return std::nullopt;
        }
        // A copy can add the types that it needs.
        for (size_t next = 0; next < kept_.size(); next++) { // NOLINT(modernize-loop-convert)
            copy_type(offset_of(kept_[next]));
        }
        const auto bytes = static_cast<uint32_t>(words_.size() * sizeof(uint32_t));
        const btf_header header{.magic = BTF_MAGIC,
                                .version = BTF_VERSION,
                                .hdr_len = sizeof header,
                                .type_len = bytes,
                                .str_off = bytes,
                                .str_len = static_cast<uint32_t>(names_.size())};
        return std::string(reinterpret_cast<const char *>(&header), sizeof header)
            .append(reinterpret_cast<const char *>(words_.data()), bytes)
            .append(names_);
    }

private:
    // Types have no index. The offsets of all of them would take most of a megabyte.
    static constexpr uint32_t types_per_offset = 64;

    bool find_wanted_types() {
        std::vector<std::pair<uint32_t, uint32_t>> named; // the name's offset, and the id
        const size_t first = size_t{header_.hdr_len} + header_.type_off;
        const size_t end = first + header_.type_len;
        uint32_t count = 0;
        for (size_t at = first; at < end;) {
            const auto type = types_.get<btf_type>(at);
            if (btf_kind(&type) >= btf_tails.size()) {
                return false;
            }
            if (count++ % types_per_offset == 0) {
                offsets_.push_back(at);
            }
            if (has_members(type) && type.name_off != 0) {
                named.emplace_back(type.name_off, count);
            }
            at += size_of_record(type);
        }
        if (strings_.is_mapped()) {
            // Two letters rule out most names, in a loop whose cache misses overlap.
            const size_t strings = size_t{header_.hdr_len} + header_.str_off;
            std::erase_if(named, [&](const auto &type) {
                return !initials_[strings_.get<uint16_t>(strings + type.first)];
            });
        } else {
            std::ranges::sort(named);
        }
        for (const auto &[name, id] : named) {
            if (type_names_.contains(name_at(name))) {
                keep(id);
            }
        }
        return true;
    }

    // Valid until the next call.
    std::string_view name_at(uint32_t offset) {
        constexpr size_t longest = 512; // the kernel's KSYM_NAME_LEN
        const std::string_view text =
            strings_.from(size_t{header_.hdr_len} + header_.str_off + offset, longest);
        return text.substr(0, text.find('\0'));
    }

    size_t offset_of(uint32_t id) {
        size_t at = offsets_.at((id - 1) / types_per_offset);
        for (uint32_t left = (id - 1) % types_per_offset; left > 0; left--) {
            at += size_of_record(types_.get<btf_type>(at));
        }
        return at;
    }

    // Returns the type's id in the subset.
    uint32_t keep(uint32_t id) {
        const auto [entry, is_new] = new_ids_.emplace(id, kept_.size() + 1);
        if (is_new) {
            kept_.push_back(id);
        }
        return entry->second;
    }

    uint32_t add_name(std::string_view name) {
        const auto offset = static_cast<uint32_t>(names_.size());
        names_.append(name).push_back('\0');
        return name.empty() ? 0 : offset;
    }

    void copy_type(size_t at) {
        btf_type type = types_.get<btf_type>(at);
        at += sizeof type;
        std::vector<uint32_t> tail;
        if (has_members(type)) {
            tail = copy_members(at, type);
        } else if (btf_is_array(&type)) {
            const auto array = types_.get<struct btf_array>(at);
            tail = {keep(array.type), keep(array.index_type), array.nelems};
        } else if (btf_is_int(&type)) {
            tail = {types_.get<uint32_t>(at)};
        } else if (btf_is_ptr(&type)) {
            type.type = 0; // libbpf does not compare what pointers point to
        } else if (btf_is_mod(&type) || btf_is_typedef(&type)) {
            type.type = keep(type.type);
        }
        words_.insert(words_.end(), {add_name(name_at(type.name_off)), type.info, type.size});
        words_.insert(words_.end(), tail.begin(), tail.end());
    }

    // Also sets the type's number of members. An unnamed member may have a wanted one inside.
    std::vector<uint32_t> copy_members(size_t at, btf_type &type) {
        const size_t each = btf_tails.at(btf_kind(&type)).each;
        std::vector<uint32_t> words;
        for (int left = btf_vlen(&type); left > 0; left--, at += each) {
            const std::string_view name = name_at(types_.get<uint32_t>(at));
            if (!name.empty() && !member_names_.contains(name)) {
                type.info--;
                continue;
            }
            words.push_back(add_name(name));
            for (size_t word = sizeof(uint32_t); word < each; word += sizeof(uint32_t)) {
                const auto value = types_.get<uint32_t>(at + word);
                const bool is_id = btf_is_composite(&type) && word == offsetof(btf_member, type);
                words.push_back(is_id ? keep(value) : value);
            }
        }
        return words;
    }

    PageReader types_;
    PageReader strings_;
    btf_header header_;
    std::unordered_set<std::string_view> type_names_;
    std::vector<bool> initials_ = std::vector<bool>(1 << 16); // of those
    std::unordered_set<std::string_view> member_names_;
    std::vector<uint32_t> offsets_;
    std::map<uint32_t, uint32_t> new_ids_{{0, 0}};
    std::vector<uint32_t> kept_; // the file's ids, in the subset's order
    std::vector<uint32_t> words_;
    std::string names_{'\0'};
};

} // namespace

std::optional<std::string> btf_subset(const Fd &file, const btf &wanted) {
    return BtfSubset(file, wanted).write();
}

KernelBtf::KernelBtf(const Kernel &kernel)
    : file_(open(kernel.sys("kernel/btf/vmlinux").c_str(), O_RDONLY | O_CLOEXEC)) {
    if (file_ && access(link_to(file_).c_str(), R_OK) == 0) {
        path_ = link_to(file_);
    }
}

// If the subset cannot be made, as under a limit on file sizes, the path still leads to all types.
void KernelBtf::narrow_to(const btf &wanted) try {
    const std::optional<std::string> subset = path() ? btf_subset(file_, wanted) : std::nullopt;
    if (const Fd copy(subset ? memfd_create("perfattach-btf", MFD_CLOEXEC) : -1); copy) {
        write_all(copy.get(), *subset);
        dup3(copy.get(), file_.get(), O_CLOEXEC);
    }
} catch (const Error &) {
    return;
}

} // namespace perfattach
