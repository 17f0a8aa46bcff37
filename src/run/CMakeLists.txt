bqhaul_folder(run USES source conform encode bigquery local plan)
set_source_files_properties(api.cc PROPERTIES COMPILE_DEFINITIONS BQHAUL_VERSION="${PROJECT_VERSION}")
