#!/usr/bin/env bash
# Has an agent review an untrusted pull request: review.sh CHECKOUT RESULTS
# Run this script from a trusted checkout, never from the pull request's own.
set -euo pipefail
mkdir -p "$2"
results=$(realpath "$2")
cd "$1"

# Nothing from inside reaches the job's log, where a line can be a command to the runner.
status=0
cofferdam --name review --time 20m --memory 4GiB --disk 10GiB \
  claude -p 'Review the last commit. Run the tests, and fix what you can.' \
  </dev/null >"$results/review.md" 2>"$results/summary.txt" || status=$?
cofferdam log -s review --json >"$results/log.jsonl"
cofferdam diff -s review --binary >"$results/suggested.patch"
cofferdam discard -s review
exit $status
