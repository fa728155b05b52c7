name: shop
profile: shop

models:
  shop:
    daily:
      +materialized: incremental
      +incremental_strategy: microbatch
      +event_time: ordered_at
      +batch_size: day
      +begin: "2024-04-29"
