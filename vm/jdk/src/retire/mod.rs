//! Making a tenant leave, whatever it forgot to clean up: its shutdown hooks, its threads, and what still holds it.

mod cures;
mod threads;

use serval_runtime::{Name, Obj, Result, Thread, Value, exception};

pub use cures::{Leak, remember_standard_streams, sweep};
pub use threads::evict;

/// The JDK's one-value settings. Each tenant has its own, starting from the process's: otherwise apps would replace each
/// other's, and a new generation would wrap, and so hold, the old one's.
pub(crate) fn per_tenant_statics(class: &Name) -> &'static [&'static str] {
    match &class[..] {
        b"java/lang/Thread" => &["defaultUncaughtExceptionHandler"],
        b"java/net/Authenticator" => &["theAuthenticator"],
        b"java/net/CookieHandler" => &["cookieHandler"],
        b"java/net/ProxySelector" => &["theProxySelector"],
        b"java/net/ResponseCache" => &["theResponseCache"],
        b"javax/net/ssl/HttpsURLConnection" => &["defaultHostnameVerifier", "defaultSSLSocketFactory"],
        b"javax/net/ssl/SSLContext" => &["defaultContext"],
        b"javax/security/auth/login/Configuration" => &["configuration"],
        b"sun/security/jca/Providers" => &["providerList"],
        _ => &[],
    }
}

/// Whether the object is an instance of the JDK's class or interface with this name, which need not be loaded.
pub(crate) fn is_a(object: &Obj, name: &str) -> bool {
    let class = object.class();
    class.ancestry().chain(class.all_interfaces.iter().copied()).any(|it| it.name == name && it.loader.is_builtin)
}

pub(crate) fn call(
    thread: &Thread,
    receiver: &Obj,
    name: &str,
    descriptor: &str,
    arguments: &[Value],
) -> Result<Value> {
    let method = receiver.class().find_method(name.as_bytes(), descriptor.as_bytes());
    let method =
        method.ok_or_else(|| thread.throw(exception::NO_SUCH_METHOD, format!("{}.{name}", receiver.class())))?;
    thread.call(method, &[&[receiver.into()], arguments].concat())
}

/// The object in the field with this name.
pub(crate) fn read(object: &Obj, name: &str) -> Option<Obj> {
    let mut fields = object.class().ancestry().flat_map(serval_runtime::Class::fields);
    fields.find(|field| field.name == name && !field.is_static())?.get_value(object).object()
}
