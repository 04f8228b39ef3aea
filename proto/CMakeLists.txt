set(schemas callable worker control)
list(TRANSFORM schemas APPEND .proto OUTPUT_VARIABLE schema_files)
list(TRANSFORM schemas APPEND .pb-c.c OUTPUT_VARIABLE generated)
list(TRANSFORM schemas APPEND .pb-c.h OUTPUT_VARIABLE generated_headers)
add_custom_command(
  OUTPUT ${generated} ${generated_headers}
  COMMAND ${PROTOC_C} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR} ${schema_files}
  DEPENDS ${schema_files})

c_files_of(sources)
add_library(proto STATIC ${sources} ${generated})
target_include_directories(proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(proto PUBLIC core PkgConfig::protobuf PkgConfig::sodium nng mbedtls)
