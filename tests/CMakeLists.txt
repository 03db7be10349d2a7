pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

find_program(PYTEST NAMES pytest pytest-3 HINTS ${PROJECT_SOURCE_DIR}/.tools/python/bin)
if(NOT PYTEST)
  message(WARNING "pytest was not found, so the tests of whole programs will fail; scripts/test installs it")
endif()
set(PTXEMU_PROGRAM_CACHE ${PROJECT_BINARY_DIR}/program-cache CACHE PATH "Where the tests keep what nvcc built")
set(pytest_options --build-dir=${PROJECT_BINARY_DIR} --program-cache=${PTXEMU_PROGRAM_CACHE})

# ptxemu_unit_test(NAME SOURCES ... LIBRARIES ...): one cmocka program, labelled "unit".
function(ptxemu_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(test_${name} ${ARG_SOURCES})
  target_link_libraries(test_${name} PRIVATE ${ARG_LIBRARIES} PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 300)
  if(CMAKE_CROSSCOMPILING)
    set_tests_properties(${name} PROPERTIES TIMEOUT 1800)
  endif()
endfunction()

foreach(folder base ptx_parser models findings emu isa runtime library limits fuzz programs)
  add_subdirectory(${folder})
endforeach()
