# Read by `find_package(plait)`. It defines the target plait::plait.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(hwy)
find_dependency(fmt)
include("${CMAKE_CURRENT_LIST_DIR}/plait-targets.cmake")
