add_subdirectory(format)
add_subdirectory(probes)

ptxemu_sources(sources replay)
add_library(ptxemu_replay STATIC ${sources})
target_link_libraries(ptxemu_replay PUBLIC ptxemu_recording ptxemu_solo)

# What `ptxemu record` preloads. It finds a static CUDA runtime as the emulator's runtime does, but holds no emulator.
add_library(ptxemu_capture_control STATIC capture/control.c)
ptxemu_sources(sources capture)
list(FILTER sources EXCLUDE REGEX "/(control|entry_points)\\.c$")
add_library(ptxemu_capture SHARED ${sources} ../runtime/api/fronts/revisions.c
  ../runtime/redirect/compilers.c ../runtime/redirect/kernel_strings.c ../runtime/redirect/loaded_object.c
  ../runtime/redirect/jumps_${CMAKE_SYSTEM_PROCESSOR}.c ../runtime/redirect/patch.c ../runtime/redirect/runtime_calls.c)
target_link_libraries(ptxemu_capture PRIVATE
  ptxemu_capture_control ptxemu_recording ptxemu_binary PkgConfig::BINARY_LIBRARIES)
foreach(abi 12 13)
  add_library(ptxemu_capture_names${abi} OBJECT capture/entry_points.c)
  target_compile_definitions(ptxemu_capture_names${abi} PRIVATE CUDART_ABI=${abi})
  target_link_libraries(ptxemu_capture_names${abi} PRIVATE ptxemu_recording ptxemu_binary)
  target_link_libraries(ptxemu_capture PRIVATE ptxemu_capture_names${abi})
endforeach()
target_link_libraries(ptxemu_capture PRIVATE ptxemu_findings) # only for names
ptxemu_preloaded(ptxemu_capture ptxemu-capture .so ${CMAKE_CURRENT_SOURCE_DIR}/capture/capture.map)
# With a run path, it would take our libcudart, beside it, for NVIDIA's.
set_target_properties(ptxemu_capture PROPERTIES INSTALL_RPATH "")
