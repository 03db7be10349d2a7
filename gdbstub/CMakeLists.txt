add_library(ptxemu_packets STATIC packet.c socket.c)
target_link_libraries(ptxemu_packets PUBLIC ptxemu_base)

add_library(ptxemu_gdbstub STATIC
  agent.c debug_info.c detour.c dwarf_writer.c elf.c fp8_view.c lines.c modules.c monitor.c peer.c points.c resume.c rewrite.c server.c
  session.c threads.c ${CMAKE_SYSTEM_PROCESSOR}.c)
target_link_libraries(ptxemu_gdbstub PUBLIC ptxemu_packets ptxemu_debug)

configure_file(ptxemu-gdb.py ${PROJECT_BINARY_DIR}/lib/ptxemu/ptxemu-gdb.py COPYONLY)
install(FILES ptxemu-gdb.py DESTINATION lib/ptxemu)
