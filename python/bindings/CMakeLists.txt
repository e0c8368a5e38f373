# scikit-build-core names the component, and only when it builds a wheel for the stable ABI.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS *.cpp)
if(SKBUILD_SABI_COMPONENT)
  set(abi STABLE_ABI)
endif()
nanobind_add_module(_core ${abi} NB_DOMAIN plait NB_SUPPRESS_WARNINGS ${binding_sources})
plait_unite(_core ${binding_sources})
target_include_directories(_core PRIVATE .)
target_link_libraries(_core PRIVATE plait_internal)
install(TARGETS _core LIBRARY DESTINATION plait)
install(FILES ../keras_plait.pth DESTINATION .)
