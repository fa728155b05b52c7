# shellcheck shell=sh
# The command of most test assets. Files in the project steer it, and it notes what it does.
# A file may be for every run (hold), one asset (hold-a) or one partition (hold-a-2024-01-03).
is_set() {
    [ -e "$1" ] || [ -e "$1-$INFILL_ASSET" ] || [ -e "$1-$INFILL_ASSET-$INFILL_PARTITION" ]
}

echo "start $INFILL_ASSET $INFILL_PARTITION" >> ledger
while is_set hold; do sleep 0.02; done
if [ -e output ]; then cat output >> "$INFILL_OUTPUT"; fi
echo "end $INFILL_ASSET $INFILL_PARTITION" >> ledger
if is_set fail; then
    echo "503 Service Unavailable" >&2
    exit 1
fi
