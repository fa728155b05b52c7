# shellcheck shell=sh

# All data is read and written under this folder. In a staged run, it stands in for the project's.
cd "$INFILL_ROOT" || exit

# publish PARTITION FILE HEADER ROWS [METADATA]
# Replaces FILE in one step, so that a killed run leaves no half of it, and tells infill.
# An unchanged data_version spares everything downstream a rebuild.
publish() {
    mkdir -p "${2%/*}" data/tmp
    printf '%s\n' "$3" "$4" >"data/tmp/$INFILL_RUN_ID"
    mv "data/tmp/$INFILL_RUN_ID" "$2"
    printf '{"partition": "%s", "status": "materialized", "data_version": "%s", "metadata": {%s}}\n' \
        "$1" "$(cksum <"$2")" "${5:-}" >>"$INFILL_OUTPUT"
    echo "wrote $2"
}
