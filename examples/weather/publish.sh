# shellcheck shell=sh

# publish PARTITION FILE CONTENT [METADATA]
# Replaces FILE in one step, so that a killed run leaves no half of it, and tells infill.
# An unchanged data_version spares everything downstream a rebuild.
publish() {
    mkdir -p "${2%/*}" data/tmp
    printf '%s\n' "$3" >"data/tmp/$INFILL_RUN_ID"
    mv "data/tmp/$INFILL_RUN_ID" "$2"
    printf '{"partition": "%s", "status": "materialized", "data_version": "%s", "metadata": {%s}}\n' \
        "$1" "$(cksum <"$2")" "${4:-}" >>"$INFILL_OUTPUT"
    echo "wrote $2"
}
