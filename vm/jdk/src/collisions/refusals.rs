//! The refusals that the JDK makes in Java. Each is known by its exception's class and the method that makes it.

use std::ops::ControlFlow;
use std::sync::Arc;

use serval_runtime::native::{Argument, Native};
use serval_runtime::{Class, KnownField, Method, Obj, Result, Thread};

use super::claims::{self, Inode, Resource};
use crate::retire::{call, is_a, read};

static DEVICE: KnownField<i64> = KnownField::new("sun/nio/ch/FileKey", "st_dev");
static INODE: KnownField<i64> = KnownField::new("sun/nio/ch/FileKey", "st_ino");

/// The factories that a process can set once: the class, its setter, and the static field.
const FACTORIES: [(&str, &str, &str); 8] = [
    ("java/net/URL", "setURLStreamHandlerFactory", "factory"),
    ("java/net/URLConnection", "setContentHandlerFactory", "factory"),
    ("java/net/Socket", "setSocketImplFactory", "factory"),
    ("java/net/ServerSocket", "setSocketFactory", "factory"),
    ("java/net/DatagramSocket", "setDatagramSocketImplFactory", "factory"),
    ("java/rmi/server/RMISocketFactory", "setSocketFactory", "factory"),
    ("javax/naming/spi/NamingManager", "setInitialContextFactoryBuilder", "initctx_factory_builder"),
    ("javax/naming/spi/NamingManager", "setObjectFactoryBuilder", "object_factory_builder"),
];

/// Is given the method that makes the exception.
type Examine = fn(&Thread, &'static Method) -> Option<()>;

pub(super) fn observe_throwables(fill_in_stack_trace: Native) -> Native {
    Arc::new(move |thread, slots| {
        if let Some(class) = Obj::pop(&mut { slots }).map(|throwable| throwable.class())
            && let Some(examine) = examiner(class)
            && let Some(maker) = maker(thread, class).filter(|maker| maker.class.loader.is_bootstrap())
        {
            examine(thread, maker);
        }
        fill_in_stack_trace(thread, slots)
    })
}

fn examiner(throwable: &Class) -> Option<Examine> {
    Some(match &throwable.name[..] {
        b"java/nio/channels/OverlappingFileLockException" => file_lock,
        b"java/lang/UnsatisfiedLinkError" => library,
        b"javax/management/InstanceAlreadyExistsException" => mbean,
        b"java/rmi/server/ExportException" => remote_object,
        b"java/lang/Error" | b"java/lang/IllegalStateException" | b"java/net/SocketException" => factory,
        _ => return None,
    })
}

/// The innermost method that is not the exception's own.
fn maker(thread: &Thread, throwable: &Class) -> Option<&'static Method> {
    let mut maker = None;
    thread.walk(|frame| {
        if throwable.is_subtype_of(frame.method.class) {
            return ControlFlow::Continue(());
        }
        maker = Some(frame.method);
        ControlFlow::Break(())
    });
    maker
}

/// An argument of the maker, if that is the named class's method that shows its locals. The receiver is the first.
fn argument(thread: &Thread, maker: &Method, class: &str, index: usize) -> Option<Obj> {
    (maker.class.name == class && maker.shows_its_locals()).then(|| thread.local_of(maker, index))?
}

fn file_lock(thread: &Thread, maker: &'static Method) -> Option<()> {
    let key = read(&argument(thread, maker, "sun/nio/ch/FileLockTable", 0)?, "fileKey")?;
    let inode = Inode { device: DEVICE.get(&key) as u64, number: INODE.get(&key) as u64 };
    claims::note_refusal(thread, &Resource::FileLock(inode));
    Some(())
}

fn library(thread: &Thread, maker: &'static Method) -> Option<()> {
    let path = argument(thread, maker, "jdk/internal/loader/NativeLibraries", 2)?;
    claims::note_refusal(thread, &Resource::Library(path.text()));
    Some(())
}

fn mbean(thread: &Thread, maker: &'static Method) -> Option<()> {
    const REPOSITORY: &str = "com/sun/jmx/mbeanserver/Repository";
    let repository = argument(thread, maker, REPOSITORY, 0)?;
    let name = argument(thread, maker, REPOSITORY, 2)?;
    let text = read(&name, "_canonicalName")?.text();
    let holder = registered_object(thread, &repository, name).ok().flatten().and_then(|object| tenant_of(&object));
    super::note(thread, format!("the MBean {text:?}"), holder);
    Some(())
}

fn registered_object(thread: &Thread, repository: &Obj, name: Obj) -> Result<Option<Obj>> {
    let descriptor = "(Ljavax/management/ObjectName;)Ljavax/management/DynamicMBean;";
    Ok(match call(thread, repository, "retrieve", descriptor, &[name.into()])?.object() {
        Some(wrapper) if is_a(&wrapper, "com/sun/jmx/mbeanserver/DynamicMBean2") => {
            call(thread, &wrapper, "getResource", "()Ljava/lang/Object;", &[])?.object()
        }
        Some(wrapper) if wrapper.class().name == "javax/management/StandardMBean" => {
            call(thread, &wrapper, "getImplementation", "()Ljava/lang/Object;", &[])?.object()
        }
        bean => bean,
    })
}

/// Exports within a process share their port, so a second RMI registry is refused for its object id.
fn remote_object(thread: &Thread, maker: &'static Method) -> Option<()> {
    let is_refusal = maker.class.name == "sun/rmi/transport/ObjectTable";
    is_refusal.then(|| super::note(thread, "the id of an RMI object".to_owned(), None))
}

fn factory(thread: &Thread, maker: &'static Method) -> Option<()> {
    let class = maker.class;
    let (_, setter, field) =
        FACTORIES.iter().find(|(owner, setter, _)| maker.name == *setter && class.name == *owner)?;
    let field = class.fields().iter().find(|candidate| candidate.name == *field)?;
    // One of shared code would stay whichever tenant left.
    let holder = tenant_of(&field.get::<Option<Obj>>(&class.mirror())?)?;
    super::note(thread, format!("the factory of {class}.{setter}"), Some(holder));
    Some(())
}

fn tenant_of(object: &Obj) -> Option<String> {
    Some(object.class().loader.tenant.get()?.name.clone())
}
