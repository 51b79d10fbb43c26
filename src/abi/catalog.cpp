// SPDX-License-Identifier: MIT
#include "set/catalog.hpp"
#include "abi/arguments.hpp"
#include "abi/guard.hpp"
#include "metrics/metrics.hpp"

using namespace perfattach;

struct perfattach_catalog {
    std::vector<CatalogEntry> entries;
};

namespace {

uint32_t kinds_in(const perfattach_catalog_opts *opts) {
    constexpr uint32_t all_events = PERFATTACH_EVENT_METRIC - 1;
    const perfattach_catalog_opts options = copy_options(opts);
    refuse_unknown_flags(options.flags | options.reserved, 0);
    refuse_unknown_flags(options.kinds, all_events | PERFATTACH_EVENT_METRIC);
    return options.kinds != 0 ? options.kinds : all_events;
}

} // namespace

int perfattach_catalog_open(const perfattach_catalog_opts *opts, perfattach_catalog **catalog,
                            perfattach_error *error) {
    return guard(error, [&] {
        require(catalog, "catalog") = nullptr;
        const uint32_t kinds = kinds_in(opts);
        std::vector<CatalogEntry> entries = list_events(supported_kernel(), kinds);
        if (kinds & PERFATTACH_EVENT_METRIC) {
            std::ranges::move(list_metrics(supported_kernel()), std::back_inserter(entries));
        }
        *catalog = new perfattach_catalog{std::move(entries)};
        return (*catalog)->entries.size();
    });
}

int perfattach_catalog_open_file(const char *file, const perfattach_catalog_opts *opts,
                                 perfattach_catalog **catalog, perfattach_error *error) {
    return guard(error, [&] {
        require(catalog, "catalog") = nullptr;
        const uint32_t kinds = kinds_in(opts);
        *catalog =
            new perfattach_catalog{list_probes(supported_kernel(), &require(file, "file"), kinds)};
        return (*catalog)->entries.size();
    });
}

int perfattach_catalog_get_entries(const perfattach_catalog *catalog,
                                   perfattach_catalog_entry *entries, size_t capacity,
                                   size_t entry_size, perfattach_error *error) {
    return guard(error, [&] {
        auto out = out_array("entries", entries, capacity, entry_size);
        out.require(require(catalog, "catalog").entries.size());
        for (const CatalogEntry &entry : catalog->entries) {
            out.append({entry.name.c_str(), entry.aliases.c_str(), entry.description.c_str(),
                        entry.unit.c_str(), entry.kind, entry.reason});
        }
        return out.size();
    });
}

void perfattach_catalog_close(perfattach_catalog *catalog) {
    delete catalog;
}
