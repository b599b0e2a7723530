# Runs inside the sandbox, whose repository the host's git must never touch. Brings in the host's
# commits, whose objects arrive on standard input; the working files have been merged already.
#
# Arguments: the host's checked-out branch before and now, then NAME OLD NEW for each reference that
# moved. Exits with 3 if a branch could not follow, and waits under refs/remotes/host.
set -eu
was=$1 now=$2
shift 2
git() { command git -c core.hooksPath=/dev/null "$@"; }
current=$(git symbolic-ref --quiet HEAD || echo HEAD)
git unpack-objects -q
empty=$(git hash-object -t tree /dev/null)
status=0

# Prints where the sandbox's own tip should go.
successor() {
  if [ -z "$own" ] || [ "$own" = "$old" ] || git merge-base --is-ancestor "$own" "$new"; then
    echo "$new"
  elif git merge-base --is-ancestor "$new" "$own"; then
    echo "$own"
  else
    [ "$name" = "$current" ] && tree=$(git merge-tree --write-tree "$own" "$new") &&
      git commit-tree -p "$own" -p "$new" -m "Merge the host's $short" "$tree"
  fi
}

while [ $# -gt 0 ]; do
  name=$1 old=$2 new=$3 short=${1#refs/*/}
  shift 3
  if [ "$name" = HEAD ] && [ "$current" != HEAD ]; then continue; fi
  own=$(git rev-parse --quiet --verify "$name" || true)
  if next=$(successor) && { [ "$name" != "$current" ] || git read-tree -m -i "${own:-$empty}" "$next"; }; then
    git update-ref --no-deref "$name" "$next"
  else
    git update-ref "refs/remotes/host/$short" "$new"
    status=3
  fi
done

# The files are now those of the branch that the host has switched to.
if [ "$was" != "$now" ] && [ "$current" = "$was" ] && [ "$now" != HEAD ] &&
  git merge-base --is-ancestor HEAD "$now" && git read-tree -m -i HEAD "$now"; then
  git symbolic-ref HEAD "$now"
fi
exit $status
