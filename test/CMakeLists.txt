# `cmake --build build --target check` runs the tests; `lit build/test/FOLDER` runs some of them.
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
find_program(LIT_PROGRAM lit HINTS /usr/lib/llvm-22/bin)
add_custom_target(check
  COMMAND ${LIT_PROGRAM} -sv ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS ld.tenon
  USES_TERMINAL)

# The build that `utils/stress fuzz` makes.
if(TENON_SANITIZE MATCHES fuzzer)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-runtime-dir
    OUTPUT_VARIABLE runtime_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_library(FUZZER_LIBRARY clang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}
    HINTS ${runtime_folder} ${runtime_folder}/../linux REQUIRED)
  target_sources(ld.tenon PRIVATE ${PROJECT_SOURCE_DIR}/utils/trials/fuzzer.c)
  target_link_libraries(ld.tenon PRIVATE ${FUZZER_LIBRARY})
  target_link_options(ld.tenon PRIVATE
    LINKER:--wrap=main,--wrap=_exit,--wrap=map_file,--wrap=output_create,--wrap=write_whole_file)
endif()
