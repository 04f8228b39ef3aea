c_files_under(sources .)
add_library(proto STATIC ${sources})
add_protobuf_sources(proto callable worker)
target_link_libraries(proto PUBLIC core PkgConfig::protobuf PkgConfig::sodium nng mbedtls)
