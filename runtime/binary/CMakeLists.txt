pkg_check_modules(BINARY_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL libdw>=0.186 libelf liblz4 libzstd)

add_library(ptxemu_binary STATIC
  binary.c cubin.c cubin_ptx.c elf_sections.c fatbin.c host_file.c libraries.c line_table.c module_list.c ptxas.c select.c static_copies.c stripped_runtime.c tool.c usage.c)
target_link_libraries(ptxemu_binary PUBLIC ptxemu_models PRIVATE PkgConfig::BINARY_LIBRARIES Threads::Threads)
