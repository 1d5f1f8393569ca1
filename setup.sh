# Installs what building Serval needs beside Rust, and sets JAVA_HOME to a JDK 17.
# Source it with bash: examples/run and tests/run do. It changes nothing if all is there.

serval_jdk_prefix=${XDG_DATA_HOME:-$HOME/.local/share}/serval/jdk

serval_fail() {
    echo "setup: $*" >&2
    exit 1
}

serval_has() {
    command -v "$1" >/dev/null
}

serval_apt() {
    serval_has apt-get || serval_fail "install these with your package manager, then try again: ${*:2}"
    local as_root=()
    echo "setup: installing ${*:2}" >&2
    if [ "$(id -u)" != 0 ]; then
        serval_has sudo || serval_fail "as root, run: apt-get $*"
        as_root=(sudo)
    fi
    # One stale package source should not stop the install.
    [ -n "${serval_apt_updated:-}" ] || "${as_root[@]}" apt-get update -qq >&2 || true
    serval_apt_updated=yes
    # On a machine that has just booted, automatic updates may hold the lock.
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" \
        </dev/null >&2
}

serval_find_jdk() {
    local on_path home
    on_path=$(readlink -f "$(command -v javac)" || true)
    for home in "${JAVA_HOME:-}" "${on_path%/bin/javac}" /usr/lib/jvm/* "$serval_jdk_prefix/lib/jvm"; do
        if [ -x "$home/bin/javac" ] && grep -qs '^JAVA_VERSION="17[".-]' "$home/release"; then
            export JAVA_HOME=$home PATH=$home/bin:$PATH
            return 0
        fi
    done
    return 1
}

# For distributions that have moved on to a later JDK.
serval_install_conda_jdk() {
    local client
    client=$(command -v micromamba || command -v mamba || command -v conda) || {
        serval_apt install micromamba && client=micromamba
    } || serval_fail "this distribution has no JDK 17: install one and set JAVA_HOME, or install micromamba"
    "$client" create -y -q -p "$serval_jdk_prefix" --override-channels -c conda-forge openjdk=17 >&2
}

serval_has cargo || PATH=$HOME/.cargo/bin:$PATH
serval_has cargo || serval_fail "install Rust 1.95 or later: https://rustup.rs"
serval_has cc || serval_apt install gcc libc6-dev
if ! serval_find_jdk; then
    serval_apt install openjdk-17-jdk-headless || serval_install_conda_jdk
    serval_find_jdk || serval_fail "no JDK 17 was found after the install; set JAVA_HOME to one"
fi
serval_has mvn || serval_apt install maven ca-certificates
