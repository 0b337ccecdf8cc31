#!/bin/sh
# Show the main job on a temporary copy of the examples. Needs goldentool on PATH.
set -eu
source=$(cd "$(dirname "$0")/.." && pwd)
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R "$source/test_cases" "$source/examples" "$copy"
cd "$copy"

# The demo's repository must not depend on the user's git settings, or touch theirs.
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_PAGER=cat
git init -q -b main
git config user.name Demo
git config user.email demo@example.invalid
git add test_cases
git commit -q -m "Add the example goldens"

show() {
    expected=$1
    shift
    printf '\n$ %s\n' "$*"
    code=0
    "$@" || code=$?
    [ "$code" = "$expected" ] || { echo "Expected exit $expected, got $code." >&2; exit 1; }
}

show 0 goldentool validate
show 1 goldentool diff examples/nightly
show 1 goldentool diff examples/repeat-1 examples/repeat-2 examples/repeat-3 examples/repeat-4
show 1 goldentool timeline examples/weekly/*
show 0 goldentool update examples/nightly --test 'gpt/*'
show 0 git show --stat --oneline
show 0 goldentool review HEAD~1
