muster_library(muster_common
  SOURCES base/duration.cc base/files.cc base/patterns.cc base/text.cc base/toml_table.cc
          model/abilities.cc model/catalog.cc model/cause_line.cc model/holdings.cc model/judgement.cc model/legs.cc
          model/main_branch.cc model/names.cc model/outcomes.cc model/rules.cc model/runner_traits.cc model/selector.cc
          model/suite_spec.cc net/address.cc net/credentials.cc
  LINKS muster_proto absl::status absl::statusor absl::strings absl::cord absl::str_format absl::time
        absl::flat_hash_map absl::flat_hash_set absl::synchronization absl::cleanup
        nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus PkgConfig::regex)

muster_library(muster_blobs
  SOURCES blobs/blob.cc blobs/blob_directory.cc blobs/frame.cc blobs/pack.cc blobs/unpack.cc
  LINKS muster_common OpenSSL::Crypto PkgConfig::zstd)

muster_library(muster_log SOURCES base/log.cc LINKS muster_common spdlog::spdlog)

muster_library(muster_http SOURCES net/http_server.cc LINKS muster_common httplib::httplib OpenSSL::SSL)

muster_library(muster_channel
  SOURCES blobs/remote_blobs.cc net/channel.cc net/grpc_log.cc net/leader_channel.cc
  LINKS muster_blobs muster_grpc)
if(gRPC_VERSION VERSION_GREATER_EQUAL 1.65)
  target_compile_definitions(muster_channel PRIVATE MUSTER_GRPC_USES_ABSEIL_LOG)
  target_link_libraries(muster_channel PRIVATE absl::log_globals)
endif()
