pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET libedit)

ptxemu_sources(sources . *)
add_executable(ptxemu ${sources})
add_executable(ptxemu::command ALIAS ptxemu)
target_link_libraries(ptxemu PRIVATE
  ptxemu_binary ptxemu_capture_control ptxemu_card ptxemu_emu ptxemu_findings ptxemu_gdbstub ptxemu_models
  ptxemu_packets ptxemu_replay
  ptxemu_settings ptxemu_solo PkgConfig::LIBDW PkgConfig::LIBEDIT ${CMAKE_DL_LIBS})
target_compile_definitions(ptxemu PRIVATE PTXEMU_VERSION="${PROJECT_VERSION}")

# The command looks for ../lib/ptxemu, in the build tree as in an installation.
set_target_properties(ptxemu PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin EXPORT_NAME command)
add_dependencies(ptxemu ptxemu_cudart12 ptxemu_cudart13 ptxemu_driver ptxemu_mathlibs ptxemu_capture ptxemu_smi)
install(TARGETS ptxemu EXPORT ptxemu RUNTIME DESTINATION bin)

# What an IDE runs in place of gdb.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(CREATE_LINK ptxemu ${PROJECT_BINARY_DIR}/bin/ptxemu-gdb SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/bin/ptxemu-gdb DESTINATION bin)
