# Runs in cpack, on the staged files: what Debian asks for beyond a plain install.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
set(usr ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(programs ${usr}/${CPACK_TRAINER_HOME}/trainer ${usr}/${CPACK_TRAINER_HOME}/make-scenes)

# The maintainer is whoever makes the package, by the variables that Debian's own tools read.
if(NOT CPACK_DEBIAN_PACKAGE_MAINTAINER)
  set(CPACK_DEBIAN_PACKAGE_MAINTAINER "Local build <root@localhost>")
  if(NOT "$ENV{DEBFULLNAME}" STREQUAL "" AND NOT "$ENV{DEBEMAIL}" STREQUAL "")
    set(CPACK_DEBIAN_PACKAGE_MAINTAINER "$ENV{DEBFULLNAME} <$ENV{DEBEMAIL}>")
  endif()
endif()

# CPack's own call of dpkg-shlibdeps would make the CUDA module's libraries dependencies too, and
# would pass over a library that no package has.
set(work ${CPACK_TOPLEVEL_DIRECTORY}/shlibdeps)
file(WRITE ${work}/debian/control "")
file(MAKE_DIRECTORY ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN)
execute_process(COMMAND dpkg-shlibdeps -O ${programs} WORKING_DIRECTORY ${work}
  OUTPUT_VARIABLE found ERROR_VARIABLE reason RESULT_VARIABLE failed)
file(REMOVE_RECURSE ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN)
if(failed OR NOT found MATCHES "shlibs:Depends=([^\n]+)")
  message(FATAL_ERROR "dpkg-shlibdeps failed (${failed}). A .deb needs a build on the system's own "
    "libraries, and `scripts/deps package`.\n${reason}")
endif()
set(CPACK_DEBIAN_PACKAGE_DEPENDS "${CMAKE_MATCH_1}, openmpi-bin")
foreach(program ${programs})
  file(RPATH_REMOVE FILE ${program})
endforeach()

file(CREATE_LINK /var/lib/trainer/scenes ${usr}/${CPACK_TRAINER_HOME}/scenes SYMBOLIC)
if(EXISTS ${usr}/${CPACK_TRAINER_HOME}/libtrainer-cuda.so)
  file(WRITE ${usr}/share/lintian/overrides/trainer
    "# NVIDIA's libraries are outside the loader's path.\n"
    "trainer: custom-library-search-path *libtrainer-cuda.so*\n")
endif()

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${usr}/share/doc/trainer/changelog
  "trainer (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
  "  * Built from the source of version ${CPACK_PACKAGE_VERSION}.\n\n"
  " -- ${CPACK_DEBIAN_PACKAGE_MAINTAINER}  ${date}\n")
file(GLOB pages ${usr}/share/man/man1/*.1)
execute_process(COMMAND gzip -9n ${pages} ${usr}/share/doc/trainer/changelog
  COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
