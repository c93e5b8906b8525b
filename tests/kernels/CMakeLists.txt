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

if(TARGET muster_kernels_cuda)
  find_package(CUDAToolkit REQUIRED)
  add_executable(kernels_on_stand_in_cuda stand_in_cuda.cc ../../kernels/cuda/main.cc)
  target_link_libraries(kernels_on_stand_in_cuda
    PRIVATE muster_kernels_cuda muster_kernels_validate CUDA::toolkit)
  foreach(name GetDeviceCount GetDevice GetDeviceProperties GetDeviceProperties_v2 FuncGetAttributes)
    target_link_options(kernels_on_stand_in_cuda PRIVATE LINKER:--wrap=cuda${name})
  endforeach()
endif()
