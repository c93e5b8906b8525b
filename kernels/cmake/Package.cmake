# What find_package(muster_kernels) reads.
include(CMakePackageConfigHelpers)

file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  *.h formats/*.h operations/*.h reference/*.h)
foreach(header IN LISTS headers ITEMS cpu/backend.h cpu/threads.h cuda/backends.h
    emulated/backends.h hip/backends.h validate/program.h)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/muster/kernels/${folder})
endforeach()

set(destination ${CMAKE_INSTALL_LIBDIR}/cmake/muster_kernels)
configure_file(cmake/config.cmake.in muster_kernels-config.cmake @ONLY)
write_basic_package_version_file(muster_kernels-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT muster_kernels NAMESPACE muster:: DESTINATION ${destination} FILE targets.cmake)
install(FILES ${PROJECT_BINARY_DIR}/muster_kernels-config.cmake
  ${PROJECT_BINARY_DIR}/muster_kernels-config-version.cmake DESTINATION ${destination})
