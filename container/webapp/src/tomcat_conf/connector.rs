//! A `<Connector>` in `conf/server.xml`, with its limits and its TLS.

use super::context::check_component;
use super::{Listening, allow_attributes, attribute, is_harmless, is_listed, refuse, refuse_attribute};
use crate::xml::Element;

/// They tune Tomcat, loosen it, or ask for what Serval does anyway. Where Serval listens is checked for the whole service.
const HARMLESS: &str = "port address protocol redirectPort proxyPort scheme secure proxyName SSLEnabled executor \
    URIEncoding useBodyEncodingForURI enableLookups useIPVHosts xpoweredBy server serverRemoveAppProvidedValues \
    allowTrace allowBackslash discardFacades asyncTimeout parseBodyMethods=POST enforceEncodingInGetWriter \
    encodedSolidusHandling encodedReverseSolidusHandling=decode rejectSuspiciousURIs=false rejectIllegalHeader \
    allowHostHeaderMismatch relaxedPathChars relaxedQueryChars allowedTrailerHeaders restrictedUserAgents \
    compression compressionMinSize compressibleMimeType compressableMimeType noCompressionUserAgents \
    noCompressionStrongETag acceptCount acceptorThreadCount acceptorThreadPriority pollerThreadCount \
    pollerThreadPriority threadPriority maxThreads minSpareThreads maxSpareThreads maxQueueSize threadsMaxIdleTime \
    useVirtualThreads executorTerminationTimeoutMillis processorCache bindOnInit throwOnFailure connectionLinger \
    tcpNoDelay selectorTimeout useSendfile useAsyncIO useKeepAliveResponseHeader maxKeepAliveRequests \
    continueResponseTiming disableUploadTimeout maxHttpResponseHeaderSize emptySessionPath debug \
    defaultSSLHostConfigName sslImplementationName useInheritedChannel unixDomainSocketPath \
    unixDomainSocketPathPermissions";

/// Serval has no AJP listener for these to guard.
const HARMLESS_FOR_AJP: &str = "secret secretRequired requiredSecret packetSize ajpFlush tomcatAuthentication \
    tomcatAuthorization allowedRequestAttributesPattern";

/// Serval's ciphers all have forward secrecy and authenticated encryption, and its keys are in `[http.tls]`.
const HARMLESS_FOR_TLS: &str = "hostName ciphers cipherSuites SSLCipherSuite honorCipherOrder SSLHonorCipherOrder \
    useServerCipherSuitesOrder sslProtocol=TLS sslProtocol=TLSv1.2 disableCompression SSLDisableCompression \
    insecureRenegotiation sessionCacheSize sessionTimeout keyManagerAlgorithm algorithm keyAlias keyPass keystoreFile \
    keystorePass keystoreType keystoreProvider SSLCertificateFile SSLCertificateKeyFile SSLCertificateChainFile \
    SSLPassword caCertificateFile caCertificatePath SSLCACertificateFile SSLCACertificatePath truststoreFile \
    truststorePass truststorePassword truststoreType truststoreProvider truststoreAlgorithm";

const HARMLESS_FOR_HTTP_2: &str = "className=org.apache.coyote.http2.Http2Protocol compression compressionMinSize \
    compressibleMimeType noCompressionUserAgents useSendfile initialWindowSize maxConcurrentStreamExecution";

/// They turn some clients' certificates away, unless the value is one of [`NOT_REQUIRED`].
const CERTIFICATE_SWITCHES: &str = "clientAuth certificateVerification SSLVerifyClient revocationEnabled ocspEnabled";
const NOT_REQUIRED: &str = "false no none want optional optionalNoCA optional_no_ca";

/// Each limit with its value in a stock Tomcat, and the key of Serval's equal under `[http.limits]`.
const LIMITS: [(&str, u64, Option<&str>); 16] = [
    ("maxPostSize", 2 << 20, Some("form-size")),
    ("maxParameterCount", 1_000, Some("parameters")),
    ("maxPartCount", 50, Some("parts")),
    ("maxHttpHeaderSize", 8 << 10, Some("header-size")),
    ("maxHttpRequestHeaderSize", 8 << 10, Some("header-size")),
    ("maxConnections", 8_192, Some("connections")),
    ("connectionTimeout", 20_000, Some("read-timeout")),
    ("connectionUploadTimeout", 300_000, Some("read-timeout")),
    ("keepAliveTimeout", 20_000, Some("idle-timeout")),
    ("maxHeaderCount", 100, None),
    ("maxCookieCount", 200, None),
    ("maxPartHeaderSize", 512, None),
    ("maxSavePostSize", 4 << 10, None),
    ("maxExtensionSize", 8 << 10, None),
    ("maxSwallowSize", 2 << 20, None),
    ("maxTrailerSize", 8 << 10, None),
];

