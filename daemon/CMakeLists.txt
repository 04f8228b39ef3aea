c_files_of(sources backend)
add_library(backend STATIC ${sources})
target_link_libraries(backend PUBLIC proto PRIVATE PkgConfig::opencl)

c_files_of(sources . executor supervisor)
add_executable(chipd ${sources})
target_link_libraries(chipd PRIVATE backend nng PkgConfig::uv Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS chipd)
