cmake_minimum_required(VERSION 4.4)
# C++ is enabled for ir/llvm_setters.cpp and to link against LLVM's libraries.
project(tenon VERSION 0.1.0 LANGUAGES C CXX)

# Clang builds the fuzzers.
set(oldest_GNU 16)
set(oldest_Clang 22)
if(CMAKE_C_COMPILER_VERSION VERSION_LESS "${oldest_${CMAKE_C_COMPILER_ID}}")
  message(FATAL_ERROR "Tenon needs GCC ${oldest_GNU} or Clang ${oldest_Clang}, but "
          "${CMAKE_C_COMPILER} is version ${CMAKE_C_COMPILER_VERSION}. Put a newer one first on "
          "PATH or name it in CC and CXX, then delete ${PROJECT_BINARY_DIR} and try again.")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(TENON_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_definitions(_GNU_SOURCE TENON_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Werror -Wshadow -fno-pie)
add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>)
# Structures are hashed as bytes for the cache's keys, and unions are read through any member.
add_compile_options($<$<C_COMPILER_ID:GNU>:-fzero-init-padding-bits=all>)
# Relocating a position-independent LLVM would take longer than a small link does.
add_link_options(-no-pie)
# This also drops the formats of libarchive that would need further libraries.
add_link_options(-Wl,--gc-sections)
include_directories(include)
if(TENON_SANITIZE)
  # Instrumented code draws false warnings from GCC, and takes long to optimise.
  add_compile_options(-fsanitize=${TENON_SANITIZE} -fno-sanitize-recover=all -O1 -Wno-error)
  add_link_options(-fsanitize=${TENON_SANITIZE})
  add_compile_definitions(TENON_SANITIZE)
endif()

find_package(Threads REQUIRED)
# Each shared library adds to the start-up time of every link, so these are static.
find_library(ELF_LIBRARY libelf.a REQUIRED)
find_library(IBERTY_LIBRARY libiberty.a REQUIRED)
find_library(JANSSON_LIBRARY libjansson.a REQUIRED)
find_library(ZLIB_LIBRARY libz.a REQUIRED)
find_library(ZSTD_LIBRARY libzstd.a REQUIRED)
# ISA-L decompresses zlib's format faster than zlib. Debian has it only as a shared library.
find_library(ISAL_LIBRARY isal REQUIRED)

# A part is every C file below a folder. It sees its own private headers and include/ alone.
function(tenon_part name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PRIVATE ${folder})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

tenon_part(tenon_support src/support ${IBERTY_LIBRARY} ${JANSSON_LIBRARY} Threads::Threads)
tenon_part(tenon_resolve src/resolve tenon_support)
tenon_part(tenon_elf elf tenon_resolve ${ELF_LIBRARY} ${ISAL_LIBRARY} ${ZLIB_LIBRARY}
           ${ZSTD_LIBRARY})
add_subdirectory(ir)
add_subdirectory(src/report)

file(GLOB driver_sources CONFIGURE_DEPENDS src/driver/*.c)
add_executable(ld.tenon ${driver_sources})
target_link_libraries(ld.tenon PRIVATE tenon_report tenon_ir tenon_elf)
set(constructors_script ${PROJECT_SOURCE_DIR}/utils/cmake/deferred-constructors.ld)
set_target_properties(ld.tenon PROPERTIES LINKER_LANGUAGE CXX LINK_DEPENDS ${constructors_script})
target_link_options(ld.tenon PRIVATE -T${constructors_script})
# Keys of the LTO cache include the build ID.
target_link_options(ld.tenon PRIVATE LINKER:--build-id)
if(NOT TENON_SANITIZE)
  # LLVM spends a sixth less time with this allocator.
  find_library(MIMALLOC_LIBRARY mimalloc REQUIRED)
  target_link_libraries(ld.tenon PRIVATE ${MIMALLOC_LIBRARY})
  target_link_options(ld.tenon PRIVATE -static-libstdc++ -static-libgcc)
endif()

add_subdirectory(test)
include(utils/cmake/install.cmake)
