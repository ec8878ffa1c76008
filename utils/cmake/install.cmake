# Installing and packaging. Nothing installed holds an absolute path, so the tree can be moved.
include(GNUInstallDirs)

set(man_page ${PROJECT_BINARY_DIR}/share/man/man1/ld.tenon.1)
set(gcc_folder ${PROJECT_BINARY_DIR}/libexec/tenon)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/man/man1 ${gcc_folder})
add_custom_command(OUTPUT ${man_page}
  COMMAND ld.tenon --help=man > ${man_page}
  DEPENDS ld.tenon
  COMMENT "Writing the man page")
add_custom_target(man ALL DEPENDS ${man_page})

# GCC runs only a linker called `ld`, from the folder given with -B.
file(CREATE_LINK ../../bin/ld.tenon ${gcc_folder}/ld SYMBOLIC)
# Some builds enable LTO only for a linker called `ld.lld`.
file(CREATE_LINK ../../bin/ld.tenon ${gcc_folder}/ld.lld SYMBOLIC)

install(TARGETS ld.tenon DESTINATION bin)
install(FILES ${gcc_folder}/ld ${gcc_folder}/ld.lld DESTINATION libexec/tenon)
install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Tenon project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "linker for LLVM bitcode and ELF objects on AArch64")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Tenon links AArch64 programs, libraries and kernels, with link-time\noptimisation and GNU linker scripts.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "clang-22, gcc-aarch64-linux-gnu")
include(CPack)
