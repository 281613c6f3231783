import java.sql.DriverManager;
import java.sql.SQLException;

/** Places an order through the JDBC URL in the first argument. */
public class Order {
    public static void main(String[] args) throws SQLException {
        var env = System.getenv();
        try (var connection = DriverManager.getConnection(args[0], env.get("DB_USER"), env.get("DB_PASSWORD"))) {
            var row = connection.createStatement().executeQuery(env.get("SELECT_PRODUCT"));
            row.next();
            var insert = connection.prepareStatement("INSERT INTO orders VALUES (?, ?, ?)");
            insert.setString(1, env.get("CLIENT"));
            insert.setString(2, row.getString(1));
            insert.setString(3, row.getString(2));
            insert.executeUpdate();
        }
    }
}
