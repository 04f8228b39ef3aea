c_files_of(sources)
list(FILTER sources EXCLUDE REGEX "/(floor_cuda|null_[a-z]+)[.]c$")
add_executable(chipd-floor ${sources})
target_include_directories(chipd-floor PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(chipd-floor PRIVATE PkgConfig::opencl nng Threads::Threads ${CMAKE_DL_LIBS})
embeds(floor_opencl.c bench/kernels.cl bench/graphs/kernels.cl)
if(CHIPD_CUDA)
  target_sources(chipd-floor PRIVATE floor_cuda.c)
  target_compile_definitions(chipd-floor PRIVATE CHIPD_CUDA=1)
  target_include_directories(chipd-floor SYSTEM PRIVATE ${cuda_include})
  embeds(floor_cuda.c bench/floor.ptx)
endif()
install(TARGETS chipd-floor)

# This worker runs no kernel, so it is never installed, and stays out of bin/.
add_executable(chipd-null null_backend.c null_worker.c)
target_link_libraries(chipd-null PRIVATE daemon)
set_target_properties(chipd-null PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# taskctl holds this one.
add_library(graphs MODULE graphs/graphs.c)
target_link_libraries(graphs PRIVATE chipd_headers)
set_target_properties(graphs PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
