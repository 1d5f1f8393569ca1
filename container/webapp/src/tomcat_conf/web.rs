//! `conf/web.xml`, the defaults of every app's descriptor.

use super::{is_harmless, is_listed, refuse, refuse_rule};
use crate::xml::Element;

/// The servlets that Serval has too: name, class and patterns.
const STOCK_SERVLETS: [(&str, &str, &str); 2] = [
    ("default", "org.apache.catalina.servlets.DefaultServlet", "/"),
    ("jsp", "org.apache.jasper.servlet.JspServlet", "*.jsp *.jspx"),
];

/// The parameters of those servlets that tune them, or concern what Serval never does: list folders and take uploads.
const HARMLESS_PARAMETERS: &str = "debug input output sendfileSize fileEncoding useBomIfPresent useAcceptRanges \
    useStrongETags precompressed gzip directoryRedirectStatusCode allowPostAsGet=true readonly allowPartialPut \
    listings showServerInfo readmeFile localXsltFile contextXsltFile globalXsltFile sortListings sortDirectoriesFirst \
    fork xpoweredBy development checkInterval modificationTestInterval recompileOnFail classdebuginfo compiler \
    compilerSourceVM compilerTargetVM displaySourceFragment dumpSmap suppressSmap enablePooling genStringAsCharArray \
    javaEncoding keepgenerated mappedfile maxLoadedJsps jspIdleTimeout scratchdir trimSpaces strictQuoteEscaping \
    quoteAttributeEL errorOnUseBeanInvalidClassAttribute";

/// Serval's default, in minutes.
const SESSION_TIMEOUT: i64 = 30;

pub(super) fn check(descriptor: Element) {
    for element in descriptor.children() {
        match element.name() {
            "request-character-encoding" | "response-character-encoding" | "locale-encoding-mapping-list" => {}
            "mime-mapping" | "welcome-file-list" | "security-role" | "distributable" => {}
            "servlet" | "servlet-mapping" if is_stock_servlet(element) => {
                element.named("init-param").for_each(check_parameter);
            }
            "context-param" => refuse_named(element, "param-name"),
            "session-config" => element.children().for_each(check_session_setting),
            "filter" | "filter-mapping" => refuse_named(element, "filter-name"),
            "servlet" | "servlet-mapping" => refuse_named(element, "servlet-name"),
            _ => refuse(element),
        }
    }
}

/// Taking a servlet or a pattern out of the file keeps every app from running pages or serving files.
pub(super) fn require_stock_servlets(descriptor: Element) {
    for (name, _, patterns) in STOCK_SERVLETS {
        let is_for_it = |element: &Element| element.texts_of("servlet-name") == [name];
        let mappings = descriptor.named("servlet-mapping").filter(is_for_it);
        let mapped: Vec<String> = mappings.flat_map(|mapping| mapping.texts_of("url-pattern")).collect();
        let missing = patterns.split(' ').find(|pattern| !mapped.iter().any(|it| it == pattern));
        if !descriptor.named("servlet").any(|servlet| is_for_it(&servlet)) {
            refuse_rule(descriptor, &format!("the removal of the servlet {name}"));
        } else if let Some(pattern) = missing {
            refuse_rule(descriptor, &format!("the removal of {pattern} from the servlet {name}"));
        }
    }
}

fn check_parameter(parameter: Element) {
    let text = |name| parameter.text_of(name).unwrap_or_default();
    if !is_harmless(HARMLESS_PARAMETERS, &text("param-name"), &text("param-value")) {
        refuse_named(parameter, "param-name");
    }
}

fn refuse_named(element: Element, name: &str) {
    refuse_rule(element, &format!("<{}> {}", element.name(), element.text_of(name).unwrap_or_default()));
}

/// Another pattern for one of them can keep a file from being served as it is.
fn is_stock_servlet(element: Element) -> bool {
    STOCK_SERVLETS.iter().any(|(name, class, patterns)| {
        element.children().all(|child| match child.name() {
            "servlet-name" => child.text() == *name,
            "servlet-class" => child.text() == *class,
            "url-pattern" => patterns.split(' ').any(|pattern| pattern == child.text()),
            other => is_listed("init-param load-on-startup async-supported", other),
        })
    })
}

fn check_session_setting(setting: Element) {
    match setting.name() {
        "session-timeout" if setting.text().parse().is_ok_and(|minutes| !(1..SESSION_TIMEOUT).contains(&minutes)) => {}
        "cookie-config" => setting.children().filter(|child| child.name() != "http-only").for_each(refuse),
        _ => refuse(setting),
    }
}
