bqhaul_folder(spec USES core)
