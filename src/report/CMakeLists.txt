# Static, like the other libraries: loading them would slow the links that report nothing.
find_library(DW_LIBRARY libdw.a REQUIRED)
if(TENON_SHARED_LLVM)
  # The static one's unused formats would bind to the libxml2 that libLLVM.so brings.
  find_library(ARCHIVE_LIBRARY archive REQUIRED NO_CACHE)
else()
  find_library(ARCHIVE_LIBRARY libarchive.a REQUIRED NO_CACHE)
endif()
tenon_part(tenon_report ${CMAKE_CURRENT_SOURCE_DIR} tenon_ir tenon_elf ${ARCHIVE_LIBRARY}
           ${DW_LIBRARY} ${ELF_LIBRARY} ${ZLIB_LIBRARY})
