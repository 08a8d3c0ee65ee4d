#!/usr/bin/env bash
# Runs `leadline probe` or `leadline grade`, writes its reports, and exits with its status.
# action.yml describes the GATE_ variables. The script also works outside GitHub.
set -euo pipefail

python=${GATE_PYTHON:-python3}
work=$(mktemp -d "${RUNNER_TEMP:-${TMPDIR:-/tmp}}/leadline-gate.XXXXXX")
folder=$work/reports
export LEADLINE_STORE=$work/leadline.db

add_lines() {
  while IFS= read -r line; do
    if [[ -n $line ]]; then command+=("$line"); fi
  done <<<"$1"
}

if [[ -n ${GATE_AGENT:-} ]]; then
  command=(grade "${GATE_SUITE:?Give a suite to grade the agent on.}" --json)
  add_lines "${GATE_ARGUMENTS:-}"
  command+=(--)
  add_lines "$GATE_AGENT"
else
  command=(probe --json --suite "${GATE_SUITE:-recall}")
  command+=(--upstream "${GATE_UPSTREAM:?Give an upstream to probe, or an agent to grade.}")
  command+=(${GATE_MODEL:+--model "$GATE_MODEL"})
  command+=(${GATE_REQUIRE_DEPTH:+--require-depth "$GATE_REQUIRE_DEPTH"})
  add_lines "${GATE_ARGUMENTS:-}"
fi

mkdir "$folder"
status=0
"$python" -m leadline "${command[@]}" >"$folder/result.json" || status=$?
echo "status=$status" >>"${GITHUB_OUTPUT:-/dev/null}"

# The store is new, so all of its runs belong to this gate. An unfinished one is reported too.
list_runs='import json, sys; print(*sorted(run["run"] for run in json.load(sys.stdin)))'
read -ra runs < <("$python" -m leadline runs --json | "$python" -c "$list_runs")
if ((${#runs[@]})); then
  "$python" -m leadline report "${runs[@]}" \
    -o "$folder/junit.xml" -o "$folder/summary.md" -o "$folder/report.html"
  cat "$folder/summary.md" >>"${GITHUB_STEP_SUMMARY:-/dev/null}"
  echo "folder=$folder" >>"${GITHUB_OUTPUT:-/dev/null}"
fi
exit "$status"
