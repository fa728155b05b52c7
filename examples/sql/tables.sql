CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, day DATE, shop TEXT, amount INTEGER);
CREATE TABLE IF NOT EXISTS daily_sales (day DATE, shop TEXT, total INTEGER);

INSERT INTO orders VALUES
    (1, '2024-01-01', 'north', 5), (2, '2024-01-01', 'north', 20), (3, '2024-01-01', 'o''hare', 7),
    (4, '2024-01-02', 'north', 11), (5, '2024-01-03', 'o''hare', 30)
ON CONFLICT DO NOTHING;
