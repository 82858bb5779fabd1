-- In which cities did someone buy a product that is now recalled?
SELECT DISTINCT city
FROM customers
JOIN orders ON customer = name
JOIN products USING (product)
WHERE recalled
