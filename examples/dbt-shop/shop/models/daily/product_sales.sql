select date_trunc('day', ordered_at) as ordered_at, product, count(*) as sold, sum(price) as revenue
from {{ ref('orders') }}
group by 1, 2
