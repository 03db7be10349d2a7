cmake_minimum_required(VERSION 3.20)
project(ptxemu VERSION 0.1.0 LANGUAGES C DESCRIPTION "A PTX emulator and debugger")
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)

option(PTXEMU_TESTS "Build the tests (needs cmocka and MPFR)" OFF)
option(PTXEMU_WERROR "Treat warnings as errors" OFF)
option(PTXEMU_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  if(is_top_level)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
  else()
    # The build type is the other project's to choose, but an unoptimised emulator is of little use to it.
    add_compile_options(-O2)
  endif()
endif()

include(cmake/settings.cmake)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

# Another project builds only the command and the library, and installs nothing of ours.
set(on_demand "")
if(NOT is_top_level)
  set(on_demand EXCLUDE_FROM_ALL)
endif()

# Bottom to top: a folder may use only those before it. scripts/check-layers has the subfolders too.
foreach(folder base ptx_parser models options report emu tools debugger gdbstub runtime library mathlibs nvml validation python cli)
  add_subdirectory(${folder} ${on_demand})
endforeach()

if(is_top_level)
  add_subdirectory(examples)
  add_subdirectory(packaging)
else()
  add_custom_target(ptxemu_all ALL)
  add_dependencies(ptxemu_all ptxemu ptxemu_library)
endif()

if(PTXEMU_TESTS AND is_top_level)
  enable_testing()
  add_subdirectory(tests)
endif()
