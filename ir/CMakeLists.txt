option(TENON_SHARED_LLVM "Link against libLLVM.so, which makes every link start later" OFF)
find_program(LLVM_CONFIG NAMES llvm-config-22 REQUIRED)

function(ask_llvm_config variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer)
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

ask_llvm_config(llvm_headers --includedir)
if(TENON_SHARED_LLVM)
  ask_llvm_config(llvm_libraries --link-shared --libfiles)
else()
  ask_llvm_config(llvm_libraries --link-static --libfiles
                  aarch64codegen aarch64asmparser passes linker bitwriter irreader)
  list(APPEND llvm_libraries ${ZLIB_LIBRARY} ${ZSTD_LIBRARY} m)
endif()

tenon_part(tenon_ir ${CMAKE_CURRENT_SOURCE_DIR} tenon_resolve ${llvm_libraries})
target_include_directories(tenon_ir SYSTEM PRIVATE ${llvm_headers})
target_sources(tenon_ir PRIVATE llvm_setters.cpp)
target_compile_options(tenon_ir PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions>)
