"""Places an order with the DB-API module that the first argument names."""

import importlib
import sys
from os import environ

driver = importlib.import_module(sys.argv[1])
if driver.__name__ == "psycopg":
    connection = driver.connect(environ["DB_URL"])
else:  # The MySQL modules take no URL.
    connection = driver.connect(
        host=environ["DB_HOST"],
        port=int(environ["DB_PORT"]),
        user=environ["DB_USER"],
        password=environ["DB_PASSWORD"],
        database=environ["DB_NAME"],
    )

cursor = connection.cursor()
cursor.execute(environ["SELECT_PRODUCT"])
product, login = cursor.fetchone()
cursor.execute("INSERT INTO orders VALUES (%s, %s, %s)", (environ["CLIENT"], product, login))
connection.commit()
connection.close()
