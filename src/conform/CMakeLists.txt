bqhaul_folder(conform HOT USES spec values)
