find_library(ZLIB_LIBRARY NAMES z libz.so.1)
find_library(ZSTD_LIBRARY NAMES zstd libzstd.so.1)

add_library(ptxemu_recording STATIC container.c fields.c reader.c writer.c)
target_link_libraries(ptxemu_recording PUBLIC ptxemu_base Threads::Threads ${ZLIB_LIBRARY} ${ZSTD_LIBRARY} ${CMAKE_DL_LIBS})
