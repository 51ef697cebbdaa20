# shellcheck shell=bash disable=SC2154
# What the recorder's tests record. It goes in the cache folder of packages.sh, which must be sourced first.

# PyPI has PyTorch only with gigabytes of CUDA, and conda's own libstdc++ is worth testing against.
torch_packages=(pytorch-cpu=2.14 python=3.13 numpy)

has_cuda_toolkit() {
  command -v nvcc >/dev/null || [[ -x ${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}/bin/nvcc ]]
}

# Installs what is missing, and names it in the environment for CMake.
prepare_recorder_tests() {
  local tools cuda
  tools=$(python_environment scripts/lib/recorder-requirements.txt)
  KPROF_TEST_WHEELS=$(echo "$tools"/lib/python*/site-packages/nvidia)
  KPROF_TEST_TORCH=$cache_folder/torch-$(sha256sum <<<"${torch_packages[*]}" | cut -c1-16)
  export KPROF_TEST_WHEELS KPROF_TEST_TORCH
  if [[ ! -e $KPROF_TEST_TORCH/complete ]]; then
    echo "Installing ${torch_packages[*]}" >&2
    RATTLER_CACHE_DIR=$cache_folder/conda "$tools/bin/python" scripts/lib/conda_install.py \
      "$KPROF_TEST_TORCH" "${torch_packages[@]}"
    touch "$KPROF_TEST_TORCH/complete"
  fi
  if ! has_cuda_toolkit; then
    cuda=$(python_environment scripts/lib/cuda-requirements.txt)
    CUDA_HOME=$(echo "$cuda"/lib/python*/site-packages/nvidia/cu13)
    export CUDA_HOME
  fi
}
