find_package(AdbcDriverManager REQUIRED)
find_library(DUCKDB_LIBRARY duckdb REQUIRED)
bqhaul_folder(local USES values warehouse
              LINKS AdbcDriverManager::adbc_driver_manager_shared ${DUCKDB_LIBRARY}
                    Arrow::arrow_shared Parquet::parquet_shared)
