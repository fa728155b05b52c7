sources:
  - name: raw
    tables:
      - name: orders
        config:
          event_time: ordered_at
      - name: products

models:
  - name: orders
    columns:
      - name: id
        data_tests: [unique]
      - name: price
        data_tests: [not_null]
