find_package(simdjson REQUIRED)
find_library(iconv_library iconv REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
bqhaul_folder(source HOT USES spec values
  LINKS simdjson::simdjson ${iconv_library} PkgConfig::isal PkgConfig::zstd
        Arrow::arrow_shared Parquet::parquet_shared)
