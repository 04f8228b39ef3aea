c_files_under(sources .)
add_library(daemon_shared STATIC ${sources})
add_protobuf_sources(daemon_shared control)
target_link_libraries(daemon_shared PUBLIC proto PkgConfig::systemd)
