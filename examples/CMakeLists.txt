# Packs NAME/NAME.c with children from the same folder, each as FILE or FILE:KERNEL.
function(add_example name)
  set(parts ${name}.c ${ARGN})
  list(TRANSFORM parts PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/${name}/)
  list(TRANSFORM parts REPLACE "[.]cl:[a-z_]+$" ".cl" OUTPUT_VARIABLE files)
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

add_example(vector add.cl add_scalar.cl multiply.cl)
add_example(bgemm tiles.cl:product tiles.cl:accumulate)
add_example(jacobi sweep.cl)
add_example(paged_attention attention.cl:score attention.cl:softmax attention.cl:weigh
            attention.cl:merge attention.cl:divide)

add_executable(square square.c)
target_link_libraries(square PRIVATE libchipd)
set_target_properties(square PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
