# shellcheck shell=bash
# Sourced by the scripts that run outside programs: installs pinned packages, then runs a command in isolation.

sunglasses=$(realpath "${1:?usage: $0 SUNGLASSES}")
# shellcheck source=tests/tools.sh
source "$(dirname "$0")/../tools.sh"

conda_install node-24 nodejs=24
PATH=$cache/node-24/bin:$PATH

# use_packages FOLDER: installs what that folder's package.json and requirements.txt name, in a
# folder named after their digest, and sets $packages to it. Either file may be missing.
use_packages() {
    local name
    name=interop-$(manifests "$1" | xargs -d '\n' cat | sha256sum | head -c 12)
    packages=$cache/$name
    once "$name" install_packages "$1"
}

manifests() {
    find "$1" -maxdepth 1 \( -name 'package*.json' -o -name requirements.txt \) | LC_ALL=C sort
}

install_packages() {
    rm -rf "$packages"
    python3 -m venv "$packages"
    manifests "$1" | xargs -d '\n' cp --target-directory "$packages"
    if [ -e "$1/requirements.txt" ]; then
        "$packages/bin/pip" install --quiet --disable-pip-version-check --requirement "$1/requirements.txt"
    fi
    if [ -e "$1/package.json" ]; then
        npm install --prefix "$packages" --ignore-scripts --no-audit --no-fund --loglevel=error
    fi
}

# isolated FOLDER COMMAND...: runs it in a scratch copy of the folder, with a scratch home, no variable
# of ours and no network but loopback. No process outlives it, since they have their own namespace.
isolated() {
    local unshare=(unshare --net --pid --fork --kill-child --mount-proc)
    [ "$(id -u)" = 0 ] || unshare+=(--map-root-user)
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cp -R "$1/." "$scratch"
    ln -s "$packages/node_modules" "$scratch/node_modules"
    cd "$scratch" || return
    env -i HOME="$scratch" TMPDIR="$scratch" SUNGLASSES="$sunglasses" CHECKOUT="$checkout" \
        PATH="$packages/bin:$packages/node_modules/.bin:$cache/node-24/bin:/usr/bin:/bin:/usr/sbin:/sbin" \
        "${unshare[@]}" sh -ec 'ip link set lo up; "$@"; exit' sh "${@:2}"
}
