set(hint "Run scripts/deps to install the missing packages; without root, see docs/install.md.")

# A conda environment's compiler goes with that environment's libraries, and CMake would look in /usr
# first. An environment that is merely active, with no compiler, changes nothing.
get_filename_component(compiler_prefix "${CMAKE_C_COMPILER}/../.." ABSOLUTE)
if(IS_DIRECTORY "${compiler_prefix}/conda-meta")
  list(APPEND CMAKE_PREFIX_PATH "${compiler_prefix}")
  set(hint "Add the packages of environment.yml to ${compiler_prefix}.")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)

find_package(MPI COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(FATAL_ERROR "MPI was not found. ${hint}")
endif()

function(require_module name module)
  pkg_check_modules(${name} IMPORTED_TARGET GLOBAL ${module})
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "${module} was not found. ${hint}")
  endif()
endfunction()
require_module(JANSSON jansson)
require_module(JPEG libjpeg)
require_module(PNG libpng)
require_module(XXHASH libxxhash) # for its header alone
require_module(ZLIB zlib)
pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND)
  # cmocka 2 deprecates assertions whose successors cmocka 1 lacks. The spelling is its header's.
  target_compile_definitions(PkgConfig::CMOCKA INTERFACE CMOCKA_DISABLE_DEPRECTATION_WARNINGS)
endif()

# Where GNU libiconv is installed, as with conda, its header hides the C library's.
find_package(Iconv REQUIRED)
if(NOT Iconv_IS_BUILT_IN)
  link_libraries(Iconv::Iconv)
endif()

# Debian's CMake package for oneDNN demands OpenCL headers, so look for the files themselves.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.h)
find_library(DNNL_LIBRARY dnnl)
if(NOT DNNL_INCLUDE_DIR OR NOT DNNL_LIBRARY)
  message(FATAL_ERROR "oneDNN was not found. ${hint}")
endif()
add_library(dnnl UNKNOWN IMPORTED)
set_target_properties(dnnl PROPERTIES
  IMPORTED_LOCATION ${DNNL_LIBRARY}
  INTERFACE_INCLUDE_DIRECTORIES ${DNNL_INCLUDE_DIR})
