/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief The library's version.
 */
#ifndef PERFATTACH_VERSION_H
#define PERFATTACH_VERSION_H

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-version Version
 * @{
 */

/**
 * @brief Returns the version of the library that is loaded.
 * @return `MAJOR.MINOR.PATCH`, in static storage.
 */
const char *perfattach_version(void);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
