# The package muster.kernels, and the shared library that it loads. <build>/python can go on
# PYTHONPATH. `muster` is a namespace, so that it can share a folder with another project's.
include(CheckLinkerFlag)

set(package ${CMAKE_BINARY_DIR}/python/muster/kernels)
set(exports ${PROJECT_SOURCE_DIR}/binding/exports.map)
muster_kernels_sources(sources binding/*.cc)
add_library(muster_kernels_binding MODULE ${sources})
target_link_libraries(muster_kernels_binding PRIVATE muster_kernels_validate)
target_compile_options(muster_kernels_binding PRIVATE $<$<CONFIG:Release>:-O2>)
set_target_properties(muster_kernels_binding PROPERTIES
  OUTPUT_NAME muster_kernels LIBRARY_OUTPUT_DIRECTORY ${package} LINK_DEPENDS ${exports})
target_link_options(muster_kernels_binding PRIVATE
  LINKER:--version-script=${exports} LINKER:--no-undefined LINKER:--as-needed)

# The process may already have loaded an older C++ library than this one was built for.
set(own_runtime -static-libstdc++ -static-libgcc)
check_linker_flag(CXX "${own_runtime}" MUSTER_HAS_STATIC_RUNTIME)
if(MUSTER_HAS_STATIC_RUNTIME)
  target_link_options(muster_kernels_binding PRIVATE ${own_runtime})
endif()

file(GLOB modules CONFIGURE_DEPENDS python/muster/kernels/*.py python/muster/kernels/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

# Under /usr, Debian's Python looks here.
set(destination lib/python3/dist-packages/muster/kernels)
install(FILES ${modules} DESTINATION ${destination} COMPONENT python)
install(TARGETS muster_kernels_binding DESTINATION ${destination} COMPONENT python)
