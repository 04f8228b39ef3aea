c_files_under(sources lib)
add_library(client_objects OBJECT ${sources})
target_link_libraries(client_objects PRIVATE proto)
add_library(libchipd SHARED $<TARGET_OBJECTS:client_objects>)
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/lib/libchipd.map)
set_target_properties(libchipd PROPERTIES OUTPUT_NAME chipd VERSION ${PROJECT_VERSION} SOVERSION 0
                                          LINK_DEPENDS ${version_script} INSTALL_RPATH $ORIGIN/chipd)
target_link_options(libchipd PRIVATE LINKER:--version-script=${version_script})
# The public functions that live in core and proto must be there even if the library calls none.
target_link_libraries(libchipd PUBLIC chipd_headers
                      PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,proto,core>" nng ${CMAKE_DL_LIBS})
set_target_properties(libchipd PROPERTIES LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,proto,core")
install(TARGETS libchipd)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/chipd TYPE INCLUDE)

# The static library is one object that shows only chipd_*, lest its other names meet a program's.
if(NOT CHIPD_SANITIZE AND NOT CHIPD_TSAN)
  set(archive ${PROJECT_BINARY_DIR}/lib/libchipd.a)
  set(objects $<TARGET_OBJECTS:client_objects> $<TARGET_OBJECTS:proto> $<TARGET_OBJECTS:core>)
  set(flags)
  if(CMAKE_INTERPROCEDURAL_OPTIMIZATION AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    set(flags -flto=auto -flinker-output=nolto-rel)
  elseif(CMAKE_INTERPROCEDURAL_OPTIMIZATION)
    set(flags -flto=thin)
  endif()
  add_custom_command(
    OUTPUT ${archive}
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -fPIC ${flags} -o libchipd.o ${objects}
    COMMAND ${CMAKE_OBJCOPY} --strip-debug --wildcard --keep-global-symbol=chipd_[a-z]* libchipd.o
    COMMAND ${CMAKE_AR} rcsD ${archive} libchipd.o
    DEPENDS ${objects} client_objects proto core
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(static_libchipd ALL DEPENDS ${archive})
  install(FILES ${archive} TYPE LIB)
endif()

# All of taskctl but main(). The benchmark links it too.
c_files_under(sources taskctl)
list(FILTER sources EXCLUDE REGEX "/main[.]c$")
add_library(taskctl_parts STATIC ${sources})
target_link_libraries(taskctl_parts PUBLIC libchipd mbedtls PkgConfig::json PkgConfig::minizip
                                           PkgConfig::zlib Threads::Threads m)
embeds(taskctl/verbs/pack.c include/chipd/types.h include/chipd/orchestration.h)
add_executable(taskctl taskctl/main.c)
target_link_libraries(taskctl PRIVATE taskctl_parts)
add_dependencies(taskctl chipd)
install(TARGETS taskctl)

# Manual pages and completion, as the programs themselves print them.
set(share ${PROJECT_BINARY_DIR}/share)
add_custom_command(TARGET taskctl POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -DTASKCTL=$<TARGET_FILE:taskctl> -DSHARE=${share}
                           -DCHIPD=$<TARGET_FILE:chipd>
                           -P ${PROJECT_SOURCE_DIR}/cmake/write_share.cmake)
install(DIRECTORY ${share}/ TYPE DATA)
