# Builds by itself, with nothing but a compiler, or as a subdirectory of muster.
cmake_minimum_required(VERSION 3.25)
project(muster_kernels VERSION 0.1.0 LANGUAGES CXX)

option(MUSTER_KERNELS_CUDA "Build the CUDA backend if CUDA 12.5 or later is found" ON)
option(MUSTER_KERNELS_HIP "Build the HIP backend if HIP is found" ON)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
endif()

include(CheckLanguage)
include(GNUInstallDirs)
include(cmake/Targets.cmake)
find_package(OpenMP COMPONENTS CXX)
if(NOT OpenMP_FOUND)
  message(WARNING "This compiler has no OpenMP, so the CPU kernels will use one thread")
endif()

set(CMAKE_CXX_EXTENSIONS OFF)
# muster.kernels and the benchmarks load the libraries into Python.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Bit-exact results need every rounding to be one that the source spells out.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX,HIP>:-Wall;-Wextra;-ffp-contract=off>"
  $<$<COMPILE_LANGUAGE:CXX>:-fopenmp-simd>
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr;-Xcompiler=-ffp-contract=off>")

# The formats, the backend interface and its argument checks.
muster_kernels_sources(sources *.cc operations/*.cc)
muster_kernels_library(kernels ${sources})
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH include_root)
target_include_directories(muster_kernels PUBLIC
  $<BUILD_INTERFACE:${include_root}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/muster>)
target_compile_features(muster_kernels PUBLIC cxx_std_20)

muster_kernels_sources(sources reference/*.cc)
muster_kernels_library(kernels_reference ${sources})

# The cases and the program around them, for any backend.
muster_kernels_sources(sources validate/*.cc validate/cases/*.cc)
muster_kernels_library(kernels_validate ${sources})
target_link_libraries(muster_kernels_validate PUBLIC muster_kernels_reference)
# This is mostly set-up code, on which -O3 spends far more time than it saves.
target_compile_options(muster_kernels_validate PRIVATE $<$<CONFIG:Release>:-O2>)

muster_kernels_sources(sources cpu/*.cc)
muster_kernels_library(kernels_cpu ${sources})
if(OpenMP_FOUND)
  target_link_libraries(muster_kernels_cpu PRIVATE OpenMP::OpenMP_CXX)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  muster_kernels_sources(sources cpu/avx2/*.cc cpu/avx512/*.cc)
  target_sources(muster_kernels_cpu PRIVATE ${sources})
endif()
muster_kernels_program(cpu)

muster_kernels_sources(sources emulated/*.cc)
muster_kernels_library(kernels_emulated ${sources})
target_link_libraries(muster_kernels_emulated PUBLIC muster_kernels_reference)
# GPU code reads the same bytes under several types.
target_compile_options(muster_kernels_emulated PRIVATE -fno-strict-aliasing $<$<CONFIG:Release>:-O2>)
muster_kernels_program(emulated)

if(MUSTER_KERNELS_CUDA)
  include(cmake/Cuda.cmake)
endif()
if(MUSTER_KERNELS_HIP)
  include(cmake/Hip.cmake)
endif()
include(cmake/Python.cmake)
include(cmake/Package.cmake)
