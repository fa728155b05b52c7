#!/bin/sh
# record.sh INFILL URL: has release 0.1.0 fill a SQLite store and the empty PostgreSQL database at URL
# from `project/`, and keeps both stores and the statuses that it gave. It needs dbt on the PATH.
set -eu
infill=$(realpath "$1")
url=$2
here=$(realpath "$(dirname "$0")")
export INFILL_USER=ada

fill() {
    cd "$(mktemp -d)"
    cp -R "$here/project/." "$here/../../it/support/job.sh" .
    sed -i 's/echo edited/echo original/' infill.toml
    "$infill" mark raw --as materialized
    "$infill" run rated+ -p ..2024-01-03
    "$infill" run edited daily total -p ..2024-01-02 --ignore-upstream
    touch fail-rated
    "$infill" run rated -p 2024-01-03 --all || [ $? -eq 1 ]
    "$infill" mark raw -p 2024-01-02 --as materialized
    cp "$here/project/infill.toml" .
    rm fail-rated ledger
    touch hold
    "$infill" run rated+ -p 2024-01-04 &
    until [ -e ledger ]; do sleep 0.05; done
    mkdir -p "$here/statuses"
    for asset in raw rated summed edited daily total; do
        "$infill" partitions "$asset" --json >"$here/statuses/$asset.json"
    done
    kill -9 $!
    wait $! || true
}

fill
# Any command of infill's would notice the dead worker first.
python3 -c 'import sqlite3, sys; sqlite3.connect(".infill/store.db").execute("VACUUM INTO ?", sys.argv[1:])' "$here/sqlite.db"

export INFILL_STORE="$url"
fill
pg_dump --no-owner --inserts "$url" | grep -v -e '^--' -e '^$' -e '^[\]' >"$here/postgres.sql"
