# shellcheck shell=sh
# The command of most test assets. It notes its start and its end in the file `ledger`, and a test
# steers it with files in the project:
#
#   hold     The run waits for as long as this file exists.
#   fail     The run fails at its end.
#   output   The run reports the text of this file in $INFILL_OUTPUT.
#
# The switches `hold` and `fail` can be set for every run (hold), for one asset (hold-a) or for one
# partition (hold-a-2024-01-03).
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
