pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
bqhaul_folder(core HOT LINKS PkgConfig::xxhash PkgConfig::utf8proc)
target_link_libraries(bqhaul_core PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
