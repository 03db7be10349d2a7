ptxemu_sources(sources .)
add_library(ptxemu_base STATIC ${sources})
target_link_libraries(ptxemu_base PUBLIC Threads::Threads)
