// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <string>

namespace perfattach {

// An immutable, reference-counted string, as thousands of addresses can share one long name.
class SharedText {
public:
    SharedText() = default;
    SharedText(std::string text) // NOLINT(google-explicit-constructor)
        : text_(text.empty() ? nullptr : std::make_shared<const std::string>(std::move(text))) {}
    SharedText(const char *text)
        : SharedText(std::string(text)) {} // NOLINT(google-explicit-constructor)

    bool empty() const { return !text_; }
    size_t size() const { return view().size(); }
    const char *c_str() const { return text_ ? text_->c_str() : ""; }
    std::string_view view() const { return text_ ? *text_ : std::string_view(); }

private:
    std::shared_ptr<const std::string> text_;
};

} // namespace perfattach
