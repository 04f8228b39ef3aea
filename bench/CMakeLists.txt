c_files_of(sources)
add_executable(chipd-floor ${sources})
target_include_directories(chipd-floor PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(chipd-floor PRIVATE PkgConfig::opencl nng Threads::Threads)
embeds(floor_device.c bench/kernels.cl bench/graphs/kernels.cl)
install(TARGETS chipd-floor)

# taskctl holds this one.
add_library(graphs MODULE graphs/graphs.c)
target_link_libraries(graphs PRIVATE chipd_headers)
set_target_properties(graphs PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
