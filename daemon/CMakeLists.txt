c_files_of(sources backend)
add_library(backend STATIC ${sources})
target_link_libraries(backend PUBLIC proto PRIVATE PkgConfig::opencl)
