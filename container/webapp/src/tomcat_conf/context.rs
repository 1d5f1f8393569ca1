//! A `<Context>`, and the valves and realms that it shares with hosts and engines.

use super::{allow_attributes, attribute, has_class, is_harmless, refuse, refuse_attribute, refuse_rule};
use crate::descriptor::relative_name;
use crate::overrides::Overrides;
use crate::xml::Element;

const HARMLESS_ATTRIBUTES: &str = "path docBase displayName reloadable antiResourceLocking antiJARLocking unpackWAR \
    workDir privileged debug copyXML override swallowOutput backgroundProcessorDelay unloadDelay useNaming \
    parallelAnnotationScanning logEffectiveWebXml tldValidation xmlValidation xmlNamespaceAware crossContext \
    allowCasualMultipartParsing renewThreadsWhenStoppingContext skipMemoryLeakChecksOnJvmShutdown \
    clearReferencesHttpClientKeepAliveThread clearReferencesObjectStreamClassCaches clearReferencesRmiTargets \
    clearReferencesStopThreads clearReferencesStopTimerThreads clearReferencesThreadLocals \
    useHttpOnly cookies=true denyUncoveredHttpMethods=false xmlBlockExternal useBloomFilterForArchives";

const STOCK_LOADER: &str = "delegate reloadable className=org.apache.catalina.loader.WebappLoader \
    loaderClass=org.apache.catalina.loader.WebappClassLoader \
    loaderClass=org.apache.catalina.loader.ParallelWebappClassLoader";

const PLAIN_REPORTS: &str = "className showServerInfo showReport=true";

const OBSERVING_VALVES: &str = "valves.AccessLogValve valves.ExtendedAccessLogValve valves.JsonAccessLogValve \
    valves.StuckThreadDetectionValve valves.CrawlerSessionManagerValve valves.HealthCheckValve";

pub(super) fn check(context: Element) {
    check_with(context, &Overrides::default());
}

/// For the file of one app, whose entries the app's settings can stand in for.
pub(super) fn check_with(context: Element, overrides: &Overrides) {
    allow_attributes(context, HARMLESS_ATTRIBUTES);
    for element in context.children() {
        match element.name() {
            "WatchedResource" => {}
            "Parameter" | "Environment" | "Resource" | "ResourceLink" => check_entry(element, overrides),
            "JarScanner" => check_scanner(element),
            "Loader" => allow_attributes(element, STOCK_LOADER),
            "Resources" => {
                allow_attributes(element, "allowLinking cachingAllowed cacheMaxSize cacheObjectMaxSize cacheTtl");
                element.children().for_each(refuse);
            }
            "Manager" => {
                allow_attributes(element, "className=org.apache.catalina.session.StandardManager pathname");
                // It keeps sessions off the disk.
                if attribute(element, "pathname").is_some_and(|path| path.is_empty()) {
                    refuse_attribute(element, "pathname");
                }
                element.children().for_each(refuse);
            }
            "CookieProcessor" => allow_attributes(
                element,
                "className=org.apache.tomcat.util.http.Rfc6265CookieProcessor \
                 className=org.apache.tomcat.util.http.LegacyCookieProcessor sameSiteCookies=unset",
            ),
            _ => check_component(element),
        }
    }
}

/// Only the app knows whether an entry turns a protection on.
fn check_entry(entry: Element, overrides: &Overrides) {
    let name = attribute(entry, "name").unwrap_or_default();
    let relative = relative_name(&name);
    let is_replaced = match entry.name() {
        "Parameter" => overrides.parameters.contains_key(&name),
        _ => overrides.environment.contains_key(&relative) || overrides.resources.contains_key(&relative),
    };
    if !is_replaced {
        refuse_rule(entry, &format!("<{}> {name}", entry.name()));
    }
}

/// A jar that is not scanned for pluggability has its servlets and files kept from being served.
fn check_scanner(scanner: Element) {
    allow_attributes(
        scanner,
        "scanClassPath scanManifest scanAllFiles=false scanAllDirectories scanBootstrapClassPath",
    );
    for filter in scanner.children() {
        allow_attributes(filter, "tldSkip tldScan defaultTldScan pluggabilityScan defaultPluggabilityScan=true");
    }
}

/// What an engine, a host and a context can all have.
pub(super) fn check_component(element: Element) {
    match element.name() {
        _ if protects_nothing(element) => {}
        "Valve" if has_class(element, "valves.ErrorReportValve") => allow_attributes(element, PLAIN_REPORTS),
        // The users of the stock realms are unknown to Serval, which keeps them out.
        "Realm" if has_class(element, "realm.LockOutRealm realm.UserDatabaseRealm") => {
            allow_attributes(element, "className resourceName");
            element.children().for_each(check_component);
        }
        "CredentialHandler" => {}
        "Listener" if has_class(element, "core.AprLifecycleListener core.OpenSSLLifecycleListener") => {
            if attribute(element, "FIPSMode").is_some_and(|mode| !mode.eq_ignore_ascii_case("off")) {
                refuse(element);
            }
        }
        _ => refuse(element),
    }
}

/// Whether this is a valve or a listener of Tomcat's that an app is as safe without.
pub(crate) fn protects_nothing(element: Element) -> bool {
    match element.name() {
        // Serval's error pages name no server, but they do show the message that an app gives.
        "Valve" if has_class(element, "valves.ErrorReportValve") => {
            element.attributes_except(&[]).iter().all(|(name, value)| is_harmless(PLAIN_REPORTS, name, value))
        }
        "Valve" => has_class(element, OBSERVING_VALVES),
        "Listener" => has_class(element, HOUSEKEEPING_LISTENERS),
        _ => false,
    }
}

/// Whether a `<Loader>` names no class but Tomcat's own.
pub(crate) fn is_stock_loader(loader: Element) -> bool {
    let is_stock = |name| attribute(loader, name).is_none_or(|class| is_harmless(STOCK_LOADER, name, &class));
    is_stock("className") && is_stock("loaderClass")
}

const HOUSEKEEPING_LISTENERS: &str = "startup.VersionLoggerListener core.JreMemoryLeakPreventionListener \
    core.ThreadLocalLeakPreventionListener core.JasperListener core.JniLifecycleListener \
    mbeans.GlobalResourcesLifecycleListener mbeans.ServerLifecycleListener \
    storeconfig.StoreConfigLifecycleListener security.TLSCertificateReloadListener";
