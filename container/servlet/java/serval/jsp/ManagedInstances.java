package serval.jsp;

import jakarta.servlet.ServletException;
import java.lang.reflect.InvocationTargetException;
import org.apache.tomcat.InstanceManager;
import serval.container.Application;

/** Makes pages and tag handlers as the container makes servlets, with injection and life-cycle callbacks. */
final class ManagedInstances implements InstanceManager {
    private final Application app;

    ManagedInstances(Application app) {
        this.app = app;
    }

    @Override
    public Object newInstance(Class<?> type)
            throws InvocationTargetException, InstantiationException, IllegalAccessException, NoSuchMethodException {
        Object instance = type.getConstructor().newInstance();
        newInstance(instance);
        return instance;
    }

    @Override
    public Object newInstance(String name)
            throws InvocationTargetException, InstantiationException, IllegalAccessException, NoSuchMethodException,
                    ClassNotFoundException {
        return newInstance(name, app.loader);
    }

    @Override
    public Object newInstance(String name, ClassLoader loader)
            throws InvocationTargetException, InstantiationException, IllegalAccessException, NoSuchMethodException,
                    ClassNotFoundException {
        return newInstance(loader.loadClass(name));
    }

    @Override
    public void newInstance(Object instance) throws InvocationTargetException {
        try {
            app.components.adopt(instance);
        } catch (ServletException failure) {
            throw new InvocationTargetException(failure);
        }
    }

    @Override
    public void destroyInstance(Object instance) {
        app.components.dispose(instance);
    }
}
