# The tests in Python: those that use taskctl as a shell would, and those of the Python package.

# Debian's own Python comes first, since that is the one which its NumPy package serves.
find_program(TEST_PYTHON python3 HINTS /usr/bin)
if(NOT TEST_PYTHON)
  set(TEST_PYTHON /usr/bin/python3) # ./dev installs it before the tests run
endif()
set(PACKAGE_TEST_PYTHON ${PROJECT_SOURCE_DIR}/.deps/python/bin/python CACHE FILEPATH
    "A Python with pytest, Dask and PyTorch; ./dev installs the default before the tests run")

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(run_cases -B ${here}/support/run_cases.py)
set(build CHIPD_BUILD=${PROJECT_BINARY_DIR})

set(on_both_backends examples programs released)
set(on_opencl binaries compiler files kernels lifecycle samples submit users)
find_test_names(names cli py)
foreach(name ${names})
  if(name MATCHES ^cuda)
    set(settings cuda)
  elseif(name IN_LIST on_both_backends)
    set(settings shell ${gpus})
  elseif(name IN_LIST on_opencl)
    set(settings shell opencl-gpu)
  else()
    set(settings shell)
  endif()
  foreach(setting ${settings})
    add_test_in(${name} ${setting} ENVIRONMENT ${build}
                COMMAND ${TEST_PYTHON} ${run_cases} unittest ${here}/cli/test_${name}.py)
  endforeach()
endforeach()

# Python cannot load a library that was built with a sanitizer.
if(CHIPD_SANITIZE OR CHIPD_TSAN)
  return()
endif()

set(pytest ${PACKAGE_TEST_PYTHON} ${run_cases} pytest)
set(package ${build} PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=${PROJECT_BINARY_DIR}/python)
add_test_in(package python COMMAND ${pytest} ${here}/python ENVIRONMENT ${package})
add_test_in(manual python ENVIRONMENT ${package}
            COMMAND ${PACKAGE_TEST_PYTHON} ${run_cases} unittest ${here}/test_manual.py)
# On a GPU, the package's files run side by side.
find_test_names(names python py)
foreach(name ${names})
  set(command ${pytest} ${here}/python/test_${name}.py)
  add_test_in(package_${name} opencl-gpu COMMAND ${command} ENVIRONMENT ${package})
  add_test_in(package_${name} cuda COMMAND ${command} ENVIRONMENT ${package}:${here}/support/on_cuda)
endforeach()
# The longest start first.
set_tests_properties(package.python remote.shell programs.shell manual.python PROPERTIES COST 30)
