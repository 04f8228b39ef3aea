# The package chipd. A build has it in python/, for PYTHONPATH; pip builds it through pyproject.toml.
if(SKBUILD)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
else()
  find_program(Python_EXECUTABLE python3 HINTS /usr/bin)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND)
  message(WARNING "Building without the Python package, which takes the headers of Python 3.11 or newer.")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/chipd)
c_files_of(sources native)
add_library(python_native MODULE ${sources})
target_link_libraries(python_native PRIVATE libchipd Python::Module)
set_target_properties(python_native PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)

file(GLOB modules CONFIGURE_DEPENDS chipd/*.py chipd/*.pyi chipd/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(path ${modules} ${PROJECT_SOURCE_DIR}/include)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()

# The wheel's package is the prefix, so the library finds the worker as it does anywhere.
if(SKBUILD)
  install(TARGETS python_native DESTINATION . COMPONENT wheel)
  install(TARGETS chipd taskctl chipd-bench chipd-floor DESTINATION bin COMPONENT wheel)
  set_property(TARGET libchipd PROPERTY VERSION) # A wheel holds no links.
  install(TARGETS libchipd LIBRARY DESTINATION lib COMPONENT wheel NAMELINK_SKIP)
  install(FILES _chipd_programs.py DESTINATION ${SKBUILD_PLATLIB_DIR} COMPONENT wheel)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION . COMPONENT wheel)
endif()
