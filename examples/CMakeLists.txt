# Packs NAME/NAME.c with children from the same folder, each as STEM or STEM:KERNEL, from STEM.cl and
# STEM.cu.
function(add_example name)
  set(folder ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  list(TRANSFORM ARGN REPLACE "^([a-z_]+)(.*)$" "${folder}/\\1.cl+${folder}/\\1.cu\\2"
       OUTPUT_VARIABLE parts)
  list(PREPEND parts ${folder}/${name}.c)
  file(GLOB files ${folder}/* grid.cuh)
  add_custom_command(
    OUTPUT ${name}.call
    COMMAND ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} $<TARGET_FILE:taskctl> pack
            -o ${name}.call ${parts}
    DEPENDS taskctl ${files})
  add_custom_target(${name}_callable ALL DEPENDS ${name}.call)
  # Only so that the compiler's warnings and the linter see it.
  add_library(${name}_orchestration OBJECT ${name}/${name}.c)
  target_link_libraries(${name}_orchestration PRIVATE chipd_headers)
endfunction()

add_example(vector add add_scalar multiply)
add_example(bgemm tiles:product tiles:accumulate)
add_example(jacobi sweep)
add_example(paged_attention attention:score attention:softmax attention:weigh
            attention:merge attention:divide)

add_executable(square square.c)
target_link_libraries(square PRIVATE libchipd)
set_target_properties(square PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
