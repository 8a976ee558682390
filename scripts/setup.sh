# Sourced by the other scripts. Installs the real agents and the Python tools into the checkout, once.
set -euo pipefail
repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Prints the command that installs the system program $1.
print_install_command() {
    case $1 in
    cargo) echo "curl --proto '=https' -sSf https://sh.rustup.rs | sh" && return ;;
    # Distributions ship a Node that is older than the required one.
    node | npm) echo "nvm install 26" && return ;;
    esac
    local package=$1
    if [ "$(uname)" = Darwin ]; then
        [ "$1" = cc ] && echo "xcode-select --install" || echo "brew install $package"
        return
    fi
    case $1 in
    cc) package=gcc ;;
    ps) package=procps ;;
    unshare) package=util-linux ;;
    esac
    if command -v apt-get >/dev/null; then
        echo "sudo apt-get install $package"
    elif command -v dnf >/dev/null; then
        echo "sudo dnf install $package"
    elif command -v pacman >/dev/null; then
        echo "sudo pacman -S $package"
    else
        echo "micromamba install --channel conda-forge ${package/procps/procps-ng}"
    fi
}

# Names every missing program among the arguments, then exits if there is one.
require_programs() {
    local program status=0
    for program; do
        command -v "$program" >/dev/null && continue
        echo "$program is missing. Install it with: $(print_install_command "$program")" >&2
        status=1
    done
    [ $status = 0 ] || exit 1
}

require_programs cargo cc node npm "${ECHO_PYTHON:-python3}" "${extra_programs[@]:-sh}"
node_version=$(node -p 'process.versions.node')
if [ "${node_version%%.*}" -lt 26 ]; then
    echo "Node is $node_version; echo needs 26. Install it with: $(print_install_command node)" >&2
    exit 1
fi

# Asked from outside the checkout, where pyenv would take Sublime's .python-version for its own.
base_python=$(cd / && "${ECHO_PYTHON:-python3}" -c 'import sys; print(sys.executable)')
cd "$repository"

install_agents() {
    local stamp=tests/agents/node_modules/.installed-lock
    cmp -s tests/agents/package-lock.json "$stamp" && return
    echo "Installing Codex and Pi from npm…" >&2
    # This follows the lock file too. `npm ci` refuses it, as it lacks one Codex version's builds for other systems.
    (cd tests/agents && npm install --no-save --no-audit --no-fund --loglevel=error >&2)
    cp tests/agents/package-lock.json "$stamp"
}

# Sets $python to an environment that has the packages of the requirements file $1.
install_python_packages() {
    local environment
    environment="$repository/target/python/$(basename "$1" .txt)-$(echo "$base_python" | cksum | cut -d' ' -f1)"
    python="$environment/bin/python"
    cmp -s "$1" "$environment/installed" && [ -x "$python" ] && return
    # Debian's Python fails here without its python3-venv package, and prints the command that installs it.
    "$base_python" -m venv --clear "$environment"
    "$python" -m pip install --quiet --disable-pip-version-check -r "$1" >&2
    cp "$1" "$environment/installed"
}
