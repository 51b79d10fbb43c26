/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Listing the events that this machine offers.
 */
#ifndef PERFATTACH_CATALOG_H
#define PERFATTACH_CATALOG_H

#include <perfattach/error.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-catalog Event catalog
 * @{
 */

/** A snapshot of the events that this machine offers. */
struct perfattach_catalog;

/** Where an event's name comes from. Each kind is a bit, so that several can be asked for. */
enum perfattach_event_kind {
    PERFATTACH_EVENT_HARDWARE = 1 << 0,   /**< A generic hardware event. */
    PERFATTACH_EVENT_CACHE = 1 << 1,      /**< A generic cache event. */
    PERFATTACH_EVENT_SOFTWARE = 1 << 2,   /**< An event that the kernel counts. */
    PERFATTACH_EVENT_PRESET = 1 << 3,     /**< A named list of events. */
    PERFATTACH_EVENT_PMU = 1 << 4,        /**< An event that a PMU names in sysfs. */
    PERFATTACH_EVENT_TRACEPOINT = 1 << 5, /**< A tracepoint; these need a readable tracefs. */
    PERFATTACH_EVENT_VENDOR = 1 << 6,     /**< A vendor's name for an event, from libpfm4. */
    PERFATTACH_EVENT_UPROBE = 1 << 7,     /**< A function of a file. */
    PERFATTACH_EVENT_USDT = 1 << 8,       /**< A USDT probe of a file. */
    /** A name for perfattach_metrics_open(). It is no event, so it is listed only if asked for. */
    PERFATTACH_EVENT_METRIC = 1 << 9
};

/** Options of perfattach_catalog_open(). NULL, or `size` alone, lists every event. */
struct perfattach_catalog_opts {
    uint32_t size;     /**< `sizeof(struct perfattach_catalog_opts)`. */
    uint32_t flags;    /**< None yet; zero. */
    uint32_t kinds;    /**< #perfattach_event_kind bits; 0 is all events. */
    uint32_t reserved; /**< Zero. */
};

/** One event. Its strings are never NULL, belong to the catalog, and last until it is closed. */
struct perfattach_catalog_entry {
    const char *name;        /**< The name to give to perf_set_open(). */
    const char *aliases;     /**< Other names for it, separated by commas, or "". */
    const char *description; /**< What it counts, or "". */
    const char *unit;        /**< Its unit, or "". */
    uint32_t kind;           /**< A #perfattach_event_kind. */
    /**
     * The #perfattach_reason why the caller cannot count it on its own thread, or 0. Only hardware,
     * cache and software events and metrics are checked, by opening them.
     */
    uint32_t reason;
};

/**
 * @brief Takes a snapshot of the available events, ordered by kind.
 * @param opts The kinds to list, or NULL.
 * @param[out] catalog The new catalog, for perfattach_catalog_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of entries, or a negative errno.
 */
int perfattach_catalog_open(const struct perfattach_catalog_opts *opts,
                            struct perfattach_catalog **catalog, struct perfattach_error *error);

/**
 * @brief Lists the functions and USDT probes of a file, as events.
 * @param file A path, or the name of a library or program, such as `libc`.
 * @param opts The kinds to list, or NULL.
 * @param[out] catalog The new catalog, for perfattach_catalog_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of entries, or a negative errno.
 */
int perfattach_catalog_open_file(const char *file, const struct perfattach_catalog_opts *opts,
                                 struct perfattach_catalog **catalog,
                                 struct perfattach_error *error);

/**
 * @brief Returns every entry of a catalog.
 * @param catalog The catalog.
 * @param[out] entries The caller's array.
 * @param capacity The number of elements in the array.
 * @param entry_size `sizeof(struct perfattach_catalog_entry)`.
 * @param[out] error The details of a failure, or NULL.
 * @return The number of entries, or a negative errno.
 */
int perfattach_catalog_get_entries(const struct perfattach_catalog *catalog,
                                   struct perfattach_catalog_entry *entries, size_t capacity,
                                   size_t entry_size, struct perfattach_error *error);

/**
 * @brief Frees a catalog and its strings.
 * @param catalog The catalog, or NULL.
 */
void perfattach_catalog_close(struct perfattach_catalog *catalog);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
