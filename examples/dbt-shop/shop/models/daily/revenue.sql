select ordered_at, sum(revenue) as revenue
from {{ ref('product_sales') }}
group by 1
