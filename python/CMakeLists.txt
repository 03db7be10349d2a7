# Puts the files that the patterns match into FOLDER, in the build tree as in an installation.
function(ptxemu_python_files folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  foreach(file ${files})
    configure_file(${file} ${PROJECT_BINARY_DIR}/${folder}/${file} COPYONLY)
    get_filename_component(destination ${folder}/${file} DIRECTORY)
    install(FILES ${file} DESTINATION ${destination})
  endforeach()
endfunction()

# Start-up code for Python programs. The command puts this folder on PYTHONPATH.
ptxemu_python_files(lib/ptxemu/python sitecustomize.py ptxemu_survey.py ptxemu_hooks/*.py)
# The API, where Debian's Python looks.
ptxemu_python_files(lib/python3/dist-packages ptxemu/*.py ptxemu/py.typed)
