name: bqhaul-go
channels:
  - conda-forge
  - nodefaults
dependencies:
  - go-nocgo=1
