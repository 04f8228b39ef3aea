c_files_under(sources .)
add_library(supervisor STATIC ${sources})
target_link_libraries(supervisor PUBLIC settings daemon_shared PkgConfig::uv ${CMAKE_DL_LIBS})
