// SPDX-License-Identifier: MIT
// The file holds the graph twice: the wide frames drawn, for viewers that run no script, and every
// path as data, from which flame_graph.js draws whatever a zoom brings into view.
#include "base/text.hpp"
#include "report/call_paths.hpp"
#include "report/flame_changes.hpp"
#include "report/frame_kinds.hpp"
#include "report/report.hpp"
#include "report/wording.hpp"

#include <flame_graph_assets.hpp>

#include <algorithm>

namespace perfattach {
namespace {

constexpr size_t header_height = 94;
constexpr size_t footer_height = 40;
constexpr size_t note_height = 18;
constexpr size_t row_height = 19;
constexpr size_t fewest_rows = 4;

// In per cent of the width.
constexpr double narrowest_frame = 0.1;
constexpr double narrowest_label = 2.5;

constexpr std::string_view state_controls =
    R"(<foreignObject x="-480" y="34" width="480" height="26">
<div xmlns="http://www.w3.org/1999/xhtml" id="states">
<label><input type="checkbox" id="idle" checked=""/>Idle threads</label>
<label><input type="radio" name="state" value="" checked=""/>All</label>
<label><input type="radio" name="state" value="running"/>Running</label>
<label><input type="radio" name="state" value="runnable"/>Runnable</label>
<label><input type="radio" name="state" value="blocked"/>Blocked</label></div></foreignObject>)";

std::string xml_text(std::string_view text) {
    std::string result;
    for (const char letter : text) {
        switch (letter) {
        case '<':
            result += "&lt;";
            break;
        case '>':
            result += "&gt;";
            break;
        case '&':
            result += "&amp;";
            break;
        default:
            result += letter;
        }
        // These two are valid UTF-8, but XML forbids them even as references.
        if ((letter & 0x80) && (result.ends_with("\uFFFE") || result.ends_with("\uFFFF"))) {
            result.replace(result.size() - 3, 3, "?");
        }
    }
    return result;
}

// The name, a tab, and its classes in flame_graph.css. A name has one shade in every graph.
std::string name_and_classes(const PathPart &part) {
    if (part.role != PathPart::frame) {
        return xml_text(part.name) + (part.role == PathPart::cut ? "\tcut" : "\tthread");
    }
    constexpr size_t shades = 6;
    return fmt::format("{}\t{} s{}", xml_text(part.name), kind_name(part.kind),
                       std::hash<std::string_view>()(part.name) % shades);
}

// In a comparison, a function that one run interpreted and the other compiled has not changed.
std::string bare_name(const PathPart &part) {
    return xml_text(part.name);
}

struct LegendEntry {
    std::string classes; // "" for words with no colour
    std::string_view words;
};

std::vector<LegendEntry> legend_of(const Profile &profile) {
    if (profile.is_comparison()) {
        return {{"more c2", "a larger share"},
                {"less c2", "a smaller share"},
                knows_noise(profile) ? LegendEntry{"same", "within sampling noise"}
                                     : LegendEntry{"", "any change may be sampling noise"},
                {"", "widths are the mean of both shares"}};
    }
    std::vector<LegendEntry> legend{{"native s2", "native"}};
    if (profile.is_wall()) {
        legend = {{"running", "running"},
                  {"runnable", "runnable"},
                  {"blocked", "blocked"},
                  {"", "paler in the kernel"}};
    }
    for (const auto &[kind, words] :
         {std::pair{FrameKind::jit, "JIT-compiled"}, {FrameKind::interpreted, "interpreted"}}) {
        if (std::ranges::count(profile.mappings, kind, &Profile::Mapping::kind) > 0) {
            legend.push_back(
                {fmt::format("{} {}", kind_name(kind), profile.is_wall() ? "stripe" : "s2"),
                 words});
        }
    }
    if (!profile.is_wall()) {
        legend.insert(legend.end(),
                      {{"kernel s2", "kernel"}, {"thread", "thread"}, {"cut", "cut stack"}});
    }
    return legend;
}

std::string_view unit_of(const Profile &profile) {
    if (profile.is_comparison()) {
        return "change";
    }
    if (!is_weighted(profile)) {
        return "samples";
    }
    return profile.unit == "ns" ? "ns" : profile.unit == "bytes" ? "bytes" : "events";
}

// The controls are beside it.
std::string shortened(const std::string &text) {
    constexpr size_t longest = 72;
    return text.size() <= longest ? text : printable(text.substr(0, longest - 3)) + "...";
}

size_t shared_frames(std::u32string_view a, std::u32string_view b) {
    return std::ranges::mismatch(a, b).in1 - a.begin();
}

class FlameGraph {
public:
    FlameGraph(const Profile &profile, Output &out)
        : profile_(profile), out_(out),
          merged_(profile, profile.is_comparison() ? bare_name : name_and_classes),
          unit_(unit_of(profile)) {
        sort_paths();
        if (profile.is_comparison()) {
            mark_changes(profile, merged_);
        }
        lay_out();
    }

