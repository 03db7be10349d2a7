# Set-up that the scripts share. Source it from the root of the checkout, after `set -euo pipefail`.
# shellcheck shell=bash

# shellcheck disable=SC2034  # the scripts use it
build_packages=(build-essential cmake ninja-build pkg-config
    libdw-dev libedit-dev libelf-dev libiberty-dev libjansson-dev liblz4-dev libzstd-dev zlib1g-dev
    libkissfft-dev libopenblas64-pthread-dev)
tools=$PWD/.tools
# shellcheck disable=SC2034
fuzz_packages=(clang git libclang-rt-dev libcmocka-dev libmpfr-dev)

announce() { printf '\n== %s\n' "$*"; }

# Reads a command's output and prints one line. On a terminal, that line counts the steps of a build.
show_progress() {
    local line
    printf '%s...' "$1"
    while IFS= read -r line; do
        if [[ -t 1 && $line =~ ^\[[0-9\ /%]+\] ]]; then printf '\r%s... %s\e[K' "$1" "${BASH_REMATCH[0]}"; fi
    done
    echo
}

# quietly TITLE COMMAND...: shows one line of progress, and all of the output only if the command fails.
quietly() {
    local log status=0
    log=$(mktemp)
    "${@:2}" 2>&1 | tee "$log" | show_progress "$1" || status=$?
    ((status == 0)) || cat "$log" >&2
    rm "$log"
    return $status
}

as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")

# Installs those of the named Debian packages that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu; going on as if the equivalents of these were installed: $*" >&2
        return
    fi
    local package missing=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    "${as_root[@]}" apt-get update -qq
    quietly "Installing ${missing[*]}" "${as_root[@]}" apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Installs scripts/requirements/NAME.txt into a Python environment in .tools/, and puts that on PATH.
install_python_tools() {
    install_packages ca-certificates python3 python3-venv
    [[ -x $tools/python/bin/pip ]] || python3 -m venv "$tools/python"
    "$tools/python/bin/python" -m pip install --quiet --disable-pip-version-check -r "scripts/requirements/$1.txt"
    PATH=$tools/python/bin:$PATH
}

# [targets=LIST] build FOLDER [CMAKE_OPTION...]
build() {
    local folder=$1 generator=(-G Ninja)
    shift
    [[ -f $folder/CMakeCache.txt ]] && generator=()
    cmake -S . -B "$folder" --log-level=WARNING "${generator[@]}" "$@" >/dev/null || return
    # shellcheck disable=SC2086  # a list of words
    quietly "Building in $folder/" cmake --build "$folder" --parallel "$(nproc)" --target ${targets:-all}
}
