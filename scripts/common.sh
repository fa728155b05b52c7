# shellcheck shell=sh
# Shared by the set-up scripts, which install into a cache outside the checkout.

cache="${XDG_CACHE_HOME:-$HOME/.cache}/infill"

has() {
    command -v "$1" >/dev/null 2>&1
}

fail() {
    echo "error: $*" >&2
    exit 1
}

# conda_install FOLDER PACKAGE...: fails when there is no conda client, or it cannot install them.
conda_install() {
    folder=$1
    shift
    for client in micromamba mamba conda; do
        has "$client" || continue
        echo "Installing $* into $folder" >&2
        mkdir -p "$cache"
        "$client" create --yes --quiet --prefix "$folder" --override-channels -c conda-forge "$@" >&2 && return
        rm -rf "$folder"
    done
    return 1
}

# apt_install PACKAGE...: fails on a system without apt, or without the right to use it.
apt_install() {
    has apt-get || return 1
    echo "Installing $* with apt" >&2
    set -- sh -c 'apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"' apt "$@"
    if [ "$(id -u)" -eq 0 ]; then
        "$@" >&2
    else
        has sudo && sudo "$@" >&2
    fi
}

# python_install FOLDER REQUIREMENTS: makes an environment, unless it has those already.
python_install() {
    cmp -s "$2" "$1/installed.txt" && return
    echo "Installing $2 into $1" >&2
    python3 -m venv --clear "$1" || { apt_install python3-venv && python3 -m venv --clear "$1"; } ||
        fail "this needs Python 3.11 or later, with venv. Install it, then run this again."
    "$1/bin/pip" install --quiet --disable-pip-version-check --no-compile --requirement "$2" >&2
    cp "$2" "$1/installed.txt"
}
