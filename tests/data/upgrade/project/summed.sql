-- Adds two numbers.
SELECT 1 + 1; /* Nothing is kept. */
