add_library(chipd_headers INTERFACE)
target_include_directories(chipd_headers INTERFACE ${PROJECT_SOURCE_DIR}/include)

c_files_under(sources .)
add_library(core STATIC ${sources})
target_include_directories(core PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(core SYSTEM PRIVATE ${SPIRV_INCLUDE})
target_link_libraries(core PUBLIC chipd_headers m Threads::Threads ${PTHREADPOOL})
# Their loops are written for the vectorizer.
set_source_files_properties(tensor/cast.c tensor/copy_host.c PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
