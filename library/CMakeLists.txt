# Kernels without the CUDA runtime: what the library and `ptxemu launch` share.
ptxemu_sources(sources .)
add_library(ptxemu_solo STATIC ${sources})
target_link_libraries(ptxemu_solo PUBLIC ptxemu_binary ptxemu_tools)

ptxemu_sources(sources api)
add_library(ptxemu_library SHARED ${sources})
add_library(ptxemu::ptxemu ALIAS ptxemu_library)
target_link_libraries(ptxemu_library PRIVATE ptxemu_solo ptxemu_settings)
target_include_directories(ptxemu_library PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_definitions(ptxemu_library PRIVATE PTXEMU_VERSION="${PROJECT_VERSION}")
# Never unloaded, because the map of device addresses lasts as long as the process.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(ptxemu_library PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
# The soname changes only if a caller of an earlier release would break; the minor number, with each addition.
set_target_properties(ptxemu_library PROPERTIES
  OUTPUT_NAME ptxemu
  EXPORT_NAME ptxemu
  SOVERSION 1
  VERSION 1.1.0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${exports})
install(TARGETS ptxemu_library EXPORT ptxemu LIBRARY DESTINATION lib)
install(FILES ${PROJECT_SOURCE_DIR}/include/ptxemu.h DESTINATION include)
