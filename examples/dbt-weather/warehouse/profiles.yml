weather:
  target: local
  outputs:
    local:
      type: duckdb
      path: weather.duckdb
      settings:
        TimeZone: UTC
