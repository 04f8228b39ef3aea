cmake_minimum_required(VERSION 3.24)

file(STRINGS include/chipd/types.h version_line REGEX "define CHIPD_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(chipd VERSION ${version} LANGUAGES C)

option(CHIPD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CHIPD_WERROR "Treat warnings as errors" OFF)
option(BUILD_TESTING "Build the tests" ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wformat=2 -Wno-missing-field-initializers)
add_link_options(LINKER:--as-needed)
# The fast path crosses many small files.
if(CMAKE_BUILD_TYPE MATCHES "^Rel" AND NOT CHIPD_SANITIZE)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()
if(CHIPD_WERROR)
  add_compile_options(-Werror)
endif()
if(CHIPD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/helpers.cmake)

add_subdirectory(core)
add_subdirectory(proto)
add_subdirectory(daemon)
add_subdirectory(client)
add_subdirectory(bench)
add_subdirectory(examples)
