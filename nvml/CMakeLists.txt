add_library(ptxemu_nvml SHARED nvml.c)
target_link_libraries(ptxemu_nvml PRIVATE ptxemu_settings ptxemu_models PUBLIC ptxemu_runtime)
ptxemu_preloaded(ptxemu_nvml nvidia-ml .so.1 ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
file(CREATE_LINK libnvidia-ml.so.1 ${PROJECT_BINARY_DIR}/lib/ptxemu/libnvidia-ml.so SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/lib/ptxemu/libnvidia-ml.so DESTINATION lib/ptxemu)

# Its folder is on PATH only under the ptxemu command.
ptxemu_sources(sources smi)
add_executable(ptxemu_smi ${sources})
target_link_libraries(ptxemu_smi PRIVATE ptxemu_nvml ptxemu_base)
set_target_properties(ptxemu_smi PROPERTIES
  OUTPUT_NAME nvidia-smi
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ptxemu/bin
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH $ORIGIN/..)
install(TARGETS ptxemu_smi RUNTIME DESTINATION lib/ptxemu/bin)
