find_package(AdbcDriverManager REQUIRED)
bqhaul_folder(local USES values warehouse
              LINKS AdbcDriverManager::adbc_driver_manager_shared ${CMAKE_DL_LIBS}
                    Arrow::arrow_shared Parquet::parquet_shared)
