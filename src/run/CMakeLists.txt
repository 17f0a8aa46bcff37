bqhaul_folder(run USES source conform encode bigquery local plan)
target_compile_definitions(bqhaul_run PRIVATE BQHAUL_VERSION="${PROJECT_VERSION}")
