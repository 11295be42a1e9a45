# shellcheck shell=bash
# Shared by the scripts in this directory, which run from the repository's root.

# The same directory as in tests/support/binaries.
cache=${DECONFLICT_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/deconflict-tests}

step() {
    printf '\n== [%dm%02ds] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*" >&2
    "$@"
}

has() {
    command -v "$1" >/dev/null
}

apt_install() {
    [[ $EUID == 0 ]] && has apt-get && apt-get update -qq && apt-get install -y -qq "$@"
}

find_conda() {
    type -P micromamba || type -P mamba || type -P conda
}

# conda_environment NAME PACKAGE...: installs into $cache/NAME, unless it has just these already.
conda_environment() {
    local prefix=$cache/$1 conda
    shift
    if [[ -f $prefix/.packages && $(<"$prefix/.packages") == "$*" ]]; then
        return
    fi
    if ! find_conda >/dev/null && ! apt_install micromamba; then
        echo "error: $* come from conda-forge: install micromamba, mamba or conda" >&2
        return 1
    fi
    conda=$(find_conda)
    rm -rf "$prefix"
    "$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$prefix" "$@"
    echo "$*" >"$prefix/.packages"
}
