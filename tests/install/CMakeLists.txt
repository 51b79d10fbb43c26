# SPDX-License-Identifier: MIT
foreach(check IN ITEMS abi command pkg_config find_package readme staging subproject)
  add_test(NAME install_${check} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install.sh ${check})
  # An install writes to the build folder, so only one may run at a time.
  set_tests_properties(install_${check} PROPERTIES
    LABELS install RESOURCE_LOCK install SKIP_RETURN_CODE 77 TIMEOUT 300
    ENVIRONMENT "BUILD=${PROJECT_BINARY_DIR};VERSION=${PROJECT_VERSION};CC=${CMAKE_C_COMPILER}")
endforeach()
