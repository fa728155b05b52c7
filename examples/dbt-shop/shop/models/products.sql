{{ config(materialized='table') }}

select id, name, price from {{ source('raw', 'products') }}
