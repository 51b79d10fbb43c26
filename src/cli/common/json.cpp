// SPDX-License-Identifier: MIT
// The only file that includes nlohmann-json, which compiles slowly.
#include "cli/common/json.hpp"

#include <nlohmann/json.hpp>

namespace perfattach::cli {

std::string json_text(const JsonValue &value) {
    using Json = nlohmann::json;
    return std::visit([](const auto &held) { return Json(held); }, value)
        .dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string json_line(const JsonFields &fields) {
    std::string line;
    for (const auto &[name, value] : fields) {
        line += (line.empty() ? "" : ",") + json_text(name) + ':' + json_text(value);
    }
    return '{' + line + "}\n";
}

} // namespace perfattach::cli
