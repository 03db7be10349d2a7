add_subdirectory(binary)

add_library(ptxemu_queue STATIC process/handle.c queue/queue.c queue/stream_order.c)
target_link_libraries(ptxemu_queue PUBLIC ptxemu_emu ptxemu_base Threads::Threads)

# A library in lib/ptxemu, in the build tree as in an installation, that exports what VERSION_SCRIPT lists.
function(ptxemu_preloaded target name suffix version_script)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    SUFFIX ${suffix}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ptxemu
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH $ORIGIN
    LINK_DEPENDS ${version_script})
  # Never unloaded, because our threads and exit handlers outlive any dlclose.
  target_link_options(${target} PRIVATE LINKER:--version-script=${version_script} LINKER:-z,nodelete)
  install(TARGETS ${target} LIBRARY DESTINATION lib/ptxemu)
endfunction()

# The core: the one device state of a process, every entry point, and the redirection of static runtimes.
ptxemu_sources(sources api/cudart api/driver api/math api/tensors api/testing graph ipc memory module process redirect routine stream)
list(FILTER sources EXCLUDE REGEX "/(process/handle|cudart/version)\\.c$")
add_library(ptxemu_runtime SHARED ${sources} api/fronts/lookup_calls.c api/fronts/revisions.c)
set(core_libraries ptxemu_queue ptxemu_binary ptxemu_tools ptxemu_emu ptxemu_findings ptxemu_settings ptxemu_models)
target_link_libraries(ptxemu_runtime PRIVATE ptxemu_gdbstub ${core_libraries} PkgConfig::BINARY_LIBRARIES)
ptxemu_preloaded(ptxemu_runtime ptxemu-runtime .so ${CMAKE_CURRENT_SOURCE_DIR}/core.map)

# The library ptxemu_NAME, which forwards to a table of entry points in the core. The rest are sources for the core.
function(ptxemu_front name definitions)
  add_library(ptxemu_${name}_entries OBJECT api/fronts/entry_points.c ${ARGN})
  target_link_libraries(ptxemu_${name}_entries PRIVATE ${core_libraries})
  target_link_libraries(ptxemu_runtime PRIVATE ptxemu_${name}_entries)
  add_library(ptxemu_${name} SHARED api/fronts/front.c)
  target_link_libraries(ptxemu_${name} PUBLIC ptxemu_runtime)
  foreach(target ptxemu_${name} ptxemu_${name}_entries)
    target_compile_definitions(${target} PRIVATE ENTRY_POINTS=ptxemu_${name} ${definitions})
  endforeach()
endfunction()

foreach(abi 12 13)
  ptxemu_front(cudart${abi} CUDART_ABI=${abi} api/cudart/version.c)
  configure_file(api/fronts/cudart.map.in cudart${abi}.map @ONLY)
  ptxemu_preloaded(ptxemu_cudart${abi} cudart .so.${abi} ${CMAKE_CURRENT_BINARY_DIR}/cudart${abi}.map)
endforeach()

ptxemu_front(driver "")
ptxemu_preloaded(ptxemu_driver cuda .so.1 ${CMAKE_CURRENT_SOURCE_DIR}/api/fronts/driver.map)
add_dependencies(ptxemu_cudart13 ptxemu_driver)
# Some programs open the driver under the name that the linker uses.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ptxemu)
file(CREATE_LINK libcuda.so.1 ${PROJECT_BINARY_DIR}/lib/ptxemu/libcuda.so SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/lib/ptxemu/libcuda.so DESTINATION lib/ptxemu)
