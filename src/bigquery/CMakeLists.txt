bqhaul_folder(bigquery USES values warehouse)