pub(super) fn check(connector: Element, listening: &Listening) {
    if is_plain(connector) {
        check_claims(connector, listening);
    }
    for (name, value) in connector.attributes_except(&[]) {
        let is_passed = name.starts_with("socket.")
            || is_harmless(HARMLESS, &name, &value)
            || is_harmless_for_tls(&name, &value)
            || is_ajp(connector) && is_listed(HARMLESS_FOR_AJP, &name);
        if !is_passed {
            check_limit(connector, &name, &value, listening);
        }
    }
    for element in connector.children() {
        match element.name() {
            "SSLHostConfig" => check_tls(element),
            "UpgradeProtocol" => allow_attributes(element, HARMLESS_FOR_HTTP_2),
            _ => check_component(element),
        }
    }
}

pub(super) fn is_plain(connector: Element) -> bool {
    let is_local = attribute(connector, "unixDomainSocketPath").is_some();
    !is_on(connector, "SSLEnabled") && !is_ajp(connector) && !is_local
}

fn is_ajp(connector: Element) -> bool {
    attribute(connector, "protocol").is_some_and(|protocol| protocol.to_ascii_lowercase().contains("ajp"))
}

fn is_on(element: Element, name: &str) -> bool {
    attribute(element, name).is_some_and(|value| !value.eq_ignore_ascii_case("false"))
}

/// These say what a proxy in front has done. They make cookies secure, and keep a client's own Host out of links.
fn check_claims(connector: Element, listening: &Listening) {
    for (name, header) in [("secure", "X-Forwarded-Proto"), ("proxyName", "X-Forwarded-Host")] {
        if is_on(connector, name) && !listening.believes(header) {
            connector.refuse(format!(
                "the attribute {name} of <Connector> would not be in force; have the proxy set {header}, and give \
                 trusted-proxies and proxy-headers under [http] in conf/server.toml"
            ));
        }
    }
}

/// A limit that the operator has tightened passes only if Serval's is as tight. What is no limit is refused.
fn check_limit(connector: Element, name: &str, value: &str, listening: &Listening) {
    let known = LIMITS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name));
    let (Some(&(_, stock, key)), Ok(limit)) = (known, value.trim().parse::<i64>()) else {
        return refuse_attribute(connector, name);
    };
    let is_unlimited = limit < 0 || limit == 0 && name.ends_with("Timeout");
    if is_unlimited || limit.unsigned_abs() >= stock {
        return;
    }
    match listening.limits.iter().find(|(own, _)| Some(*own) == key) {
        Some(&(_, own)) if own <= limit.unsigned_abs() => {}
        Some((key, _)) => connector.refuse(format!(
            "{name}=\"{limit}\" of <Connector> would not be in force; set {key} as low under [http.limits] in \
             conf/server.toml"
        )),
        None => refuse_attribute(connector, name),
    }
}

fn check_tls(host: Element) {
    for (name, value) in host.attributes_except(&[]) {
        if !is_harmless_for_tls(&name, &value) {
            refuse_attribute(host, &name);
        }
    }
    host.children().filter(|child| child.name() != "Certificate").for_each(refuse);
}

fn is_harmless_for_tls(name: &str, value: &str) -> bool {
    is_harmless(HARMLESS_FOR_TLS, name, value)
        || is_listed(CERTIFICATE_SWITCHES, name) && is_listed(NOT_REQUIRED, value)
        || is_listed("protocols sslEnabledProtocols SSLProtocol", name) && allows_tls_1_2(value)
}

/// For a list such as `TLSv1.2,TLSv1.3` or `all -TLSv1`.
fn allows_tls_1_2(protocols: &str) -> bool {
    (protocols.contains("TLSv1.2") || protocols.contains("all")) && !protocols.contains("-TLSv1.2")
}
