// SPDX-License-Identifier: MIT
#include "cli/profile/view.hpp"

#include "base/fd.hpp"
#include "cli/common/text.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

namespace perfattach::cli {

ProfileView::ProfileView(perfattach_profile *profile)
    : profile_(profile, perfattach_profile_close) {
    call(perfattach_profile_get_info, profile, &info_, sizeof info_);
    stacks_.resize(info_.stacks);
    call(perfattach_profile_get_stacks, profile, stacks_.data(), stacks_.size(),
         sizeof(perfattach_stack));
    value_types_.resize(info_.value_types);
    call(perfattach_profile_get_value_types, profile, value_types_.data(), value_types_.size(),
         sizeof(perfattach_value_type));
}

size_t ProfileView::main_value() const {
    return (info_.flags & PERFATTACH_PROFILE_WEIGHTED) != 0 ? first_other_value() - 1 : 0;
}

std::vector<uint64_t> ProfileView::values(uint32_t stack) const {
    std::vector<uint64_t> values(value_types_.size());
    call(perfattach_profile_get_values, get(), stack, values.data(), values.size());
    return values;
}

std::vector<perfattach_frame> ProfileView::frames(uint32_t stack) const {
    std::vector<perfattach_frame> frames(stacks_[stack].kernel_frames + stacks_[stack].user_frames);
    call(perfattach_profile_get_frames, get(), stack, frames.data(), frames.size(),
         sizeof(perfattach_frame));
    return frames;
}

std::vector<perfattach_label> ProfileView::labels(uint32_t stack) const {
    std::vector<perfattach_label> labels(stacks_[stack].labels);
    call(perfattach_profile_get_labels, get(), stack, labels.data(), labels.size(),
         sizeof(perfattach_label));
    return labels;
}

std::vector<perfattach_error> ProfileView::notes() const {
    std::vector<perfattach_error> notes(info_.notes);
    call(perfattach_profile_get_notes, get(), notes.data(), notes.size());
    return notes;
}

ProfileView read_profile(const std::string &path) {
    const bool is_stdin = path == "-";
    const Fd file(is_stdin ? -1 : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (!is_stdin && !file) {
        fail_with_errno("cannot read " + in_quotes(path));
    }
    perfattach_profile *profile = nullptr;
    try {
        call(perfattach_profile_read, is_stdin ? STDIN_FILENO : file.get(),
             is_stdin ? "stdin" : path.c_str(), &profile);
    } catch (const LibraryFailure &failure) {
        // A bad file is no mistake on the command line.
        throw Failure(failure.what());
    }
    return ProfileView(profile);
}

ProfileView merged(const std::deque<ProfileView> &profiles) {
    std::vector<const perfattach_profile *> handles;
    std::ranges::transform(profiles, std::back_inserter(handles), &ProfileView::get);
    perfattach_profile *sum = nullptr;
    try {
        call(perfattach_profile_merge, handles.data(), handles.size(), &sum);
    } catch (const LibraryFailure &failure) {
        throw Failure(std::string("cannot merge the profiles: ") + failure.what());
    }
    return ProfileView(sum);
}

} // namespace perfattach::cli
