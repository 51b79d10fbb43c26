// SPDX-License-Identifier: MIT
#include "papi.hpp"

#include <fmt/format.h>
#include <papi.h>
#include <perfmon/pfmlib.h>

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <future>
#include <stdexcept>

namespace bench {
namespace {

int real_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t *info) {
    static const auto real =
        reinterpret_cast<decltype(&pfm_get_pmu_info)>(dlsym(RTLD_NEXT, "pfm_get_pmu_info"));
    return real(pmu, info);
}

bool libpfm_knows_this_cpu() {
    for (int pmu = PFM_PMU_NONE; pmu < PFM_PMU_MAX; pmu++) {
        pfm_pmu_info_t info{.size = sizeof info};
        if (real_pmu_info(static_cast<pfm_pmu_t>(pmu), &info) == PFM_SUCCESS && info.is_present &&
            info.type == PFM_PMU_TYPE_CORE && pmu != PFM_PMU_INTEL_X86_ARCH) {
            return true;
        }
    }
    return false;
}

int start_event_set(int granularity) {
    int event_set = PAPI_NULL;
    check_papi(PAPI_create_eventset(&event_set), "PAPI_create_eventset");
    check_papi(PAPI_assign_eventset_component(event_set, PAPI_get_component_index("perf_event")),
               "PAPI_assign_eventset_component");
    PAPI_option_t option{};
    option.granularity.eventset = event_set;
    option.granularity.granularity = granularity;
    check_papi(PAPI_set_opt(PAPI_GRANUL, &option), "PAPI_GRANUL");
    for (const char *name : {"TASK-CLOCK", "PAGE-FAULTS", "CONTEXT-SWITCHES", "CPU-MIGRATIONS"}) {
        const std::string in_all_modes = fmt::format("perf::{}:u=1:k=1", name);
        check_papi(PAPI_add_named_event(event_set, in_all_modes.c_str()), name);
    }
    check_papi(PAPI_start(event_set), "PAPI_start");
    return event_set;
}

// PAPI_CPU_ATTACH insists on a hardware counter. The system granularity does not: it counts the CPU
// that the starting thread is on. A thread runs one event set, so each CPU needs a new thread.
int start_on_cpu(int cpu) {
    const auto start = [cpu] {
        stay_on_cpu(cpu);
        return start_event_set(PAPI_GRN_SYS);
    };
    return std::async(std::launch::async, start).get();
}

} // namespace

void check_papi(int result, const char *call) {
    if (result < 0) {
        throw std::runtime_error(fmt::format("{}: {}", call, PAPI_strerror(result)));
    }
}

PapiGroups::PapiGroups(const std::vector<Place> &places) {
    check_papi(PAPI_library_init(PAPI_VER_CURRENT), "PAPI_library_init");
    check_papi(PAPI_thread_init([] { return static_cast<unsigned long>(gettid()); }),
               "PAPI_thread_init");
    for (const Place place : places) {
        const int event_set = event_sets_.emplace_back(place.cpu < 0 ? start_event_set(PAPI_GRN_THR)
                                                                     : start_on_cpu(place.cpu));
        std::array<long long, group_size> values{};
        check_papi(PAPI_read(event_set, values.data()), "PAPI_read");
        if (values[0] <= 0) {
            throw std::runtime_error("PAPI's clock does not count");
        }
    }
}

PapiGroups::~PapiGroups() {
    for (int &event_set : event_sets_) {
        PAPI_stop(event_set, nullptr);
        PAPI_cleanup_eventset(event_set);
        PAPI_destroy_eventset(&event_set);
    }
}

} // namespace bench

// PAPI turns off its perf_event component, software events and all, unless libpfm4 knows the CPU.
// LIBPFM_FORCE_PMU does not help, as it hides the software events. So on such a machine this
// presents the kernel's generic events as the core PMU. PAPI_read itself runs unchanged.
extern "C" pfm_err_t pfm_get_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t *output) {
    const int result = bench::real_pmu_info(pmu, output);
    if (result == PFM_SUCCESS && pmu == PFM_PMU_PERF_EVENT && !bench::libpfm_knows_this_cpu()) {
        output->type = PFM_PMU_TYPE_CORE;
        output->num_cntrs = bench::group_size + 1; // PAPI leaves one to the NMI watchdog.
        output->num_fixed_cntrs = 0;
    }
    return result;
}
