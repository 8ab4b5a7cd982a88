# Sourced by the other scripts: installs this checkout into .venv, with the extras in $1.
# Only the first run takes long, since the build skips what is up to date.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
venv="${VENV:-.venv}"
[ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"
export PATH="$PWD/$venv/bin:$PATH"
# pip compiles no bytecode, so Python must keep its own: many tests import TensorFlow anew.
unset PYTHONDONTWRITEBYTECODE
[ -z "${ALREADY_INSTALLED:-}" ] || return 0
echo "Installing into $venv. The first time, that downloads TensorFlow and compiles for a few minutes."
# With TensorFlow in place first, the build does not fetch a second, temporary copy.
read -r supported numpy < <(python -c 'from build_support.find_tensorflow import *; print(SUPPORTED, NUMPY)')
pip install --quiet --no-compile "${TENSORFLOW:-$supported}" "$numpy"
pip install --quiet --no-compile --editable ".[$1]"
