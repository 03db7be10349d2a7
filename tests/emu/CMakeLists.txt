pkg_check_modules(MPFR REQUIRED IMPORTED_TARGET mpfr)

add_library(emu_test_support STATIC batch.c instruction.c native_rig.c rig.c)
target_link_libraries(emu_test_support PUBLIC ptxemu_tools PkgConfig::CMOCKA)
target_include_directories(emu_test_support PUBLIC .)

foreach(topic access_twins bounds collective_twins clocks contraction control decoding definedness integers linear misuse native_programs observers passes random_programs row_order seeds serial_loops twins warps)
  ptxemu_unit_test(emu_${topic} SOURCES ${topic}.c LIBRARIES emu_test_support)
endforeach()
set_tests_properties(emu_native_programs emu_serial_loops emu_twins PROPERTIES ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/test-cache)
ptxemu_unit_test(emu_floats SOURCES floats.c LIBRARIES emu_test_support PkgConfig::MPFR)

add_executable(list_ir list_ir.c)
target_link_libraries(list_ir PRIVATE emu_test_support)
