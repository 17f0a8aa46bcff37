bqhaul_folder(local USES values warehouse)
