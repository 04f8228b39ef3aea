c_files_of(sources backend)
add_library(backend STATIC ${sources})
target_link_libraries(backend PUBLIC proto PRIVATE PkgConfig::opencl)
embeds(backend/opencl_builtins.c kernels/copy_job.h kernels/copy.cl kernels/locate.cl)
embeds(backend/opencl_probe.c kernels/probe.cl)

c_files_of(sources . executor executor/graph settings supervisor supervisor/service)
add_library(daemon OBJECT ${sources})
add_executable(chipd)
target_link_libraries(chipd PRIVATE daemon)
target_link_libraries(daemon PUBLIC backend PkgConfig::inih PkgConfig::seccomp PkgConfig::systemd
                                    PkgConfig::uv Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS chipd)
