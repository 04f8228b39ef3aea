set(parts vector.c add.cl add_scalar.cl multiply.cl)
list(TRANSFORM parts PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/vector/)
add_custom_command(
  OUTPUT vector.call
  COMMAND ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} $<TARGET_FILE:taskctl> pack -o vector.call
          ${parts}
  DEPENDS taskctl ${parts})
add_custom_target(example_callables ALL DEPENDS vector.call)

# Only so that the compiler's warnings and the linter see it.
add_library(vector_orchestration OBJECT vector/vector.c)
target_link_libraries(vector_orchestration PRIVATE chipd_headers)

add_executable(square square.c)
target_link_libraries(square PRIVATE libchipd)
set_target_properties(square PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
