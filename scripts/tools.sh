# shellcheck shell=bash
# What the tests need in place of a GPU. Each `provide_` function installs one tool under `$tools`
# unless it is there, with no need for root, and points the environment at it.

from_conda() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  "$conda" create --quiet --yes --prefix "$tools/$1" --override-channels --channel conda-forge "${@:2}"
}

# Sets `apt` to an apt-get with its own state under `$tools/$1`, which also sees the suite `$2`.
private_apt() {
  command -v apt-get >/dev/null || return 1
  local state=$tools/$1 mirror
  apt=(apt-get -qq -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache"
    -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)")
  mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
  "${apt[@]}" update || return 1
  if [ -n "${2:-}" ] && ! "${apt[@]}" indextargets "Release: $2" | grep . >/dev/null; then
    # shellcheck disable=SC2016 # apt expands the field.
    mirror=$("${apt[@]}" indextargets --format '$(REPO_URI)' "Release: $(release)" | sed -n 1p)
    echo "deb $mirror $2 main" | cat - /etc/apt/sources.list >"$state/sources.list" 2>/dev/null || true
    apt+=(-o "Dir::Etc::SourceList=$state/sources.list")
    "${apt[@]}" update
  fi
}

release() { (. /etc/os-release && echo "${VERSION_CODENAME:-}"); }

# Unpacks packages, and what the system lacks of their needs, into `$tools/$1/root`.
unpack() {
  "${apt[@]}" install --download-only --reinstall --no-install-recommends --yes "${@:2}" || return 1
  for package in "$tools/$1"/cache/archives/*.deb; do dpkg -x "$package" "$tools/$1/root"; done
}

add_libraries() { export LD_LIBRARY_PATH=$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}; }

# A Vulkan driver in software.
provide_lavapipe() {
  local folder=$tools/lavapipe backports=
  mkdir -p "$folder"
  if [ -e "$folder/libvulkan_lvp.so" ]; then
    :
  elif from_conda conda 'mesa-lavapipe>=25' libvulkan-loader; then
    # Only these two, so that nothing else of the system's is shadowed.
    ln -sf "$tools"/conda/lib/{libvulkan.so.1,libvulkan_lvp.so} "$folder/"
  else
    # Debian 12's own Mesa is too old.
    [ "$(release)" != bookworm ] || backports=bookworm-backports
    private_apt mesa "$backports" && unpack mesa ${backports:+-t "$backports"} mesa-vulkan-drivers libvulkan1 || return 1
    ln -sf "$tools"/mesa/root/usr/lib/*-linux-gnu/*.so* "$folder/"
  fi
  # By its real path, from which it finds the libraries that it needs.
  echo "{\"file_format_version\": \"1.0.0\", \"ICD\": {\"api_version\": \"1.3.0\",
    \"library_path\": \"$(readlink -f "$folder/libvulkan_lvp.so")\"}}" >"$folder/icd.json"
  export VK_DRIVER_FILES=$folder/icd.json
  add_libraries "$folder"
}

# An OpenCL driver in software.
provide_pocl() {
  local root=$tools/pocl/root
  if [ ! -d "$root/etc/OpenCL/vendors" ]; then
    private_apt pocl && unpack pocl pocl-opencl-icd ocl-icd-libopencl1 || return 1
  fi
  export OCL_ICD_VENDORS=$root/etc/OpenCL/vendors/ POCL_CACHE_DIR=$tools/pocl/kernels
  add_libraries "$(echo "$root"/usr/lib/*-linux-gnu)"
}

from_pip() {
  local python=python3
  if ! python3 -m pip --version >/dev/null 2>&1; then
    python3 -m venv "$tools/venv" || return 1
    python=$tools/venv/bin/python
  fi
  "$python" -m pip install --quiet --disable-pip-version-check --no-deps --target "$tools/$1" "${@:2}"
}

# The headers of the oldest CUDA that is supported.
provide_cuda_headers() {
  local folder=$tools/cuda-headers
  if [ ! -e "$folder/nvml.h" ]; then
    from_pip cuda-headers nvidia-{cuda-runtime,nvml-dev}-cu12=='12.0.*' && cp "$folder"/nvidia/*/include/*.h "$folder" || return 1
  fi
  export WARPLOOM_TEST_CUDA_HEADERS=$folder
}

# NVIDIA's compiler.
provide_nvrtc() {
  [ -d "$tools/nvrtc/nvidia" ] || from_pip nvrtc 'nvidia-cuda-nvrtc==13.*' || return 1
  WARPLOOM_NVRTC=$(find "$tools/nvrtc" -name 'libnvrtc.so.*' | sed -n 1p)
  export WARPLOOM_NVRTC
}

# AMD's runtime and compiler.
provide_rocm() {
  [ -e "$tools/rocm/lib/libhiprtc.so" ] || from_conda rocm hip-runtime-amd=6.3.3 || return 1
  export WARPLOOM_HIP=$tools/rocm/lib
}

# The headers of ROCm 6 or later, which conda-forge leaves out and Debian has from 14 on.
provide_hip_headers() {
  local state=$tools/hip-headers
  if [ ! -d "$state/usr/include/hip" ]; then
    private_apt hip-headers forky && (cd "$state" && "${apt[@]}" download libamdhip64-dev/forky) || return 1
    dpkg -x "$state"/libamdhip64-dev_*.deb "$state"
  fi
  export WARPLOOM_TEST_HIP_HEADERS=$state/usr/include
}

# maturin and Python's linters, with the packages whose types mypy needs.
provide_python() {
  [ ! -x "$tools/python/bin/dask" ] || return 0
  python3 -m venv "$tools/python" || return 1
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check --no-compile maturin mypy ruff 'dask[array,distributed]'
}

# Unoptimised, since its own profile takes three times as long to build, and it runs for only seconds.
provide_semver_checks() {
  export PATH=$tools/semver/bin:$PATH
  command -v cargo-semver-checks >/dev/null && return
  cargo install --quiet --locked --debug cargo-semver-checks@0.51.0 --root "$tools/semver" --target-dir "$tools/semver/target" \
    --config 'profile.dev.package."*".opt-level=0' --config profile.dev.debug=false
}

# Checks the workspace for another system, with rustup's standard library or else conda-forge's Rust.
check_for() {
  local path=$PATH
  if ! rustup target add "$1" 2>/dev/null; then
    [ -d "$tools/rust/lib/rustlib/$1" ] || from_conda rust rust=1.96.0 rust-std-{aarch64-apple-darwin,x86_64-pc-windows-msvc}=1.96.0
    path=$tools/rust/bin:$PATH
  fi
  # blake3's own SIMD needs that system's C compiler.
  PATH=$path CARGO_TARGET_DIR=$tools/check cargo check --locked --target "$1" \
    --package warploom --package warploom-cli --features blake3/pure,warploom/ndarray
}
