// SPDX-License-Identifier: MIT
// What a sampled program says about itself, and the caller's resource attributes.
#include "runtimes/go/labels.hpp"

#include "base/text.hpp"
#include "runtimes/otel/process_context.hpp"
#include "target.hpp"

#include <algorithm>

using namespace perfattach;
using namespace fuzz;

FUZZ(labels) {
    std::vector<uint64_t> words((input.size() / sizeof(uint64_t)) + 1);
    std::ranges::copy(input, reinterpret_cast<char *>(words.data()));
    const auto no_constants = [](uint64_t, std::string &) { return false; };
    for (const LabelSet &set :
         {decode_process_context(input), decode_go_labels(words, no_constants).value_or(LabelSet()),
          if_readable([&] { return LabelSet::parse(input); })}) {
        std::string_view last;
        for (const auto &[key, value] : set.labels()) {
            require(key > last && is_printable(key) && is_printable(value));
            last = key;
        }
    }
}
