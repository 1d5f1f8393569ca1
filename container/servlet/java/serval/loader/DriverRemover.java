package serval.loader;

import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;

/** Deregisters the JDBC drivers of its own loader. {@link DriverManager} shows them only to such a caller. */
public final class DriverRemover implements Callable<List<String>> {
    @Override
    public List<String> call() throws SQLException {
        // Listing initializes this loader's namesake of each registered driver, which then registers too.
        DriverManager.getDrivers();
        List<String> removed = new ArrayList<>();
        for (Driver driver : Collections.list(DriverManager.getDrivers())) {
            if (driver.getClass().getClassLoader() == getClass().getClassLoader()) {
                DriverManager.deregisterDriver(driver);
                removed.add(driver.getClass().getName());
            }
        }
        return removed;
    }
}
