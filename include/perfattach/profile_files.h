/* SPDX-License-Identifier: MIT */
/**
 * @file
 * @brief Reading, merging and comparing profiles.
 */
#ifndef PERFATTACH_PROFILE_FILES_H
#define PERFATTACH_PROFILE_FILES_H

#include <perfattach/profile.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * @defgroup perfattach-profile-files Reading and combining profiles
 * @brief Each call makes a new profile, which the caller closes. It is independent of its inputs.
 * @{
 */

/** The most bytes of a profile's file, both as it is and unzipped. */
#define PERFATTACH_READ_MAX_BYTES 268435456

/**
 * @brief Reads a profile from memory: pprof, JSON or folded stacks, gzipped or not.
 *
 * The contents show the format. Corrupt contents are #PERFATTACH_REASON_SYNTAX. What the format
 * does not hold is 0 or "" in the profile.
 *
 * @param data The file's bytes.
 * @param size Their number.
 * @param name What to call it in errors, and its title if it has none; or NULL.
 * @param[out] profile The new profile, for perfattach_profile_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profile_parse(const char *data, size_t size, const char *name,
                             struct perfattach_profile **profile, struct perfattach_error *error);

/**
 * @brief As perfattach_profile_parse(), from a file descriptor up to its end.
 * @param fd Where to read. It stays open.
 * @param name What to call it in errors, and its title if it has none; or NULL.
 * @param[out] profile The new profile, for perfattach_profile_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profile_read(int fd, const char *name, struct perfattach_profile **profile,
                            struct perfattach_error *error);

/**
 * @brief Adds up some profiles, with their losses. Equal stacks of a thread become one.
 *
 * It fails if they measure different things. A value type that some lack is left out, and a note
 * says so.
 *
 * @param profiles An array of profiles.
 * @param count Their number, at least 1.
 * @param[out] merged The new profile, for perfattach_profile_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profile_merge(const struct perfattach_profile *const *profiles, size_t count,
                             struct perfattach_profile **merged, struct perfattach_error *error);

/**
 * @brief Makes a comparison: a profile with the stacks of both, whose SVG is a differential flame
 *     graph.
 *
 * Its four value types are the samples and the weight of `after`, and then those of `before`. Its
 * weights and info are those of `after`. The samples say how well a weight is known: other events'
 * are left out, and a long wait counts as many. It fails if they measure different things.
 *
 * If either has #PERFATTACH_INFO_FLAG_UNKNOWN_UNIT, so has the comparison. Its samples then say
 * nothing of the noise, and its SVG does not judge it.
 *
 * @param before The old profile.
 * @param after The new one.
 * @param[out] comparison The new profile, for perfattach_profile_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profile_compare(const struct perfattach_profile *before,
                               const struct perfattach_profile *after,
                               struct perfattach_profile **comparison,
                               struct perfattach_error *error);

/**
 * @brief As perfattach_profile_compare(), for a caller who knows that the values of folded stacks
 *     are numbers of samples. The comparison never has #PERFATTACH_INFO_FLAG_UNKNOWN_UNIT.
 * @param before The old profile.
 * @param after The new one.
 * @param[out] comparison The new profile, for perfattach_profile_close(); NULL on failure.
 * @param[out] error The details of a failure, or NULL.
 * @return 0, or a negative errno.
 */
int perfattach_profile_compare_counts(const struct perfattach_profile *before,
                                      const struct perfattach_profile *after,
                                      struct perfattach_profile **comparison,
                                      struct perfattach_error *error);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
