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

# Says which files of the source tree a C file takes in with the EMBED of embed.h.
function(embeds source)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${ARGN}"
                              COMPILE_DEFINITIONS SOURCE_ROOT="${PROJECT_SOURCE_DIR}")
endfunction()
