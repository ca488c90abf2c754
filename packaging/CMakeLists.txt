# What `cmake --install` puts where. The programs, the CUDA module and the scenes keep the folder
# that they share in the build tree, and bin/ has links to it. So a program finds the rest beside
# itself, wherever the prefix is moved.
set(home ${CMAKE_INSTALL_LIBEXECDIR}/trainer)
set(shared ${CMAKE_INSTALL_DATADIR}/trainer)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)

function(install_link link target)
  install(CODE "include([[${CMAKE_CURRENT_SOURCE_DIR}/link.cmake]])
    make_link([[${link}]] [[${target}]])" ${ARGN})
endfunction()

# A cluster's MPI and CUDA are seldom where the loader looks.
set_target_properties(trainer make-scenes PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS trainer make-scenes RUNTIME DESTINATION ${home})
install_link(${CMAKE_INSTALL_BINDIR}/trainer ${home}/trainer)
install_link(${CMAKE_INSTALL_BINDIR}/trainer-make-scenes ${home}/make-scenes)
if(CUDA_ENABLED)
  # Named one by one: CMake's own list leaves out a virtual environment inside the checkout.
  foreach(library ${CUDNN_LIBRARY} ${CUBLAS_LIBRARY} ${NCCL_LIBRARY})
    get_filename_component(folder ${library} DIRECTORY)
    if(NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
      set_property(TARGET trainer_cuda APPEND PROPERTY INSTALL_RPATH ${folder})
    endif()
  endforeach()
  install(TARGETS trainer_cuda LIBRARY DESTINATION ${home})
endif()

install(DIRECTORY ../configs DESTINATION ${shared})
install(DIRECTORY ../scripts/slurm DESTINATION ${shared} USE_SOURCE_PERMISSIONS)
install(FILES ../README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES completion.sh RENAME trainer
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

if(TARGET generated_scenes)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/scenes DESTINATION ${shared} COMPONENT scenes
    MESSAGE_NEVER PATTERN .complete EXCLUDE)
  install_link(${home}/scenes ${shared}/scenes COMPONENT scenes)
endif()

function(add_manual page program)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/man)
  add_custom_command(OUTPUT ${page}.1
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:${program}> -DPAGE=${page}.1
      -DVERSION=${PROJECT_VERSION} -P ${source}/make.cmake
    DEPENDS ${program} man/make.cmake man/from-help.awk man/${page}.1.in VERBATIM)
  add_custom_target(${page}_manual ALL DEPENDS ${page}.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endfunction()
add_manual(trainer trainer)
add_manual(trainer-make-scenes make-scenes)

include(debian/Package.cmake)
