// SPDX-License-Identifier: MIT
// The only file that includes nlohmann-json, which compiles slowly.
#include "cli/common/json.hpp"

#include <nlohmann/json.hpp>

namespace perfattach::cli {

std::string json_line(const JsonFields &fields) {
    using Json = nlohmann::ordered_json;
    Json object = Json::object();
    for (const auto &[name, value] : fields) {
        object[name] = std::visit([](const auto &held) { return Json(held); }, value);
    }
    return object.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

} // namespace perfattach::cli
