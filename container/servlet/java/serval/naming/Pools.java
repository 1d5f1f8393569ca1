package serval.naming;

import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverPropertyInfo;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.Map;
import java.util.Properties;
import java.util.ServiceLoader;
import java.util.logging.Logger;
import javax.sql.DataSource;
import org.apache.tomcat.dbcp.dbcp2.BasicDataSource;
import org.apache.tomcat.dbcp.dbcp2.BasicDataSourceFactory;
import serval.container.Application;

/** Makes pools of database connections from the attributes of a {@code <Resource>}. */
final class Pools {
    /** The names that Tomcat's other pool and its older versions use. */
    private static final Map<String, String> RENAMED = Map.of(
            "maxActive",
            "maxTotal",
            "maxWait",
            "maxWaitMillis",
            "removeAbandoned",
            "removeAbandonedOnBorrow",
            "initSQL",
            "connectionInitSqls",
            "maxAge",
            "maxConnLifetimeMillis",
            "user",
            "username");
    /** The pool's own default is for ever, which turns an exhausted pool into an app that hangs. */
    private static final String DEFAULT_WAIT_MILLIS = "30000";

    private Pools() {}

    static DataSource open(Application app, String name, Map<String, String> attributes)
            throws SQLException, ReflectiveOperationException {
        Properties settings = new Properties();
        attributes.forEach((key, value) -> {
            String current = RENAMED.getOrDefault(key, key);
            if (Values.setter(BasicDataSource.class, current) == null)
                app.log.warn("the attribute " + key + " of the resource " + name + " is ignored");
            else if (current.equals(key) || !attributes.containsKey(current)) settings.put(current, value);
        });
        settings.putIfAbsent("maxWaitMillis", DEFAULT_WAIT_MILLIS);
        // With these the factory would connect before the pool has its driver.
        int initialSize =
                Integer.parseInt(settings.getProperty("initialSize", "0").strip());
        settings.remove("initialSize");
        Driver driver = driver(app.loader, (String) settings.remove("driverClassName"), settings.getProperty("url"));
        BasicDataSource pool = BasicDataSourceFactory.createDataSource(settings);
        pool.setDriver(driver);
        pool.setDriverClassLoader(app.loader);
        pool.setInitialSize(initialSize);
        try {
            if (initialSize > 0) pool.start();
        } catch (SQLException unreachable) {
            app.log.warn("the resource " + name + " cannot connect yet: " + unreachable);
        }
        return pool;
    }

    private static Driver driver(ClassLoader loader, String className, String url)
            throws SQLException, ReflectiveOperationException {
        if (url == null) throw new IllegalArgumentException("it has no url");
        if (className == null) {
            for (Driver driver : ServiceLoader.load(Driver.class, loader)) {
                if (driver.acceptsURL(url)) return driver;
            }
            throw new IllegalArgumentException("no driver in the app or in lib/ takes its url");
        }
        Class<?> type = Class.forName(className.strip(), true, loader);
        if (DataSource.class.isAssignableFrom(type)) {
            return new SourceDriver((DataSource) Values.bean(type, Map.of("url", url), loader));
        }
        return type.asSubclass(Driver.class).getConstructor().newInstance();
    }

    /** A {@code <data-source>} names a vendor's data source where a {@code <Resource>} names a driver. */
    private record SourceDriver(DataSource source) implements Driver {
        @Override
        public Connection connect(String url, Properties login) throws SQLException {
            String user = login.getProperty("user");
            return user == null ? source.getConnection() : source.getConnection(user, login.getProperty("password"));
        }

        @Override
        public boolean acceptsURL(String url) {
            return true;
        }

        @Override
        public DriverPropertyInfo[] getPropertyInfo(String url, Properties login) {
            return new DriverPropertyInfo[0];
        }

        @Override
        public int getMajorVersion() {
            return 1;
        }

        @Override
        public int getMinorVersion() {
            return 0;
        }

        @Override
        public boolean jdbcCompliant() {
            return false;
        }

        @Override
        public Logger getParentLogger() throws SQLFeatureNotSupportedException {
            return source.getParentLogger();
        }
    }
}
