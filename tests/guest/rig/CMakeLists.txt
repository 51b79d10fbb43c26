# SPDX-License-Identifier: MIT
add_test(NAME guest_results COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/results-test.sh)
set_tests_properties(guest_results PROPERTIES LABELS unit)
