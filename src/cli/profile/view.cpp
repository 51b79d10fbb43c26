// SPDX-License-Identifier: MIT
#include "cli/profile/view.hpp"

namespace perfattach::cli {

ProfileView::ProfileView(perfattach_profile *profile)
    : profile_(profile, perfattach_profile_close) {
    call(perfattach_profile_get_info, profile, &info_, sizeof info_);
    stacks_.resize(info_.stacks);
    call(perfattach_profile_get_stacks, profile, stacks_.data(), stacks_.size(),
         sizeof(perfattach_stack));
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

} // namespace perfattach::cli
