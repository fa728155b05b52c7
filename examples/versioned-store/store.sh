#!/bin/sh
# A toy store with a value for each key. A staged run writes to a branch, and readers see only `live`.
# infill repeats a step after a crash, so each of the five is safe to run twice.
set -eu
live=store/live
branch=store/${INFILL_STAGE:-live}

# Replaces a value in one step, so that no reader sees half of it.
replace() {
    cat >"$1.new"
    mv "$1.new" "$1"
}

fingerprint() {
    if [ -e "$1" ]; then cksum <"$1"; else echo absent; fi
}

case $1 in
    get) cat "$live/$2" ;;
    put) mkdir -p "$branch" && replace "$branch/$2" ;;

    prepare) mkdir -p "$live" "$branch/replaced" ;;
    compare)
        while read -r key; do
            printf '{"partition": "%s", "live": "%s", "staged": "%s"}\n' \
                "$key" "$(fingerprint "$live/$key")" "$(fingerprint "$branch/$key")"
        done <"$INFILL_PARTITIONS_FILE" >"$INFILL_OUTPUT"
        ;;
    publish)
        while read -r key; do
            # Only the first try finds the old value, so only that one may keep it.
            if [ ! -e "$branch/replaced/$key.kept" ]; then
                if [ -e "$live/$key" ]; then cp "$live/$key" "$branch/replaced/$key"; fi
                touch "$branch/replaced/$key.kept"
            fi
            replace "$live/$key" <"$branch/$key"
        done <"$INFILL_PARTITIONS_FILE"
        ;;
    undo)
        while read -r key; do
            if [ -e "$branch/replaced/$key" ]; then
                replace "$live/$key" <"$branch/replaced/$key"
            elif [ -e "$branch/replaced/$key.kept" ]; then
                rm -f "$live/$key"
            fi
            rm -f "$branch/replaced/$key.kept" "$branch/replaced/$key"
        done <"$INFILL_PARTITIONS_FILE"
        ;;
    discard) rm -rf "store/${INFILL_STAGE:?}" ;;
esac
