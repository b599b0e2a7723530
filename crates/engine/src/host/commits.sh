# Runs inside the sandbox, whose repository the host's git must never touch. Brings in the host's
# commits, whose objects arrive on standard input; the working files have been merged already.
# It is safe to run again with the same arguments.
#
# Arguments: the host's checked-out branch before and now, then NAME OLD NEW for each reference that
# moved. NEW is empty for one that was deleted. Exits with 3 if a branch could not follow, and waits
# under refs/remotes/host.
set -eu
was=$1 now=$2
shift 2
git() { command git -c core.hooksPath=/dev/null "$@"; }
current=$(git symbolic-ref --quiet HEAD || echo HEAD)
empty=$(git hash-object -t tree /dev/null)
status=0

# The snapshot beneath the sandbox is about to be replaced by one that may lack its present tables.
# To touch a file makes it the sandbox's own.
for folder in "$(git rev-parse --git-dir)" "$(git rev-parse --git-common-dir)"; do
  if [ -d "$folder/reftable" ]; then touch "$folder"/reftable/*; fi
done
git unpack-objects -q

# Runs `git read-tree`. Any other git, even `git status`, may hold the index's lock for a moment, and
# that must not be taken for a conflict. An image may have no `sleep`, so it is simply tried again.
update_index() {
  tries=0
  until complaint=$(git read-tree "$@" 2>&1); do
    tries=$((tries + 1))
    case $complaint in *index.lock*) [ $tries -ge 300 ] || continue ;; esac
    printf '%s\n' "$complaint" >&2
    return 1
  done
}

# Prints a commit that holds both $1 and $2, the host's. A third argument allows a merge.
combine() {
  if git merge-base --is-ancestor "$1" "$2"; then
    echo "$2"
  elif git merge-base --is-ancestor "$2" "$1"; then
    echo "$1"
  else
    [ -n "$3" ] && tree=$(git merge-tree --write-tree "$1" "$2") &&
      git commit-tree -p "$1" -p "$2" -m "Merge the host's $short" "$tree"
  fi
}

# Makes the reference $1 follow the host's from $old to $new, and the index with it if it is checked out.
follow() {
  own=$(git rev-parse --quiet --verify "$1" || true)
  is_current=
  if [ "$1" = "$current" ]; then is_current=yes; fi
  if [ -z "$own" ] || [ "$own" = "$old" ]; then
    next=$new
  else
    next=$(combine "$own" "$new" "$is_current") || return
  fi
  if [ -n "$is_current" ]; then update_index -m -i "${own:-$empty}" "$next" || return; fi
  git update-ref --no-deref "$1" "$next"
}

wait_as_remote() {
  git update-ref "refs/remotes/host/$short" "$new"
  status=3
}

# Deletes what the host has deleted, unless the sandbox has built on it.
delete() {
  if [ "$name" = refs/stash ]; then
    entry=$(git stash list --format='%H %gd' | sed -n "s/^$old //p" | head -n 1)
    if [ -n "$entry" ]; then git stash drop --quiet "$entry"; fi
  elif [ "$(git rev-parse --quiet --verify "$name" || true)" != "$old" ]; then
    return 0
  elif [ "$name" = "$current" ]; then
    left_behind=$name
  else
    git update-ref --no-deref -d "$name" "$old"
  fi
}

left_behind= target=$now
while [ $# -gt 0 ]; do
  name=$1 old=$2 new=$3 short=${1#refs/*/}
  shift 3
  if [ -z "$new" ]; then
    delete
  elif [ "$name" = HEAD ] && [ "$current" != HEAD ]; then
    target=$new
  else
    follow "$name" || wait_as_remote
    # A branch that was started from the host's has its new files now, so it needs their commits too.
    if [ "$name" = "$was" ] && [ "$name" = "$now" ] && [ "$name" != "$current" ] && [ -n "$old" ] &&
      git merge-base --is-ancestor "$old" HEAD && git merge-base --is-ancestor "$old" "$new"; then
      follow "$current" || wait_as_remote
    fi
  fi
done

# The files are now those of the branch or commit that the host has switched to.
if [ "$was" != "$now" ] && [ "$current" = "$was" ]; then
  from=$(git rev-parse --quiet --verify HEAD || echo "$empty")
  to=$(git rev-parse --quiet --verify "$target" || echo "$empty")
  # Commits that only a detached HEAD holds would be lost with it.
  if [ "$current" = HEAD ] && [ -z "$(git for-each-ref --count=1 --contains HEAD)" ]; then exit 3; fi
  update_index -m -i "$from" "$to" || exit 3
  if [ "$now" = HEAD ]; then git update-ref --no-deref HEAD "$to"; else git symbolic-ref HEAD "$now"; fi
  if [ -n "$left_behind" ]; then git update-ref --no-deref -d "$left_behind"; fi
fi
exit $status
