# SPDX-License-Identifier: MIT
# The guard reads the types of the exports.
target_compile_options(perfattach PRIVATE -g2)
foreach(check IN ITEMS library headers catches_breaks)
  add_test(NAME abi_${check}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/guard.sh ${check} $<TARGET_FILE:perfattach>)
  set_tests_properties(abi_${check} PROPERTIES LABELS abi SKIP_RETURN_CODE 77 TIMEOUT 120)
endforeach()
