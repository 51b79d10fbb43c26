# SPDX-License-Identifier: MIT
# Turns CTest's description of tests into calls of init.sh's `run`. Emulation gets thrice the time.
.tests[]
| select(.name | test($programs))
| (.properties | from_entries) as $properties
| ["run", .name, ($properties.TIMEOUT // 120) * 3, $properties.WORKING_DIRECTORY,
   ($properties.ENVIRONMENT // [])[], (.command // ["not-built"])[]]
| @sh
