// SPDX-License-Identifier: MIT
#include "abi/arguments.hpp"
#include "abi/guard.hpp"
#include "abi/profile_handle.hpp"
#include "profile/compare.hpp"
#include "profile/merge.hpp"
#include "report/reading.hpp"

#include <perfattach/profile_files.h>

using namespace perfattach;

int perfattach_profile_parse(const char *data, size_t size, const char *name,
                             perfattach_profile **profile, perfattach_error *error) {
    return guard(error, [&] {
        require(profile, "profile") = nullptr;
        const std::string_view bytes(size > 0 ? &require(data, "data") : "", size);
        *profile = new perfattach_profile(parse_profile(bytes, name ? name : ""));
    });
}

int perfattach_profile_read(int fd, const char *name, perfattach_profile **profile,
                            perfattach_error *error) {
    return guard(error, [&] {
        require(profile, "profile") = nullptr;
        *profile = new perfattach_profile(read_profile(fd, name ? name : ""));
    });
}

int perfattach_profile_merge(const perfattach_profile *const *profiles, size_t count,
                             perfattach_profile **merged, perfattach_error *error) {
    return guard(error, [&] {
        require(merged, "merged") = nullptr;
        if (count == 0) {
            throw invalid_argument("count is 0; pass at least one profile");
        }
        std::vector<const Profile *> all;
        for (const perfattach_profile *profile : std::span(&require(profiles, "profiles"), count)) {
            all.push_back(&require(profile, "one of the profiles"));
        }
        *merged = new perfattach_profile(merge_profiles(all));
    });
}

int perfattach_profile_compare(const perfattach_profile *before, const perfattach_profile *after,
                               perfattach_profile **comparison, perfattach_error *error) {
    return guard(error, [&] {
        require(comparison, "comparison") = nullptr;
        *comparison = new perfattach_profile(
            compare_profiles(require(before, "before"), require(after, "after")));
    });
}

int perfattach_profile_compare_counts(const perfattach_profile *before,
                                      const perfattach_profile *after,
                                      perfattach_profile **comparison, perfattach_error *error) {
    return guard(error, [&] {
        require(comparison, "comparison") = nullptr;
        Profile both = compare_profiles(require(before, "before"), require(after, "after"));
        both.flags &= ~uint32_t{PERFATTACH_INFO_FLAG_UNKNOWN_UNIT};
        *comparison = new perfattach_profile(std::move(both));
    });
}
