//! A `<Context>`, and the valves and realms that it shares with hosts and engines.

use super::{allow_attributes, attribute, has_class, refuse};
use crate::xml::Element;

const HARMLESS_ATTRIBUTES: &str = "path docBase displayName reloadable antiResourceLocking antiJARLocking unpackWAR \
    workDir privileged debug copyXML override swallowOutput backgroundProcessorDelay unloadDelay useNaming \
    parallelAnnotationScanning logEffectiveWebXml tldValidation xmlValidation xmlNamespaceAware crossContext \
    allowCasualMultipartParsing renewThreadsWhenStoppingContext skipMemoryLeakChecksOnJvmShutdown \
    clearReferencesHttpClientKeepAliveThread clearReferencesObjectStreamClassCaches clearReferencesRmiTargets \
    clearReferencesStopThreads clearReferencesStopTimerThreads clearReferencesThreadLocals \
    useHttpOnly cookies=true denyUncoveredHttpMethods=false xmlBlockExternal";

const OBSERVING_VALVES: &str = "valves.AccessLogValve valves.ExtendedAccessLogValve valves.JsonAccessLogValve \
    valves.StuckThreadDetectionValve valves.CrawlerSessionManagerValve valves.HealthCheckValve";

pub(super) fn check(context: Element) {
    allow_attributes(context, HARMLESS_ATTRIBUTES);
    for element in context.children() {
        match element.name() {
            "WatchedResource" | "JarScanner" | "Parameter" | "Environment" | "Resource" | "ResourceLink" => {}
            "Loader" => allow_attributes(element, "delegate reloadable"),
            "Resources" => {
                allow_attributes(element, "allowLinking cachingAllowed cacheMaxSize cacheObjectMaxSize cacheTtl");
                element.children().for_each(refuse);
            }
            "Manager" => {
                allow_attributes(element, "className=org.apache.catalina.session.StandardManager pathname");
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

/// What an engine, a host and a context can all have.
pub(super) fn check_component(element: Element) {
    match element.name() {
        "Valve" if has_class(element, OBSERVING_VALVES) => {}
        // Serval's error pages name no server, but they do show the message that an app gives.
        "Valve" if has_class(element, "valves.ErrorReportValve") => {
            allow_attributes(element, "className showServerInfo showReport=true");
        }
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
        "Listener" if has_class(element, HOUSEKEEPING_LISTENERS) => {}
        _ => refuse(element),
    }
}

const HOUSEKEEPING_LISTENERS: &str = "startup.VersionLoggerListener core.JreMemoryLeakPreventionListener \
    core.ThreadLocalLeakPreventionListener core.JasperListener core.JniLifecycleListener \
    mbeans.GlobalResourcesLifecycleListener mbeans.ServerLifecycleListener \
    storeconfig.StoreConfigLifecycleListener security.TLSCertificateReloadListener";
