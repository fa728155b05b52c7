#!/bin/sh
# Loads the sources and builds every model, as a team would have done before it met infill.
set -eu
cd "$(dirname "$0")"
psql --no-psqlrc --quiet --set ON_ERROR_STOP=on --file sources.sql
cd shop
dbt run --quiet --event-time-start 2024-04-29 --event-time-end 2024-05-13
