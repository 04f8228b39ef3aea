# Sets `variable` to the C files of the given folders, or of the current one.
function(c_files_of variable)
  set(folders ${ARGN})
  if(NOT folders)
    set(folders .)
  endif()
  list(TRANSFORM folders APPEND /*.c)
  file(GLOB files CONFIGURE_DEPENDS ${folders})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# Sets `variable` to the C files in the given folders and in all folders below them.
function(c_files_under variable)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# Generates the C code of the named .proto files, and adds it to the target.
function(add_protobuf_sources target)
  list(TRANSFORM ARGN APPEND .proto OUTPUT_VARIABLE schemas)
  list(TRANSFORM ARGN APPEND .pb-c.c OUTPUT_VARIABLE generated)
  list(TRANSFORM ARGN APPEND .pb-c.h OUTPUT_VARIABLE headers)
  add_custom_command(
    OUTPUT ${generated} ${headers}
    COMMAND ${PROTOC_C} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/proto ${schemas}
    DEPENDS ${schemas})
  target_sources(${target} PRIVATE ${generated})
  target_include_directories(${target} SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# Says which files of the source tree a C file takes in with the EMBED of embed.h.
function(embeds source)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${ARGN}"
                              COMPILE_DEFINITIONS SOURCE_ROOT="${PROJECT_SOURCE_DIR}")
endfunction()
