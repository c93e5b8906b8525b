# What find_package(muster_kernels) reads.
include(CMakePackageConfigHelpers)

foreach(header IN ITEMS accumulation.h arguments.h backend.h device.h float_matrix.h host_pages.h
    limits.h matrix.h needs.h operations.h status.h
    cpu/backend.h cpu/threads.h cuda/backends.h emulated/backends.h hip/backends.h
    validate/program.h)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/muster/kernels/${folder})
endforeach()
install(DIRECTORY formats reference DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/muster/kernels
  FILES_MATCHING PATTERN "*.h")

set(destination ${CMAKE_INSTALL_LIBDIR}/cmake/muster_kernels)
configure_file(cmake/config.cmake.in muster_kernels-config.cmake @ONLY)
write_basic_package_version_file(muster_kernels-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT muster_kernels NAMESPACE muster:: DESTINATION ${destination} FILE targets.cmake)
install(FILES ${PROJECT_BINARY_DIR}/muster_kernels-config.cmake
  ${PROJECT_BINARY_DIR}/muster_kernels-config-version.cmake DESTINATION ${destination})
