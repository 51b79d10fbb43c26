// SPDX-License-Identifier: MIT
#include "events/vendor.hpp"

#include "base/error.hpp"

// Not pfmlib_perf_event.h, which declares its own copy of <linux/perf_event.h>.
#include <perfmon/pfmlib.h>

#include <algorithm>
#include <mutex>

namespace perfattach {
namespace {

// pfm_perf_encode_arg_t
struct EncodeRequest {
    perf_event_attr *attr;
    char **full_name;
    size_t size;
    int index;
    int cpu;
    int flags;
    int padding;
};

// libpfm4 keeps global state with no lock. It is never shut down: the host may use it too.
class Libpfm {
public:
    Libpfm() : lock_(mutex), ready_(pfm_initialize() == PFM_SUCCESS) {}

    explicit operator bool() const { return ready_; }

private:
    static inline constinit std::mutex mutex;

    std::lock_guard<std::mutex> lock_;
    bool ready_;
};

std::string_view or_empty(const char *text) {
    return text ? text : "";
}

pfm_event_info_t info_of(int index) {
    pfm_event_info_t event{.size = sizeof event};
    return pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) == PFM_SUCCESS ? event
                                                                               : pfm_event_info_t{};
}

std::vector<VendorEvent> attributes_of(const pfm_event_info_t &event, pfm_attr_t type) {
    std::vector<VendorEvent> masks;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask{.size = sizeof mask};
        if (pfm_get_event_attr_info(event.idx, i, PFM_OS_PERF_EVENT, &mask) == PFM_SUCCESS &&
            mask.type == type) {
            masks.push_back({mask.name, std::string(or_empty(mask.desc))});
        }
    }
    return masks;
}

void add_event(int index, std::string_view pmu, std::vector<VendorEvent> &events) {
    const pfm_event_info_t event = info_of(index);
    if (!event.name) {
        return;
    }
    const std::string name = fmt::format("{}::{}", pmu, event.name);
    const std::vector<VendorEvent> masks = attributes_of(event, PFM_ATTR_UMASK);
    for (const VendorEvent &mask : masks) {
        events.push_back({name + ":" + mask.name, mask.description});
    }
    if (masks.empty()) {
        events.push_back({name, std::string(or_empty(event.desc))});
    }
}

bool has_attribute(std::string_view event, pfm_attr_t type, std::string_view name) {
    const Libpfm libpfm;
    const int index = libpfm ? pfm_find_event(std::string(event).c_str()) : -1;
    return index >= 0 &&
           std::ranges::count(attributes_of(info_of(index), type), name, &VendorEvent::name) > 0;
}

} // namespace

std::vector<VendorEvent> vendor_events() {
    std::vector<VendorEvent> events;
    const Libpfm libpfm;
    // A newer libpfm4 than the header's has more PMUs; it refuses numbers beyond its own.
    for (int number = PFM_PMU_NONE; libpfm && number < 4 * PFM_PMU_MAX; number++) {
        pfm_pmu_info_t pmu{.size = sizeof pmu};
        if (pfm_get_pmu_info(static_cast<pfm_pmu_t>(number), &pmu) != PFM_SUCCESS ||
            !pmu.is_present || pmu.type == PFM_PMU_TYPE_OS_GENERIC) {
            continue;
        }
        for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index)) {
            add_event(index, pmu.name, events);
        }
    }
    return events;
}

bool has_unit_mask(std::string_view event, std::string_view mask) {
    return has_attribute(event, PFM_ATTR_UMASK, mask);
}

bool has_edge_modifier(std::string_view event) {
    return has_attribute(event, PFM_ATTR_MOD_BOOL, "e");
}

std::optional<perf_event_attr> encode_vendor_event(std::string_view name) {
    const Libpfm libpfm;
    perf_event_attr attr{.size = sizeof attr};
    EncodeRequest request{.attr = &attr};
    const int result =
        libpfm ? pfm_get_os_event_encoding(std::string(name).c_str(), PFM_PLM0 | PFM_PLM3,
                                           PFM_OS_PERF_EVENT, &request)
               : PFM_ERR_NOTFOUND;
    if (result == PFM_ERR_NOTFOUND || result == PFM_ERR_INVAL) {
        return std::nullopt;
    }
    if (result != PFM_SUCCESS) {
        throw Error(ENOENT, PERFATTACH_REASON_UNKNOWN_EVENT,
                    "libpfm4 cannot encode it ({}); 'perfattach list' shows its unit masks",
                    pfm_strerror(result));
    }
    // libpfm4's defaults would make the event count less than it does under any other name, and
    // some PMUs refuse them.
    attr.exclude_hv = attr.exclude_guest = 0;
    return attr;
}

} // namespace perfattach
