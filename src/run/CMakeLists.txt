bqhaul_folder(run USES source conform encode bigquery local plan)
