DELETE FROM daily_sales WHERE day = :start_date AND shop = :key;

INSERT INTO daily_sales
SELECT :start_date, :key, COALESCE(SUM(amount), 0)
FROM orders
WHERE day = :start_date AND shop = :key AND amount >= :param_smallest;
