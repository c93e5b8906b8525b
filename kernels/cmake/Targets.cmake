# The files that match the patterns, less a program's main. A new format is then only new files.
function(muster_kernels_sources variable)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# muster_<name>, which users of the installed package know as muster::<name>.
function(muster_kernels_library name)
  add_library(muster_${name} STATIC ${ARGN})
  set_target_properties(muster_${name} PROPERTIES EXPORT_NAME ${name})
  if(NOT name STREQUAL "kernels")
    target_link_libraries(muster_${name} PUBLIC muster_kernels)
  endif()
  install(TARGETS muster_${name} EXPORT muster_kernels)
endfunction()

# muster-kernels-<backend>, which validates it; and a module through which bench/ calls it.
function(muster_kernels_program backend)
  add_executable(muster-kernels-${backend} ${backend}/main.cc)
  target_link_libraries(muster-kernels-${backend}
    PRIVATE muster_kernels_${backend} muster_kernels_validate)
  set_target_properties(muster-kernels-${backend} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS muster-kernels-${backend})

  if(EXISTS ${PROJECT_SOURCE_DIR}/bench/${backend}.cc)
    add_library(muster_bench_${backend} MODULE EXCLUDE_FROM_ALL bench/module.cc bench/${backend}.cc)
    target_link_libraries(muster_bench_${backend} PRIVATE muster_kernels_${backend})
  endif()
endfunction()

# Looks again if it found nothing last time.
macro(muster_check_language language)
  if(NOT CMAKE_${language}_COMPILER)
    unset(CMAKE_${language}_COMPILER CACHE)
  endif()
  check_language(${language})
endmacro()
