c_files_under(sources .)
add_library(settings STATIC ${sources})
target_link_libraries(settings PUBLIC daemon_shared PRIVATE PkgConfig::inih)
