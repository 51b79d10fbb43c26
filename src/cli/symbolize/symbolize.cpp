// SPDX-License-Identifier: MIT
#include "cli/commands.hpp"
#include "cli/common/output.hpp"
#include "cli/common/symbolizer.hpp"
#include "cli/common/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>

namespace perfattach::cli {
namespace {

// As for addr2line, an address is hexadecimal, with or without 0x.
void add_addresses(std::string text, std::vector<uint64_t> &addresses) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    text.erase(0, text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    std::ranges::replace_if(
        text,
        [](char letter) {
            return letter == ',' || whitespace.find(letter) != std::string_view::npos;
        },
        ' ');
    for (const std::string &word : nonempty_pieces(text, ' ')) {
        const auto address =
            parse_digits(std::string_view(word).substr(lower(word).starts_with("0x") ? 2 : 0), 16);
        if (!address) {
            throw Failure(quote(word) + " is not a hexadecimal address", exit_usage);
        }
        if (addresses.size() == PERFATTACH_SYMBOLIZER_MAX_ADDRESSES) {
            throw Failure("there are more than " + with_commas(uint64_t{addresses.size()}) +
                              " addresses",
                          exit_usage);
        }
        addresses.push_back(*address);
    }
}

} // namespace

int run_symbolize(const SymbolizeOptions &options) {
    if (options.pid == 0 && !options.file && !options.kernel) {
        throw Failure("whose addresses are they? Give -p PID, -e FILE or --kernel", exit_usage);
    }
    std::vector<uint64_t> addresses;
    add_addresses(join(options.addresses, " "), addresses);
    for (std::string line; options.addresses.empty() && std::getline(std::cin, line);) {
        add_addresses(line, addresses);
    }
    const uint32_t space = options.kernel    ? PERFATTACH_ADDRESSES_KERNEL
                           : !options.file   ? PERFATTACH_ADDRESSES_PROCESS
                           : options.offsets ? PERFATTACH_ADDRESSES_FILE_OFFSETS
                                             : PERFATTACH_ADDRESSES_FILE_VIRTUAL;
    const NamedFrames named =
        Symbolizer(options.no_lines ? PERFATTACH_SYMBOLIZER_NO_LINES : 0)
            .name(addresses, {.flags = options.stack ? uint32_t{PERFATTACH_NAME_STACK} : 0,
                              .space = space,
                              .pid = options.pid,
                              .path = or_null(options.file)});
    std::string text;
    for (const perfattach_frame &frame : named.frames) {
        text += options.json ? "{" + frame_json(frame) + "}\n"
                             : fmt::format("{:#x} {}\n", frame.address, frame_text(frame));
    }
    Output().write(text);
    return 0;
}

} // namespace perfattach::cli
