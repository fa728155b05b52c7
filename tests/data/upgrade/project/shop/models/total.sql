{{ config(materialized='table') }}
-- All days together.
select sum(amount) as amount from {{ ref('daily') }}
