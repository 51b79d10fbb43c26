# SPDX-License-Identifier: MIT
target_sources(perfattach-cli PRIVATE
  cgroup_meter.cpp cgroup_table.cpp json.cpp rates.cpp rows.cpp stat.cpp table.cpp)
