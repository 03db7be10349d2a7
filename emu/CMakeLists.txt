ptxemu_sources(sources api compile ir isa/* memory native sched state)
add_library(ptxemu_emu STATIC simd/vector.c ${sources})
target_link_libraries(ptxemu_emu PUBLIC ptxemu_findings ptxemu_forms ptxemu_models Threads::Threads m)
target_compile_options(ptxemu_emu PRIVATE -fno-math-errno)
set_source_files_properties(isa/scalar/floating.c PROPERTIES COMPILE_OPTIONS "-frounding-math;-Wno-psabi")
set_source_files_properties(isa/matrix/mma.c isa/matrix/move.c isa/texture/sample.c PROPERTIES COMPILE_OPTIONS
  "-Wno-psabi;-fno-trapping-math;$<$<NOT:$<OR:$<BOOL:${PTXEMU_SANITIZE}>,$<CONFIG:Debug>>>:-O3>")

# The vector handlers, once for each kind of processor; vector.c picks at run time.
function(ptxemu_vector_variant name)
  ptxemu_sources(sources simd)
  list(FILTER sources EXCLUDE REGEX "/vector\\.c$")
  add_library(ptxemu_vector_${name} OBJECT ${sources})
  target_link_libraries(ptxemu_vector_${name} PRIVATE ptxemu_findings ptxemu_parser)
  target_compile_options(ptxemu_vector_${name} PRIVATE -fno-math-errno -fno-trapping-math -Wno-psabi ${ARGN})
  target_sources(ptxemu_emu PRIVATE $<TARGET_OBJECTS:ptxemu_vector_${name}>)
endfunction()

ptxemu_vector_variant(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  ptxemu_vector_variant(avx2 -DVECTOR_AVX2 -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt $<$<NOT:$<BOOL:${PTXEMU_SANITIZE}>>:-O3>)
endif()

# Generated code starts with these headers. They go into the library as bytes, so that it needs no files.
set(prelude_headers native/prelude/chunks.h isa/scalar/approximations.h simd/half_mode.h simd/formulas.h memory/marks.h
  native/interface.h native/prelude/operations.h native/prelude/warps.h native/prelude/turns.h native/prelude/accesses.h native/prelude/gathers.h
  native/prelude/chunked_accesses.h native/prelude/adjacent_loads.h
  simd/atomic_kinds.h simd/atomic_updates.h native/prelude/atomics.h native/prelude/serial.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${prelude_headers})
set(prelude "")
foreach(header ${prelude_headers})
  file(READ ${header} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  string(APPEND prelude "${bytes}\n")
endforeach()
file(GENERATE OUTPUT native_prelude.inc CONTENT "${prelude}")
set_source_files_properties(native/generate.c PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
