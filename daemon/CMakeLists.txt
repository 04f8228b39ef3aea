add_subdirectory(shared)
add_subdirectory(settings)
add_subdirectory(backend)
add_subdirectory(executor)
add_subdirectory(supervisor)

# All of chipd but its main(), for the programs that put another backend in.
add_library(daemon INTERFACE)
target_link_libraries(daemon INTERFACE supervisor executor)
add_executable(chipd main.c)
target_link_libraries(chipd PRIVATE daemon)
install(TARGETS chipd)
