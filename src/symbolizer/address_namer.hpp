// SPDX-License-Identifier: MIT
#pragma once

#include "process/kernel_symbols.hpp"
#include "runtimes/runtime.hpp"
#include "symbolizer/known_processes.hpp"
#include "symbolizer/names.hpp"

namespace perfattach {

// Does the work of one call, on a worker.
class AddressNamer {
public:
    // What the calls of one symbolizer share.
    struct Shared {
        Shared(const Kernel &machine, size_t memory, bool source_lines,
               std::chrono::milliseconds patience);

        const Kernel &kernel;
        std::chrono::milliseconds timeout;
        Budget budget;
        Modules modules;
        std::vector<std::unique_ptr<Runtime>> runtimes;
        KnownProcesses processes;
        std::mutex kernel_mutex;
        KernelSymbols kernel_symbols;
    };

    AddressNamer(Shared &shared, const NameRequest &request);

    Names run();

private:
    // The addresses that one source is asked to name.
    struct Wanted {
        std::shared_ptr<NameSource> source;
        std::shared_ptr<NameList> list;
        std::vector<uint32_t> indexes; // in the order of the list
    };

    void place_in_file(std::span<const uint32_t> indexes);
    void place_in_process(std::span<const uint32_t> indexes);
    void place_in_region(std::span<const uint32_t> indexes, const Modules::Code &code,
                         ProcessFiles &files, uint64_t time);
    void set_kind(uint32_t index, FrameKind kind);
    void want(NameSource &source, CodePlace place, uint32_t index);
    void name_wanted();
    void name_in_kernel(std::span<const uint32_t> indexes);
    void set_name(uint32_t index, std::vector<SourceLine> lines, uint64_t offset);
    uint32_t add_mapping(std::string_view file, std::string_view build_id);

    Shared &shared_;
    const NameRequest &request_;
    Names names_;
    std::vector<OpenFiles::Pin> pins_;
    std::map<const NameSource *, Wanted> wanted_;
    // From a region's mapping to its copy for a kind.
    std::map<std::pair<uint32_t, FrameKind>, uint32_t> kind_mappings_;
};

} // namespace perfattach
