find_package(FastFloat REQUIRED)
bqhaul_folder(values HOT USES core LINKS FastFloat::fast_float absl::strings absl::time
              Arrow::arrow_shared)
