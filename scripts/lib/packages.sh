# shellcheck shell=bash disable=SC2034
# The Debian and Ubuntu packages that each job needs, and how to get those that are missing.

build_packages=(g++ cmake make ninja-build pkg-config libsqlite3-dev libfmt-dev nlohmann-json3-dev libcli11-dev
  libsimdjson-dev libisal-dev libzstd-dev libutf8proc-dev libre2-dev libboost-context-dev libxxhash-dev
  libarchive-dev libbz2-dev liblzma-dev zlib1g-dev libcsv-dev libprotobuf-dev)
test_packages=(ccache libgtest-dev libgmock-dev librapidcheck-dev libdnnl-dev python3 python3-venv chromium
  fonts-dejavu-core fish zsh patchelf)
lint_packages=(git clang-format-19 clang-tidy-22 shellcheck python3 python3-venv)

cache_folder=${XDG_CACHE_HOME:-$HOME/.cache}/kprof

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Going on, with the equivalents of these taken as installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "These packages are missing, and only root can install them: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# python_environment FILE [PIP OPTION...] prints the folder of a virtual environment that holds a requirements file's
# packages. It is made once.
python_environment() {
  local folder
  folder=$cache_folder/venv-$({ cat "$1" && python3 --version; } | sha256sum | cut -c1-16)
  if [[ ! -e $folder/complete ]]; then
    python3 -m venv --clear "$folder" >&2 && "$folder/bin/pip" install -q -r "$@" >&2 && touch "$folder/complete" || return
  fi
  echo "$folder"
}

# conda_environment NAME SPEC... prints the folder of an environment of conda-forge packages. It is made once.
conda_environment() {
  local folder tools
  folder=$cache_folder/$1-$(sha256sum <<<"${*:2}" | cut -c1-16)
  if [[ ! -e $folder/complete ]]; then
    echo "Installing ${*:2}" >&2
    tools=$(python_environment scripts/lib/recorder-requirements.txt) &&
      RATTLER_CACHE_DIR=$cache_folder/conda "$tools/bin/python" scripts/lib/conda_install.py "$folder" "${@:2}" >&2 &&
      touch "$folder/complete" || return
  fi
  echo "$folder"
}

# Configures a preset in its folder and builds it. A new folder gets Ninja.
build_preset() {
  local generator=()
  if [[ ! -e $2/CMakeCache.txt ]] && command -v ninja >/dev/null; then generator=(-G Ninja); fi
  cmake --preset "$1" "${generator[@]}" --log-level=WARNING >&2
  cmake --build --preset "$1" --parallel "$(nproc)" >&2
}
