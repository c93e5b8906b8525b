find_package(nlohmann_json REQUIRED)

muster_kernels_sources(sources *_test.cc)
add_executable(kernels_tests ${sources})
target_link_libraries(kernels_tests PRIVATE
  muster_kernels_cpu muster_kernels_emulated muster_kernels_validate nlohmann_json::nlohmann_json
  GTest::gmock GTest::gtest_main)

# test_oracles.py reaches the references through these programs.
add_executable(kernels_reference_filter reference_filter.cc)
target_link_libraries(kernels_reference_filter PRIVATE muster_kernels_reference)
add_executable(kernels_weights_filter weights_filter.cc)
target_link_libraries(kernels_weights_filter PRIVATE muster_kernels_reference)
add_dependencies(kernels_tests kernels_reference_filter kernels_weights_filter)

foreach(target kernels_tests kernels_reference_filter kernels_weights_filter)
  target_compile_options(${target} PRIVATE -Wall -Wextra -ffp-contract=off $<$<CONFIG:Release>:-O1>)
endforeach()
