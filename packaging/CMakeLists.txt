# What an installation has besides the programs, and the packages that hold one.
include(CMakePackageConfigHelpers)

set(package_folder lib/cmake/ptxemu)
install(EXPORT ptxemu NAMESPACE ptxemu:: FILE ptxemuConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(ptxemuConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ptxemuConfigVersion.cmake DESTINATION ${package_folder})

configure_file(ptxemu.pc.in ptxemu.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ptxemu.pc DESTINATION lib/pkgconfig)

install(FILES completion/ptxemu.bash DESTINATION share/bash-completion/completions RENAME ptxemu)
install(FILES completion/ptxemu.fish DESTINATION share/fish/vendor_completions.d)
# Debian's zsh looks for a package's in the first; others, and any zsh under /usr/local, look in the second.
foreach(folder vendor-completions site-functions)
  install(FILES completion/ptxemu.zsh DESTINATION share/zsh/${folder} RENAME _ptxemu)
endforeach()

install(FILES ../README.md ../CHANGELOG.md DESTINATION share/doc/ptxemu)
install(DIRECTORY ../docs DESTINATION share/doc/ptxemu)

if(NOT CMAKE_CROSSCOMPILING)
  configure_file(ptxemu.1.in ptxemu.1.template @ONLY)
  add_custom_command(OUTPUT ptxemu.1
    COMMAND ptxemu __manual < ptxemu.1.template > ptxemu.1
    DEPENDS ptxemu ${CMAKE_CURRENT_BINARY_DIR}/ptxemu.1.template
    VERBATIM)
  add_custom_target(ptxemu_manual ALL DEPENDS ptxemu.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ptxemu.1 DESTINATION share/man/man1)
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME ptxemu-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_VENDOR "The ptxemu maintainers")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_PACKAGE_DESCRIPTION "Runs unmodified CUDA programs, or single kernels, on the CPU, with no GPU and no driver.
It checks every memory access, and names the thread, source line and buffer of a bug.")
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | clang")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gdb, gdbserver")
get_target_property(soversion ptxemu_library SOVERSION)
# Written here because CPack's own would also offer our private libcuda and libcudart to other packages.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/shlibs "libptxemu ${soversion} ptxemu (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_BINARY_DIR}/shlibs)
include(CPack)
