# Each file unit/test_NAME.c becomes the test NAME.alone. A new file needs no line here.

# libchipd hides its own modules, so their tests take them from this archive.
add_library(client_modules STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:client_objects>)
target_link_libraries(client_modules PUBLIC proto nng ${CMAKE_DL_LIBS})
set_target_properties(client_modules PROPERTIES INTERPROCEDURAL_OPTIMIZATION "${has_ipo}")

# A test that includes a header from one of these folders is linked with the library below it.
set(folders daemon/supervisor daemon/executor daemon/backend daemon/settings daemon/shared
            client/lib proto core)
set(libraries supervisor executor backend settings daemon_shared
              client_modules proto core)

# Sets `variable` to the libraries whose private headers the source includes, or else to libchipd.
function(find_libraries_of variable source)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} includes REGEX "^#include \"")
  set(found)
  foreach(folder library IN ZIP_LISTS folders libraries)
    if(includes MATCHES "\"${folder}/")
      list(APPEND found ${library})
    endif()
  endforeach()
  if(NOT found)
    set(found libchipd)
  endif()
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

find_test_names(names unit c)
if(NOT CHIPD_CUDA)
  list(FILTER names EXCLUDE REGEX ^cuda)
endif()
foreach(name ${names})
  find_libraries_of(links unit/test_${name}.c)
  add_tests(${name} FOLDER unit LINKS ${links} m SETTINGS alone)
endforeach()
embeds(unit/test_cuda_compiler.c kernels/builtin/digest.cl)
