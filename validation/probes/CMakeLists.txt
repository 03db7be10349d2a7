# Also a project of its own, for a machine that has a card but none of the emulator's dependencies.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.16)
  project(ptxemu_probe LANGUAGES C)
  get_filename_component(PROJECT_SOURCE_DIR ../.. ABSOLUTE)
  include(${PROJECT_SOURCE_DIR}/cmake/settings.cmake)
  find_package(Threads REQUIRED)
  foreach(folder base ptx_parser validation/format)
    add_subdirectory(${PROJECT_SOURCE_DIR}/${folder} ${folder})
  endforeach()
endif()

add_library(ptxemu_card STATIC driver.c)
target_link_libraries(ptxemu_card PUBLIC ptxemu_recording)

ptxemu_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/(driver|main)\\.c$")
add_library(ptxemu_probes STATIC ${sources})
target_link_libraries(ptxemu_probes PUBLIC ptxemu_card ptxemu_forms)

add_executable(ptxemu-probe main.c)
target_link_libraries(ptxemu-probe PRIVATE ptxemu_probes)
set_target_properties(ptxemu-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
