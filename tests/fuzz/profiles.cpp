// SPDX-License-Identifier: MIT
// Profile files, which anyone may have written.
#include "profile/compare.hpp"
#include "profile/merge.hpp"
#include "report/reading.hpp"
#include "report/report.hpp"
#include "target.hpp"

using namespace perfattach;
using namespace fuzz;

FUZZ(profile) {
    const std::optional<Profile> profile =
        if_readable([&] { return std::optional(parse_profile(input, "input")); });
    if (!profile) {
        return;
    }
    for (uint32_t format = 0; format <= last_format; format++) {
        std::string bytes;
        write_report(*profile, static_cast<perfattach_format>(format),
                     [&](std::string_view piece) { bytes += piece; });
        if (format == PERFATTACH_FORMAT_JSON) {
            require(parse_profile(bytes, "").totals[sample_count] == profile->totals[sample_count]);
        }
    }
    if_readable([&] { return merge_profiles(std::array{&*profile, &*profile}); });
    if_readable([&] {
        write_report(compare_profiles(*profile, *profile), PERFATTACH_FORMAT_SVG,
                     [](std::string_view) {});
        return true;
    });
}
