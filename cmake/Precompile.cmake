# Compiles once the headers that most of the fleet includes. It is off for development, where it
# would hide a missing #include.
file(CONFIGURE OUTPUT empty.cc CONTENT "")
add_library(muster_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cc)
# GCC uses the result only under the same definitions, which these bring.
target_link_libraries(muster_headers PRIVATE muster_proto PkgConfig::regex)
target_precompile_headers(muster_headers PRIVATE
  <algorithm> <chrono> <filesystem> <functional> <map> <ranges> <set> <thread>
  <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <absl/status/statusor.h>
  <absl/strings/str_format.h> <absl/strings/str_join.h> <absl/strings/str_split.h>
  <nlohmann/json.hpp> <re2/re2.h> <muster/v1/run_service.pb.h> <muster/v1/worker_service.pb.h>)

foreach(folder IN ITEMS cli client common coordinator worker)
  get_property(targets DIRECTORY ${folder} PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    target_precompile_headers(${target} REUSE_FROM muster_headers)
  endforeach()
endforeach()
