# bqhaul_folder(NAME [HOT] [USES folder...] [LINKS library...]) makes the static library
# bqhaul_NAME from the calling folder's sources.
#
# HOT folders touch every value and get full optimisation. The others wait on the network, so they
# trade speed that nobody would see for a shorter build and the standard library's bounds checks.
function(bqhaul_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HOT" "" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  list(TRANSFORM arg_USES PREPEND bqhaul_)
  if(NOT sources)
    add_library(bqhaul_${name} INTERFACE)
    target_link_libraries(bqhaul_${name} INTERFACE ${arg_USES})
    return()
  endif()
  add_library(bqhaul_${name} STATIC ${sources})
  target_include_directories(bqhaul_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src
                                                   ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(bqhaul_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
  if(arg_HOT)
    target_compile_options(bqhaul_${name} PRIVATE -O3 -DNDEBUG)
  else()
    target_compile_options(bqhaul_${name} PRIVATE -Og -DNDEBUG -D_GLIBCXX_ASSERTIONS)
  endif()
endfunction()
