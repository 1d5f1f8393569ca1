import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReader;
import java.lang.module.ModuleReference;
import java.util.Optional;
import java.util.Set;

/** A loader has one module of each name, and each of its packages is in one module. */
public class ModuleLayers {
    static void define(ClassLoader loader, String name, String... packages) {
        var reference = new ModuleReference(ModuleDescriptor.newModule(name).packages(Set.of(packages)).build(), null) {
            @Override
            public ModuleReader open() {
                throw new UnsupportedOperationException();
            }
        };
        var finder = new ModuleFinder() {
            @Override
            public Optional<ModuleReference> find(String wanted) {
                return Optional.<ModuleReference>of(reference).filter(found -> wanted.equals(name));
            }

            @Override
            public Set<ModuleReference> findAll() {
                return Set.of(reference);
            }
        };
        ModuleLayer boot = ModuleLayer.boot();
        try {
            var configuration = boot.configuration().resolve(finder, ModuleFinder.of(), Set.of(name));
            System.out.println(boot.defineModules(configuration, module -> loader).modules());
        } catch (LayerInstantiationException conflict) {
            System.out.println(conflict.getMessage());
        }
    }

    public static void main(String[] arguments) {
        var loader = new ClassLoader() {};
        define(loader, "first", "shared.code");
        define(loader, "first");
        define(loader, "second", "other", "shared.code");
        define(loader, "third", "other");
    }
}
