bqhaul_folder(plan USES spec values warehouse)
