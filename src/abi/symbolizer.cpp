// SPDX-License-Identifier: MIT
#include "symbolizer/symbolizer.hpp"

#include "abi/arguments.hpp"
#include "abi/frames.hpp"
#include "abi/guard.hpp"

using namespace perfattach;

struct perfattach_symbolizer : Symbolizer {
    using Symbolizer::Symbolizer;
};

struct perfattach_names : Names {
    size_t frames = 0;
};

int perfattach_symbolizer_open(const perfattach_symbolizer_opts *opts,
                               perfattach_symbolizer **symbolizer, perfattach_error *error) {
    return guard(error, [&] {
        require(symbolizer, "symbolizer") = nullptr;
        const perfattach_symbolizer_opts options = copy_options(opts);
        refuse_unknown_flags(options.flags, Symbolizer::known_flags);
        refuse_unknown_flags(options.reserved, 0);
        *symbolizer = new perfattach_symbolizer(supported_kernel(), options);
    });
}

int perfattach_symbolizer_name(perfattach_symbolizer *symbolizer, const uint64_t *addresses,
                               size_t count, const perfattach_name_opts *opts,
                               perfattach_names **names, perfattach_error *error) {
    return guard(error, [&] {
        require(names, "names") = nullptr;
        const perfattach_name_opts options = copy_options(opts);
        refuse_unknown_flags(options.flags, NameRequest::known_flags);
        refuse_unknown_flags(options.reserved ? 1 : 0, 0);
        *names = new perfattach_names{
            require(symbolizer, "symbolizer")
                .name(NameRequest::from(
                    options, {count > 0 ? &require(addresses, "addresses") : addresses, count}))};
        for (const Profile::Location &location : (*names)->locations) {
            (*names)->frames += std::max<size_t>(location.lines.size(), 1);
        }
        return (*names)->frames;
    });
}

void perfattach_symbolizer_close(perfattach_symbolizer *symbolizer) {
    const NoCancellation no_cancellation;
    if (symbolizer && symbolizer->stop()) {
        delete symbolizer;
    }
}

int perfattach_names_get_frames(const perfattach_names *names, perfattach_frame *frames,
                                size_t capacity, size_t frame_size, perfattach_error *error) {
    return guard(error, [&] {
        auto out = room_for(require(names, "names").frames, "frames", frames, capacity, frame_size);
        for (const Profile::Location &location : names->locations) {
            append_frames(names->mappings, location, out);
        }
        return out.size();
    });
}

int perfattach_names_get_notes(const perfattach_names *names, perfattach_error *notes,
                               size_t capacity, perfattach_error *error) {
    return guard(error, [&] { return copy_notes(require(names, "names").notes, notes, capacity); });
}

void perfattach_names_close(perfattach_names *names) {
    delete names;
}
