shop: { target: t, outputs: { t: { type: duckdb, path: shop.duckdb, settings: { TimeZone: UTC } } } }