    void write() {
        const std::vector<std::string> notes = note_texts(profile_);
        const size_t base = header_height + (rows_ * row_height);
        out_.print(R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="100%" height="{}">
<style><![CDATA[
{}]]></style>
<rect id="page" width="100%" height="100%"/>
)",
                   base + footer_height + (notes.size() * note_height), flame_graph_style);
        // Rows rise from this element's origin, and the footer hangs below it.
        out_.print(R"(<svg id="graph" x="1.5%" y="{}" width="97%" data-rows="{}" )"
                   R"(data-row-height="{}" data-narrowest="{}" data-unit="{}">)",
                   base, rows_, row_height, narrowest_frame, unit_);
        write_frames();
        write_footer(notes);
        out_.write("</svg>\n");
        write_header(); // last, as it stays over the frames that scroll by
        write_data();
        out_.print("<script><![CDATA[\n{}]]></script>\n</svg>\n", flame_graph_script);
    }

private:
    struct Frame {
        uint32_t name;
        size_t row;
        uint64_t start;
        uint64_t value;
        StateTimes in_state;
    };

    // By name, so that paths which begin alike are neighbours, and two graphs can be compared.
    void sort_paths() {
        const auto &names = merged_.names.strings();
        std::ranges::sort(merged_.paths, [&](const auto &a, const auto &b) {
            const size_t at = shared_frames(a.frames, b.frames);
            if (at == a.frames.size() || at == b.frames.size()) {
                return a.frames.size() > b.frames.size();
            }
            return names[a.frames[at]] < names[b.frames[at]];
        });
    }

    // A frame starts at the first path that has it, and ends at the next path that does not.
    void lay_out() {
        std::u32string_view open;
        std::vector<StateTimes> starts;
        StateTimes position{};
        const auto move_to = [&](std::u32string_view next) {
            for (const size_t kept = shared_frames(open, next); starts.size() > kept;) {
                const size_t row = starts.size();
                Frame frame{open[row - 1], row};
                for (size_t state = 0; state < state_count; state++) {
                    frame.start += starts.back()[state];
                    frame.value += frame.in_state[state] = position[state] - starts.back()[state];
                }
                if (percent(frame.value) >= narrowest_frame) {
                    frames_.push_back(frame);
                    rows_ = std::max(rows_, row + 1);
                }
                starts.pop_back();
            }
            starts.resize(next.size(), position);
            open = next;
        };
        for (const CallPaths::Path &path : merged_.paths) {
            move_to(path.frames);
            position[path.state] += path.value;
        }
        move_to({});
    }

    double percent(uint64_t value) const {
        return 100 * static_cast<double>(value) / std::max(static_cast<double>(merged_.total), 1.0);
    }

