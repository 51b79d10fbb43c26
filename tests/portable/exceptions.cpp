// SPDX-License-Identifier: MIT
// A host with its own C++ runtime, whose exceptions are under way while the library throws too.
#include <perfattach/perfattach.h>

#include <stdexcept>
#include <string>

namespace {

struct OpensAnUnknownEvent {
    perfattach_error &error;

    ~OpensAnUnknownEvent() {
        perf_set *set = nullptr;
        perf_set_open("no-such-event", nullptr, &set, &error);
    }
};

} // namespace

int main() {
    perfattach_error error{};
    try {
        [[maybe_unused]] const OpensAnUnknownEvent while_unwinding{error};
        throw std::runtime_error("the host's");
    } catch (const std::runtime_error &caught) {
        const bool is_right = caught.what() == std::string("the host's") &&
                              error.reason == PERFATTACH_REASON_UNKNOWN_EVENT;
        return is_right && std::uncaught_exceptions() == 0 ? 0 : 1;
    }
}
