# Compiles a library of generated C++ as one file, since nearly all its time goes to reading the same headers.
# The other libraries that rosidl generates do not compile when their files are joined.
function(join_type_support)
  foreach(kind cpp fastrtps_c fastrtps_cpp)
    set(library ${PROJECT_NAME}__rosidl_typesupport_${kind})
    if(TARGET ${library})
      set_target_properties(${library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    endif()
  endforeach()
endfunction()

cmake_language(DEFER CALL join_type_support)
