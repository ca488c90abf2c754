# `cpack -G DEB` in the build folder. The scenes would be most of the package, so postinst draws them.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} trainer program /)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/finish.cmake)
set(CPACK_TRAINER_HOME ${home})

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "data-parallel neural network training for GPUs and CPUs")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Trains image classifiers and detectors from an INI file, on any number of MPI
ranks. In exact mode the weights are the same bits however the run is split.")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, dataset-fashion-mnist")
if(CUDA_ENABLED)
  # NVIDIA's names. They are no dependencies, since the module is loaded only where there is a GPU.
  string(REGEX MATCH "^[0-9]+" major ${CUDA_VERSION})
  string(REPLACE . - release ${CUDA_VERSION})
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS
    ", libcublas-${release}, libcudnn9-cuda-${major}, libnccl2")
  string(APPEND CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "\n\nTo use a GPU it needs NVIDIA's driver, and cuBLAS, cuDNN 9 and NCCL for\nCUDA ${major}.")
endif()
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${CMAKE_CURRENT_LIST_DIR}/postinst ${CMAKE_CURRENT_LIST_DIR}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
