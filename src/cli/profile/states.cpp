// SPDX-License-Identifier: MIT
#include "cli/profile/states.hpp"

#include "cli/common/failure.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

namespace perfattach::cli {
namespace {

// In the order of their bits.
constexpr auto thread_state_names =
    std::to_array<std::string_view>({"running", "runnable", "blocked"});

} // namespace

std::string_view thread_state_name(uint32_t state) {
    return thread_state_names.at(std::countr_zero(state));
}

uint32_t parse_states(const std::string &flag, const std::string &text) {
    uint32_t states = 0;
    for (const std::string &name : nonempty_pieces(text, ',')) {
        const size_t index =
            std::ranges::find(thread_state_names, lower(trim(name))) - thread_state_names.begin();
        if (index == thread_state_names.size()) {
            states = 0;
            break;
        }
        states |= 1U << index;
    }
    if (states == 0) {
        throw Failure(fmt::format("{} takes a list of running, runnable and blocked, not {}", flag,
                                  in_quotes(text)),
                      exit_usage);
    }
    return states;
}

} // namespace perfattach::cli
