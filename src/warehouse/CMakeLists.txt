bqhaul_folder(warehouse USES core)
