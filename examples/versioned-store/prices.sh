#!/bin/sh
# Works out one day's price. It need not know whether it is staged, since the store goes by $INFILL_STAGE.
set -eu
case $INFILL_PARTITION in
    *-02) factor=1.00 ;; # The day of the sale.
    *) factor=1 ;;
esac
awk -v factor="$factor" 'BEGIN { print 50 * factor }' | sh store.sh put "$INFILL_PARTITION"
