bqhaul_folder(cli USES spec run)
