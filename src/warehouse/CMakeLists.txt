bqhaul_folder(warehouse USES values)