    void write_header() {
        std::vector<std::string> how =
            profile_.is_comparison() ? std::vector<std::string>() : time_and_rate(profile_);
        how.insert(how.begin(),
                   profile_.is_comparison() ? change_of_total(profile_) : headline(profile_));
        const std::string title = profile_.title.empty() ? "Flame graph" : profile_.title;
        out_.print(R"(<g id="header"><rect width="100%" height="92"/>
<text id="title" x="1.5%" y="32">{}</text>
<text id="headline" x="1.5%" y="54">{}</text>
<text class="aside" x="1.5%" y="72">{}</text>
<svg id="controls" x="98.5%" y="13"><foreignObject x="-480" width="480" height="30">
<div xmlns="http://www.w3.org/1999/xhtml"><output id="matched"/>
<button id="reset" hidden="">Reset zoom</button>
<input id="search" type="search" placeholder="Search: text or regex" aria-label="Search"/></div>
</foreignObject>{}</svg></g>
)",
                   xml_text(shortened(title)), xml_text(join(how, " \u00B7 ")),
                   profile_.is_comparison() ? ""
                                            : xml_text(join(summary_facts(profile_), " \u00B7 ")),
                   profile_.is_wall() ? state_controls : "");
    }

    void write_frames() {
        out_.write("\n<g id=\"frames\">\n");
        if (merged_.total == 0) {
            out_.write(R"(<text class="aside" x="50%" y="-32" text-anchor="middle">)"
                       "No samples</text>\n");
        } else {
            write_frame("all\tthread", {.value = merged_.total});
        }
        for (const Frame &frame : frames_) {
            write_frame(merged_.names.strings()[frame.name], frame);
        }
        out_.write("</g>\n");
    }

    std::string amount_of(const Frame &frame) const {
        if (profile_.is_comparison() && frame.row > 0) {
            return fmt::format("{:.2f}% before, {:.2f}% after",
                               percent_of_side(frame.in_state[side_before]),
                               percent_of_side(frame.in_state[side_after]));
        }
        return profile_.is_comparison() ? "100%"
                                        : fmt::format("{} {}, {:.2f}%", with_commas(frame.value),
                                                      unit_, percent(frame.value));
    }

    // An svg element clips its label.
    void write_frame(std::string_view spelling, const Frame &frame) {
        const Halves name = cut(spelling, '\t');
        const double share = percent(frame.value);
        out_.print(R"(<svg class="{}" x="{:.3f}%" y="-{}" width="{:.3f}%" height="{}">)"
                   R"(<title>{} ({})</title><rect width="100%" height="100%" rx="3"/>)",
                   name.after, percent(frame.start), (frame.row + 1) * row_height, share,
                   row_height - 1, name.before, amount_of(frame));
        if (profile_.is_wall() && name.after != "thread") {
            write_states(frame);
            // The states have the frame's colours, which leaves a stripe for its kind.
            if (const std::string_view kind = cut(name.after, ' ').before;
                is_managed(user_kind_called(kind))) {
                out_.print(R"(<rect class="{} stripe" y="15" width="100%" height="3"/>)", kind);
            }
        }
        if (share >= narrowest_label) {
            out_.print(R"(<text x="5" y="13">{}</text>)", name.before);
        }
        out_.write("</svg>\n");
    }

    // A frame's width is divided among its states.
    void write_states(const Frame &frame) {
        double left = 0;
        for (size_t state = 0; state < state_count; state++) {
            const double width =
                100 * static_cast<double>(frame.in_state[state]) / static_cast<double>(frame.value);
            if (width > 0) {
                out_.print(R"(<rect class="{}" x="{:.2f}%" width="{:.2f}%" height="100%"/>)",
                           state_names.at(state), left, width);
            }
            left += width;
        }
    }

    void write_footer(const std::vector<std::string> &notes) {
        out_.write(R"(<text id="legend" class="aside" y="25">)");
        int gap = 0;
        for (const auto &[classes, words] : legend_of(profile_)) {
            if (classes.empty()) {
                out_.print("<tspan class=\"words\" dx=\"{}\">{}</tspan>\n", gap, words);
            } else {
                out_.print("<tspan class=\"{}\" dx=\"{}\">{}</tspan> {}\n", classes, gap,
                           classes.ends_with("stripe") ? "&#9644;" : "&#9632;", words);
            }
            gap = 12;
        }
        out_.write("</text>\n");
        out_.write(
            R"(<text id="hint" class="aside" x="100%" y="25">Click to zoom, / to search, Esc to reset</text>
)");
        for (size_t i = 0; i < notes.size(); i++) {
            out_.print(R"(<text class="aside" y="{}">Note: {}</text>)",
                       footer_height + 6 + (i * note_height), xml_text(notes[i]));
        }
    }

    // A path is its value, its state plus 3 for an idle thread, how many frames it shares with the
    // one before, and the rest of them.
    void write_data() {
        out_.write(R"(<metadata id="names">)");
        for (const std::string &spelling : merged_.names.strings()) {
            out_.print("{}\n", spelling);
        }
        out_.write("</metadata>\n<metadata id=\"paths\">");
        std::u32string_view before;
        for (const auto &[frames, value, state, is_idle, old_value] : merged_.paths) {
            const size_t shared = shared_frames(before, frames);
            out_.print("{} {} {}", value, state + (is_idle ? state_count : 0), shared);
            before = frames;
            for (const uint32_t name : before.substr(shared)) {
                out_.print(" {}", name);
            }
            out_.write("\n");
        }
        out_.write("</metadata>\n");
    }

    const Profile &profile_;
    Output &out_;
    CallPaths merged_;
    std::string_view unit_;
    std::vector<Frame> frames_; // those wide enough to draw
    size_t rows_ = fewest_rows;
};

} // namespace

void write_flame_graph(const Profile &profile, Output &out) {
    FlameGraph(profile, out).write();
}

} // namespace perfattach
