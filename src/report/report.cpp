// SPDX-License-Identifier: MIT
#include "report/report.hpp"

namespace perfattach {

void write_report(const Profile &profile, perfattach_format format, Output::Drain drain) {
    Output out(std::move(drain));
    switch (format) {
    case PERFATTACH_FORMAT_PPROF:
        write_pprof(profile, out);
        break;
    case PERFATTACH_FORMAT_FOLDED:
        write_folded(profile, out);
        break;
    case PERFATTACH_FORMAT_ANNOTATED:
        write_annotated(profile, out);
        break;
    case PERFATTACH_FORMAT_JSON:
        write_json(profile, out);
        break;
    case PERFATTACH_FORMAT_SVG:
        write_flame_graph(profile, out);
        break;
    case PERFATTACH_FORMAT_OTLP:
        write_otlp(profile, out);
        break;
    case PERFATTACH_FORMAT_SPEEDSCOPE:
        write_speedscope(profile, out);
        break;
    }
    out.flush();
}

} // namespace perfattach
