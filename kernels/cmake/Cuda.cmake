# The toolkit is found where NVIDIA's packages put it, which is not on PATH.
find_package(CUDAToolkit 12.5 QUIET)
if(CUDAToolkit_FOUND AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
muster_check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER OR NOT TARGET CUDA::cublasLt)
  message(STATUS "No CUDA 12.5 or later with cuBLASLt, so muster-kernels-cuda is not built")
  return()
endif()

# A build also serves the later minor versions, as sm_80's does sm_86, and any later GPU can compile
# sm_80's PTX.
if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80 89-real 90a-real)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
  endif()
endif()
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
enable_language(CUDA)
foreach(architecture IN LISTS CMAKE_CUDA_ARCHITECTURES)
  if(architecture MATCHES "^([1-7][0-9](-.*)?|all|all-major)$")
    message(FATAL_ERROR "CMAKE_CUDA_ARCHITECTURES: the kernels need 80 or later, not ${architecture}. "
      "Name others, or pass -DMUSTER_KERNELS_CUDA=OFF.")
  endif()
endforeach()
set(CMAKE_CUDA_STANDARD 20)
# CMake knows these only from 3.25.2.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
# nvcc takes every assignment of a Status for one that is discarded.
add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-diag-suppress=2810>)

muster_kernels_library(kernels_cuda cuda/backends.cu cuda/cublaslt.cu)

# A kernel that is written for the given architectures, whichever the rest is built for.
function(muster_kernels_only_for name)
  add_library(muster_kernels_${name} OBJECT cuda/${name}.cu)
  list(TRANSFORM ARGN APPEND -real OUTPUT_VARIABLE architectures)
  set_target_properties(muster_kernels_${name} PROPERTIES CUDA_ARCHITECTURES "${architectures}")
  target_link_libraries(muster_kernels_${name} PRIVATE muster_kernels)
  target_sources(muster_kernels_cuda PRIVATE $<TARGET_OBJECTS:muster_kernels_${name}>)
endfunction()

muster_kernels_only_for(wgmma 90a)
if(CUDAToolkit_VERSION VERSION_LESS 12.8)
  muster_kernels_only_for(qmma 89)
else()
  muster_kernels_only_for(qmma 89 120)
  if(CUDAToolkit_VERSION VERSION_LESS 12.9)
    muster_kernels_only_for(tcgen05 100a)
  else()
    muster_kernels_only_for(tcgen05 100a 103a)
  endif()
endif()
target_link_libraries(muster_kernels_cuda PRIVATE CUDA::cublasLt CUDA::cudart_static)
muster_kernels_program(cuda)
set(with_cuda ON)
