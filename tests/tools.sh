# shellcheck shell=bash
# Sourced by the scripts under tests/. They install their tools into one cache folder, so nothing is
# installed system-wide and a second run is quick. Set SUNGLASSES_CACHE to move it.

set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${SUNGLASSES_CACHE:-$checkout/target/tools}
# shellcheck disable=SC2034 # The scripts that source this file use it.
rust_version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$checkout/Cargo.toml")
mkdir -p "$cache"
cd "$checkout"

# once NAME COMMAND...: runs the command unless it is the last one that succeeded under that name.
once() {
    local done=$cache/$1.done
    shift
    if [ "$(cat "$done" 2>/dev/null)" != "$*" ]; then
        rm -f "$done"
        "$@"
        echo "$*" >"$done"
    fi
}

# conda_install NAME ARGUMENTS...: installs conda-forge packages in $cache/NAME.
conda_install() {
    once "$1" micromamba create --quiet --yes --prefix "$cache/$1" --channel conda-forge "${@:2}" >&2
}

# use_rust VERSION TARGET: puts first on PATH a toolchain that has the library for that target, or
# with `src` the library's source.
use_rust() {
    local name=rust-$1-$2 library=rust-std-$2
    if [ "$2" = src ]; then library=rust-src; fi
    conda_install "$name" --no-deps "rust=$1" "rust-std-x86_64-unknown-linux-gnu=$1" "$library=$1"
    PATH=$cache/$name/bin:$PATH
}
