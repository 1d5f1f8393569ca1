//! Generates `web.xml`, fragments and `context.xml`.

use std::cell::RefCell;

use super::app::{FILTER_NAMES, SERVLET_NAMES};
use super::dice::Dice;

pub const METHODS: [&str; 5] = ["GET", "POST", "PUT", "HEAD", "OPTIONS"];
pub const DISPATCHERS: [&str; 5] = ["REQUEST", "FORWARD", "INCLUDE", "ASYNC", "ERROR"];

const PATTERNS: [&str; 20] = [
    "/*",
    "/",
    "",
    "/a/*",
    "/a/b/*",
    "/b/*",
    "/a",
    "/a/",
    "/a/b",
    "/b/",
    "/b/c",
    "/ab",
    "/x.do",
    "/a/x.txt",
    "/a/b/c",
    "/a/index.html",
    "*.do",
    "*.txt",
    "*.html",
    "/c%20d/*",
];

const OLD_ROOT: &str =
    "<!DOCTYPE web-app PUBLIC '-//Sun Microsystems, Inc.//DTD Web Application VERSION//EN' 'web.dtd'>";

/// Hands out the patterns of an app's servlets. Two servlets with one pattern would stop most deploys.
pub struct Patterns {
    free: RefCell<Vec<&'static str>>,
    /// Those of `web.xml`, which the other descriptors may claim too, once each.
    overruling: RefCell<Vec<&'static str>>,
}

impl Patterns {
    pub fn new(dice: &Dice) -> Patterns {
        // A servlet for everything would hide the files and the other patterns too often.
        let free = PATTERNS.into_iter().filter(|pattern| *pattern != "/*" || dice.chance(40));
        Patterns { free: RefCell::new(free.collect()), overruling: RefCell::default() }
    }

    /// Empty once all are taken.
    pub fn take(&self, dice: &Dice) -> Vec<&'static str> {
        let mut free = self.free.borrow_mut();
        let taken = dice.some(&free, 2);
        free.retain(|pattern| !taken.contains(pattern));
        taken
    }

    fn take_for_descriptor(&self, dice: &Dice, is_main: bool) -> Vec<&'static str> {
        let (mut taken, mut overruling) = (self.take(dice), self.overruling.borrow_mut());
        if is_main {
            overruling.extend(&taken);
        } else if dice.chance(15) {
            taken.extend(overruling.pop());
        }
        taken
    }
}

fn tag(name: &str, content: &str) -> String {
    format!("<{name}>{content}</{name}>")
}

fn tags(name: &str, contents: &[&str]) -> String {
    contents.iter().map(|content| tag(name, content)).collect()
}

fn line(name: &str, content: &str) -> String {
    tag(name, content) + "\n"
}

pub fn web_xml(dice: &Dice, body: &str, patterns: &Patterns) -> String {
    let root = match dice.pick(&["2.2", "2.3", "2.4", "2.5", "3.0", "3.1", "4.0", "5.0", "6.0", "6.1", "6.1"]) {
        old @ ("2.2" | "2.3") => format!("{}\n<web-app>", OLD_ROOT.replace("VERSION", old)),
        version => format!("<web-app version='{version}'{}>", completeness(dice)),
    };
    let slots = dice.some(&["<name>A</name>", "<name>B</name>", "<name>C</name>", "<others/>"], 3).concat();
    let welcome_files = tags("welcome-file", &dice.some(&["x.do", "x.txt", "index.html", "c", "b/x.txt"], 2));
    let parts = [
        dice.maybe(20, line("absolute-ordering", &slots)),
        dice.maybe(30, line("welcome-file-list", &welcome_files)),
        dice.maybe(35, tomcat_filters(dice)),
        protections(dice),
        if dice.chance(10) { servlet_mapping("default", &patterns.take(dice)) } else { String::new() },
    ];
    format!("{root}\n{}{body}</web-app>", parts.concat())
}

pub fn fragment(dice: &Dice, name: &str, body: &str) -> String {
    let others: Vec<_> = ["A", "B", "C"].into_iter().filter(|other| *other != name).map(|it| tag("name", it)).collect();
    let slot = if dice.chance(50) { "<others/>".to_owned() } else { dice.pick(&others) };
    let ordering = dice.maybe(30, line("ordering", &tag(dice.pick(&["before", "after"]), &slot)));
    let (root, name) =
        (format!("<web-fragment version='6.1'{}>", completeness(dice)), dice.maybe(80, line("name", name)));
    format!("{root}\n{name}{ordering}{}{body}</web-fragment>", dice.maybe(50, protections(dice)))
}

