find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(uv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(protobuf REQUIRED IMPORTED_TARGET libprotobuf-c)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(json REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(opencl REQUIRED IMPORTED_TARGET OpenCL)
find_program(PROTOC_C protoc-c REQUIRED)

# nng has no pkg-config file. ./dev puts a newer one in .deps/nng when the system's is too old.
set(CHIPD_NNG_PREFIX ${PROJECT_SOURCE_DIR}/.deps/nng CACHE PATH "Where to look for nng first")
find_path(nng_include nng/nng.h HINTS ${CHIPD_NNG_PREFIX}/include NO_CACHE REQUIRED)
find_library(nng_library nng HINTS ${CHIPD_NNG_PREFIX}/lib NO_CACHE REQUIRED)
file(STRINGS ${nng_include}/nng/nng.h nng_version REGEX "define NNG_(MAJOR|MINOR)_VERSION")
string(REGEX MATCHALL "[0-9]+" nng_version "${nng_version}")
list(JOIN nng_version . nng_version)
message(STATUS "Using nng ${nng_version}: ${nng_library}")
if(nng_version VERSION_LESS 1.10)
  message(WARNING "With nng ${nng_version}, one client that connects and closes at once can stop "
                  "the worker from accepting others. ./dev build can fetch a newer nng.")
endif()
add_library(nng UNKNOWN IMPORTED)
set_target_properties(nng PROPERTIES IMPORTED_LOCATION ${nng_library}
                                     INTERFACE_INCLUDE_DIRECTORIES ${nng_include})
