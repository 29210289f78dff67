#!/usr/bin/env bash
# Installs ozonelab as a wheel and from a git URL, each into a clean environment, and runs it from an empty folder
# with the package read-only. Any arguments are a command to run it under.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'chmod -R u+w "$folder"; rm -rf "$folder"' EXIT
wrapper=("$@")

check() {
  local name=$1 requirement=$2 package
  python3 -m venv "$folder/$name"
  "$folder/$name/bin/pip" install --quiet --disable-pip-version-check --constraint "$repository/constraints.txt" "$requirement"
  package=$(echo "$folder/$name"/lib/python*/site-packages/ozonelab)
  chmod -R a-w "$package"
  mkdir "$folder/$name-work"
  cd "$folder/$name-work"
  local program=("$folder/$name/bin/ozonelab" run bagged_rf)
  if [[ $EUID == 0 ]]; then
    # Permissions do not stop root, but a read-only mount does.
    # shellcheck disable=SC2016
    program=(unshare --mount sh -c 'mount --bind -o ro "$0" "$0" && exec "$@"' "$package" "${program[@]}")
  fi
  env -u OZONELAB_HOME -u MLFLOW_TRACKING_URI -u RAY_ADDRESS "${wrapper[@]}" "${program[@]}"
  test -s .ozonelab/reports/bagged_rf.html
  echo "The $name install works."
}

"$repository/.venv/bin/python" -m build --wheel --outdir "$folder/dist" "$repository" >/dev/null
check wheel "$(echo "$folder"/dist/*.whl)"
check git "git+file://$repository"