fn completeness(dice: &Dice) -> String {
    dice.maybe(25, format!(" metadata-complete='{}'", dice.pick(&["true", "true", "true", "false", "1"])))
}

/// Constraints, roles and the settings of sessions.
pub fn protections(dice: &Dice) -> String {
    let roles = dice.some(&["admin", "clerk", "admin", "**"], 2);
    let cookie = [tag("http-only", dice.pick(&["true", "false"])), dice.maybe(30, tag("secure", "true"))].concat();
    let session = tag("cookie-config", &cookie) + &dice.maybe(40, tag("tracking-mode", "COOKIE"));
    [
        dice.repeat(3, || constraint(dice)),
        dice.maybe(50, roles.iter().map(|role| line("security-role", &tag("role-name", role))).collect::<String>()),
        dice.maybe(12, "<deny-uncovered-http-methods/>\n"),
        dice.maybe(15, line("session-config", &session)),
    ]
    .concat()
}

fn constraint(dice: &Dice) -> String {
    let collection = || {
        let methods = tags(dice.pick(&["http-method", "http-method-omission"]), &dice.some(&METHODS, 2));
        let broad = dice.maybe(20, tag("url-pattern", dice.pick(&["/*", "/"])));
        let patterns = tags("url-pattern", &dice.some(&PATTERNS, 2)) + &broad;
        tag("web-resource-collection", &(patterns + &dice.maybe(40, methods)))
    };
    let roles = dice.maybe(85, tags("role-name", &dice.some(&["admin", "admin", "clerk", "*", "**"], 2)));
    let guarantee = tag("transport-guarantee", dice.pick(&["CONFIDENTIAL", "INTEGRAL", "NONE"]));
    let parts = [
        collection(),
        dice.maybe(20, collection()),
        dice.maybe(75, tag("auth-constraint", &roles)),
        dice.maybe(20, tag("user-data-constraint", &guarantee)),
    ];
    line("security-constraint", &parts.concat())
}

pub fn login(dice: &Dice) -> String {
    let form = line("servlet", &(tag("servlet-name", "form") + &tag("servlet-class", "guarded.Parts$Form")))
        + &servlet_mapping("form", &["/form"]);
    let pages = tag("form-login-config", &(tag("form-login-page", "/form") + &tag("form-error-page", "/form")));
    match dice.up_to(9) {
        0 => String::new(),
        1..=4 => form + &line("login-config", &(tag("auth-method", "FORM") + &pages)),
        _ => line("login-config", &tag("auth-method", "BASIC")),
    }
}

pub fn servlet(dice: &Dice, name: &str, class: &str, patterns: &Patterns, is_main: bool) -> String {
    let link =
        tag("security-role-ref", &(tag("role-name", "boss") + &tag("role-link", dice.pick(&["admin", "clerk"]))));
    let parts = [
        tag("servlet-name", name),
        tag("servlet-class", class),
        dice.maybe(8, tag("enabled", "false")),
        tag("async-supported", "true"),
        dice.maybe(10, link),
    ];
    let patterns = if dice.chance(85) { patterns.take_for_descriptor(dice, is_main) } else { Vec::new() };
    line("servlet", &parts.concat()) + &servlet_mapping(name, &patterns)
}

fn servlet_mapping(name: &str, patterns: &[&str]) -> String {
    if patterns.is_empty() {
        return String::new();
    }
    line("servlet-mapping", &(tag("servlet-name", name) + &tags("url-pattern", patterns)))
}

pub fn filter_patterns(dice: &Dice) -> Vec<&'static str> {
    if dice.chance(15) { vec![dice.pick(&["*", "/*"])] } else { dice.some(&PATTERNS, 2) }
}

/// Guards. Some are mapped but left for an annotation to declare.
pub fn filters(dice: &Dice) -> String {
    let guard = |name| {
        let parts =
            [tag("filter-name", name), tag("filter-class", "guarded.Parts$Guard"), tag("async-supported", "true")];
        dice.maybe(92, line("filter", &parts.concat())) + &dice.repeat(2, || filter_mapping(dice, name))
    };
    dice.some(&FILTER_NAMES, 2).into_iter().filter(|_| dice.chance(45)).map(guard).collect()
}

