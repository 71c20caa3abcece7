cmake_minimum_required(VERSION 3.22)
project(racecar_rl)

find_package(ament_cmake REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" msg/*.msg srv/*.srv)
if(interfaces)
  rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES builtin_interfaces std_msgs)
endif()

# rosidl exports NumPy's include folder, which CMake refuses when the environment lies inside the sources.
set(bindings ${PROJECT_NAME}__rosidl_generator_py)
if(TARGET ${bindings})
  get_property(includes TARGET ${bindings} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
  set_property(TARGET ${bindings} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "$<BUILD_INTERFACE:${includes}>")
endif()

# Makes `destination` a copy of the folder `source`, apart from paths that match an optional third argument.
install(SCRIPT tools/cmake/prune.cmake)
function(install_mirror source destination)
  cmake_path(ABSOLUTE_PATH source)
  install(CODE "prune(\"${source}\" \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${destination}\" \"${ARGN}\")")
  install(DIRECTORY "${source}/" DESTINATION "${destination}" OPTIONAL PATTERN __pycache__ EXCLUDE)
endfunction()

# rosidl has already claimed the Python package of this name, so ament_python_install_package() cannot.
# Coming second, our __init__.py replaces its empty one.
ament_get_python_install_dir(site_packages)
install_mirror(racecar_rl "${site_packages}/racecar_rl" "^(msg|srv|worlds|examples)(/|$)|^[^/]*[.]so$")
install_mirror(worlds "${site_packages}/racecar_rl/worlds")
install_mirror(examples "${site_packages}/racecar_rl/examples")
install_mirror(worlds share/${PROJECT_NAME}/worlds)
install_mirror(launch share/${PROJECT_NAME}/launch)

# ament_cmake does not read setup.py, so the executables are written here, for the Python that builds.
set(executables "${PROJECT_BINARY_DIR}/executables")
file(REMOVE_RECURSE "${executables}")
function(add_python_executable name module)
  configure_file(tools/cmake/executable.py.in "${executables}/${name}" @ONLY)
  install(PROGRAMS "${executables}/${name}" DESTINATION lib/${PROJECT_NAME})
endfunction()

install(CODE "prune(\"${executables}\" \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/${PROJECT_NAME}\" \"\")")
add_python_executable(racecar racecar_rl.cli.main)
install(PROGRAMS "${executables}/racecar" DESTINATION bin)
file(GLOB nodes CONFIGURE_DEPENDS racecar_rl/ros/nodes/[a-z]*.py)
foreach(node ${nodes})
  cmake_path(GET node STEM name)
  add_python_executable(${name} racecar_rl.ros.nodes.${name})
endforeach()

if(BUILD_TESTING)
  # Not ament_add_pytest_test(), whose fixed path would stop PYTEST_ADDOPTS from choosing files.
  # PYTHONSAFEPATH keeps the sources from hiding the installed package, which alone has srv and msg.
  set(results "${AMENT_TEST_RESULTS_DIR}/${PROJECT_NAME}/pytest.xunit.xml")
  ament_add_test(pytest
    COMMAND "${Python3_EXECUTABLE}" -u -m pytest "--junit-xml=${results}"
    RESULT_FILE "${results}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    ENV PYTHONSAFEPATH=1
    TIMEOUT 7200
  )
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
