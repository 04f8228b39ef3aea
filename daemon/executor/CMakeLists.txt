c_files_under(sources .)
add_library(executor STATIC ${sources})
target_link_libraries(executor PUBLIC daemon_shared backend PRIVATE PkgConfig::seccomp ${CMAKE_DL_LIBS})
embeds(program/digest.c kernels/builtin/digest.cl)
