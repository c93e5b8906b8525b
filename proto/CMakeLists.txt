set(messages "")
set(services "")
file(GLOB protos muster/v1/*.proto grpc/health/v1/*.proto)
foreach(name muster/v1/hardware muster/v1/history muster/v1/run muster/v1/run_service muster/v1/worker_service
             muster/v1/blob_service muster/v1/checkpoint muster/v1/job_files muster/v1/records
             grpc/health/v1/health)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(
    OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
    COMMAND protobuf::protoc --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. --grpc_out=.
            --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${name}.proto
    DEPENDS ${protos})
  list(APPEND messages ${stem}.pb.cc)
  if(name MATCHES "_service$")
    list(APPEND services ${stem}.grpc.pb.cc)
  endif()
endforeach()

# Apart, so that the pure parts can use the messages and not link gRPC.
muster_library(muster_proto SOURCES ${messages} LINKS protobuf::libprotobuf)
target_include_directories(muster_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
muster_library(muster_grpc SOURCES ${services} LINKS muster_proto gRPC::grpc++)
