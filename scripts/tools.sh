# shellcheck shell=bash
# Installs what the slow tests and the benchmarks need, each tool once and in a folder of its own.
# Source it from the repository's root.

export RATCHET_TOOLS=${RATCHET_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ratchet-tools}
mkdir -p "$RATCHET_TOOLS"

# once FOLDER COMMAND...: runs the command unless the same one has filled that folder before.
once() {
  local folder=$RATCHET_TOOLS/$1
  shift
  (
    flock 9
    [[ $(cat "$folder/.installed" 2>/dev/null) == "$*" ]] && exit
    rm -rf "$folder"
    "$@" >&2 && echo "$*" >"$folder/.installed"
  ) 9>"$folder.lock"
}

# npm_tool FOLDER ARG...: packages in $RATCHET_TOOLS/FOLDER/node_modules.
npm_tool() {
  once "$1" npm install --prefix "$RATCHET_TOOLS/$1" --ignore-scripts --no-audit --no-fund --loglevel error "${@:2}"
}

# pip_tool FOLDER PACKAGE...: a virtual environment in $RATCHET_TOOLS/FOLDER.
pip_tool() {
  once "$1" make_virtualenv "$RATCHET_TOOLS/$1" "${@:2}"
}

make_virtualenv() {
  python3 -m venv "$1" && "$1/bin/pip" install --quiet "${@:2}"
}

# conda_tool FOLDER PACKAGE...: programs from conda-forge in $RATCHET_TOOLS/FOLDER/bin.
conda_tool() {
  once "$1" micromamba create --yes --quiet --prefix "$RATCHET_TOOLS/$1" --channel conda-forge "${@:2}"
}

# apt_tool PACKAGE...: Debian's packages.
apt_tool() {
  [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>&1 | sort -u) == installed ]] && return
  local as_root=()
  [[ $EUID == 0 ]] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends "$@" >/dev/null
}

# The executable of the tests in crates/ratchet-loop/tests/cli, built if need be.
cli_tests() {
  cargo test --workspace --test cli --no-run --message-format json |
    python3 -c 'import json, sys
for message in map(json.loads, sys.stdin):
    if message.get("executable") and message["target"]["name"] == "cli":
        print(message["executable"])'
}

# real_tests FILTER [NAME=VALUE ...]: runs the ignored tests that match, offline, with those variables.
real_tests() {
  local tests
  tests=$(cli_tests)
  "$tests" --ignored --list "$1" | grep ': test$' >/dev/null || { echo "no test matches $1" >&2; return 1; }
  scripts/offline RATCHET_TOOLS="$RATCHET_TOOLS" RATCHET_SAMPLES="${RATCHET_SAMPLES:-}" \
    PATH="$(dirname "$(rustup which cargo)"):$(dirname "$(python3 -c 'import sys; print(sys.executable)')"):$PATH" \
    "${@:2}" "$tests" --ignored "$1"
}
