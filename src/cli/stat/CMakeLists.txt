# SPDX-License-Identifier: MIT
target_sources(perfattach-cli PRIVATE
  cgroup_meter.cpp cgroup_table.cpp csv.cpp csv_names.cpp json.cpp metrics.cpp places.cpp rates.cpp
  repeats.cpp rows.cpp stat.cpp table.cpp target_sets.cpp tasks.cpp)
