// Places an order with the npm package that the first argument names.
const { CLIENT, DB_URL, SELECT_PRODUCT } = process.env;

const clients = {
  async pg() {
    const { Client } = require("pg");
    const connection = new Client(DB_URL);
    await connection.connect();
    const { rows } = await connection.query({ text: SELECT_PRODUCT, rowMode: "array" });
    await connection.query("INSERT INTO orders VALUES ($1, $2, $3)", [CLIENT, ...rows[0]]);
    await connection.end();
  },

  async mysql2() {
    const connection = await require("mysql2/promise").createConnection(DB_URL);
    const [rows] = await connection.query({ sql: SELECT_PRODUCT, rowsAsArray: true });
    await connection.execute("INSERT INTO orders VALUES (?, ?, ?)", [CLIENT, ...rows[0]]);
    await connection.end();
  },
};

// Node exits with an error if the promise is rejected.
clients[process.argv[2]]();
