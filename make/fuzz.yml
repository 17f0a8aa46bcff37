name: bqhaul-fuzz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22
  - compiler-rt=22
  - llvm-tools=22
  - libstdcxx-devel_linux-64=14
  - libgcc-devel_linux-64=14
  - sysroot_linux-64=2.28
