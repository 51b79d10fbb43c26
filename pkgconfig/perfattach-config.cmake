# SPDX-License-Identifier: MIT
# find_package(perfattach) gives the target perfattach::perfattach. Its headers need no other package.
include("${CMAKE_CURRENT_LIST_DIR}/perfattach-targets.cmake")
