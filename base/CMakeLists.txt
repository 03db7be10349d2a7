add_library(ptxemu_base STATIC alloc.c arena.c encoding.c map.c mapped_file.c memory_file.c memory_room.c object_path.c shortage.c text.c)
target_link_libraries(ptxemu_base PUBLIC Threads::Threads)
