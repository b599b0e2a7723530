# Unpacks a client's archive, and copies from it as a Dockerfile's COPY does.
set -eu
shopt -s dotglob globstar nullglob
archive=$1 pattern=$2 destination=$3 mode=$4
folder=$(mktemp -d)
trap 'rm -rf "$folder" "$archive"' EXIT
chmod 755 "$folder"
cd "$folder"
tar -xof "$archive"
IFS=
sources=(./$pattern)
[[ -z $mode ]] || chmod -R "$mode" -- "${sources[@]}"
((${#sources[@]} == 1)) || destination=$destination/
for source in "${sources[@]}"; do
  if [[ -d $source ]]; then
    mkdir -p "$destination"
    for entry in "$source"/*; do cp -a "$entry" "$destination/"; done
  else
    mkdir -p "${destination%/*}/"
    cp -a "$source" "$destination"
  fi
done
