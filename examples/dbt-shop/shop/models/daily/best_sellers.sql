select distinct on (ordered_at) ordered_at, product
from {{ ref('product_sales') }}
order by ordered_at, sold desc, product