fn filter_mapping(dice: &Dice, name: &str) -> String {
    let targets = match dice.chance(70) {
        true => tags("url-pattern", &filter_patterns(dice)),
        false => tags("servlet-name", &dice.some(&[&SERVLET_NAMES[..], &["default", "*"]].concat(), 2)),
    };
    let dispatchers = dice.maybe(40, tags("dispatcher", &dice.some(&DISPATCHERS, 3)));
    line("filter-mapping", &(tag("filter-name", name) + &targets + &dispatchers))
}

type Settings = Vec<(&'static str, &'static str)>;

fn tomcat_filters(dice: &Dice) -> String {
    let origins = dice.pick(&["*", "https://a.test", "https://a.test, *", "null"]);
    let cors =
        vec![("cors.allowed.origins", origins), ("cors.allowed.methods", dice.pick(&["GET,OPTIONS", "GET, PUT"]))];
    let others = [address_rule(dice), ("Cors", cors), ("HttpHeaderSecurity", Vec::new())];
    let chosen = dice.chance(50).then(|| remote_ip(dice)).into_iter().chain(dice.some(&others, 2));
    let declare = |(kind, settings): (&str, Settings)| {
        let parameter = |(name, value)| tag("init-param", &(tag("param-name", name) + &tag("param-value", value)));
        let class = tag("filter-class", &format!("org.apache.catalina.filters.{kind}Filter"));
        let parameters: String = settings.into_iter().map(parameter).collect();
        let pattern = tag("url-pattern", if kind == "RemoteIp" { "/*" } else { dice.pick(&["/*", "/*", "/a/*"]) });
        line("filter", &(tag("filter-name", kind) + &class + &parameters))
            + &line("filter-mapping", &(tag("filter-name", kind) + &pattern))
    };
    chosen.map(declare).collect()
}

fn remote_ip(dice: &Dice) -> (&'static str, Settings) {
    let settings = [
        ("internalProxies", dice.pick(&[r"127\.0\.0\.1", "127.0.0.0/8, 10.0.0.0/8"])),
        ("trustedProxies", dice.pick(&[r"192\.0\.2\.\d+", "192.0.2.0/24"])),
        ("hostHeader", "X-Forwarded-Host"),
    ];
    ("RemoteIp", settings.into_iter().filter(|_| dice.chance(30)).collect())
}

fn address_rule(dice: &Dice) -> (&'static str, Settings) {
    let (kind, allow, deny) = match dice.chance(50) {
        true => (
            "RemoteAddr",
            [r"127\.0\.0\.1|192\.0\.2\.\d+", r"127\.0\.0\.\d+|::1"],
            [r"203\.0\.113\.9", "2001:db8::1|10.*"],
        ),
        false => {
            ("RemoteCIDR", ["127.0.0.0/8, 192.0.2.0/24", "0.0.0.0/0"], ["203.0.113.0/24", "2001:db8::/32, 10.0.0.7"])
        }
    };
    (kind, dice.some(&[("allow", dice.pick(&allow)), ("deny", dice.pick(&deny))], 2))
}

pub fn context_xml(dice: &Dice) -> String {
    let valve = |(kind, settings): (&str, Settings)| {
        let attributes: String = settings.iter().map(|(name, value)| format!(" {name}='{value}'")).collect();
        format!("<Valve className='org.apache.catalina.valves.{kind}Valve'{attributes}/>\n")
    };
    let attributes = [" useHttpOnly='false'", " usePartitioned='true'", " preemptiveAuthentication='true'"];
    let attributes = attributes.map(|attribute| dice.maybe(20, attribute)).concat();
    let jars = dice.pick(&["pluggabilitySkip='A*, ?.war'", "defaultPluggabilityScan='false' pluggabilityScan='B.jar'"]);
    let elements = [
        dice.maybe(45, valve(remote_ip(dice))),
        dice.maybe(45, valve(address_rule(dice))),
        dice.maybe(20, "<CookieProcessor sameSiteCookies='strict'/>\n"),
        dice.maybe(20, format!("<JarScanner><JarScanFilter {jars}/></JarScanner>\n")),
    ];
    format!("<Context{attributes}>\n{}</Context>", elements.concat())
}
