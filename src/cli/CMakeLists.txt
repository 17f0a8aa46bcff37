find_package(yaml-cpp REQUIRED)
bqhaul_folder(cli USES spec run LINKS yaml-cpp::yaml-cpp absl::time)

add_executable(bqhaul main.cc)
target_link_libraries(bqhaul PRIVATE bqhaul_cli)
set_target_properties(bqhaul PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
