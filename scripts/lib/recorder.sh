# shellcheck shell=bash disable=SC2154
# What the recorder's tests record. It goes in the cache folder of packages.sh, which must be sourced first.

# PyPI has PyTorch only with gigabytes of CUDA, and conda's own libstdc++ is worth testing against.
torch_packages=(pytorch-cpu=2.14 python=3.13 numpy)

has_cuda_toolkit() {
  command -v nvcc >/dev/null || [[ -x ${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}/bin/nvcc ]]
}

# Installs what is missing, and names it in the environment for CMake.
prepare_recorder_tests() {
  local tools others cuda
  tools=$(python_environment scripts/lib/recorder-requirements.txt)
  KPROF_TEST_WHEELS=$(echo "$tools"/lib/python*/site-packages/nvidia)
  KPROF_TEST_TORCH=$(conda_environment torch "${torch_packages[@]}")
  others=$(python_environment scripts/lib/other-cupti-requirements.txt)
  KPROF_TEST_OTHER_WHEELS=$(echo "$others"/lib/python*/site-packages/nvidia)
  export KPROF_TEST_WHEELS KPROF_TEST_OTHER_WHEELS KPROF_TEST_TORCH
  if ! has_cuda_toolkit; then
    cuda=$(python_environment scripts/lib/cuda-requirements.txt)
    CUDA_HOME=$(echo "$cuda"/lib/python*/site-packages/nvidia/cu13)
    export CUDA_HOME
  fi
}
