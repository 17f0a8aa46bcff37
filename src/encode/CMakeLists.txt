pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
bqhaul_folder(encode HOT USES values LINKS PkgConfig::zstd PkgConfig::utf8proc Arrow::arrow_shared)
