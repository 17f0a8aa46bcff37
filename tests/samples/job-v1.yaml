# A job file of version 1, which every later bqhaul must run. Add to the samples; never change one.
version: 1
connections:
  trial:
    local: ${WAREHOUSE:-warehouse.duckdb}
  production:
    project: my-project
    credentials: ${KEY_FILE}
defaults:
  connection: trial
  null_marker: [NA, "-"]
  run_id: daily-%F
loads:
  - input: in/%Y%m%d.csv
    table: ${DATASET}.items_%Y%m%d
    mode: upsert
    key: [id]
    type: {price: "NUMERIC(10, 2)"}
    label: {team: stock}
  - from_command: echo "1,${DATASET}"
    table: ${DATASET}.notes
    format: csv
    header: false
    null_marker: []
    schema:
      - {name: id, type: INT64, mode: REQUIRED}
      - {name: note, type: STRING}
