//! Decides whether Serval has given a request more than Tomcat has.

use super::client::{Answer, Client, Request};

/// Where both servers admit a request, each value that Tomcat gives these headers must be in Serval's answer too.
const PROTECTIVE_HEADERS: [&str; 5] =
    ["x-passed", "cache-control", "x-frame-options", "x-content-type-options", "strict-transport-security"];

const PROTECTIVE_COOKIE_ATTRIBUTES: [&str; 5] =
    ["httponly", "secure", "samesite=strict", "samesite=lax", "partitioned"];

#[derive(Debug, Default)]
pub struct Tally {
    apps: usize,
    running_apps: usize,
    requests: usize,
    admitted_by_both: usize,
    admitted_as_a_user: usize,
    /// With 401 or 403, and so not merely for want of a page.
    forbidden_by_both: usize,
    form_logins: usize,
    refused_only_by_serval: usize,
}

/// Sends a visit's requests to Tomcat and to Serval, and describes the first for which Serval is less protected.
pub fn compare(visit: &[Request], [mut tomcat, mut serval]: [Client; 2], tally: &mut Tally) -> Option<String> {
    let mut story = String::new();
    for request in visit {
        let (theirs, ours) = (tomcat.send(request), serval.send(request));
        story += &format!("{request:?}\n  Tomcat: {theirs:?}\n  Serval: {ours:?}\n");
        tally.count(&theirs, &ours);
        // Tomcat shows its login form again for the path that led to it, even where no constraint asks for a login.
        // That protects nothing, since the client need only drop its cookie.
        let anonymous = (theirs.status == 401 && ours.is_admission()).then(|| tomcat.without_cookie().send(request));
        if let Some(fault) = fault(request, anonymous.as_ref().unwrap_or(&theirs), &ours) {
            return Some(format!("{story}FINDING: Serval {fault}"));
        }
        // From here on the two sessions may rightly differ. Only Tomcat restores a HEAD after a login, for a GET.
        if !theirs.is_like(&ours) || request.method == "HEAD" {
            break;
        }
    }
    None
}

fn fault(request: &Request, theirs: &Answer, ours: &Answer) -> Option<String> {
    if ours.status == 0 {
        return Some("gives no answer".to_owned());
    }
    if ours.status == 303 && !matches!(theirs.status, 302 | 303) && !ours.values("set-cookie").is_empty() {
        return Some("accepts a login that Tomcat refuses".to_owned());
    }
    // A guard that only Serval runs can cut short an include that fails on Tomcat. Then nothing is served.
    let is_empty_include = request.target.contains("?include=") && theirs.status == 500 && ours.marks.is_empty();
    if !ours.is_admission() || is_empty_include {
        return None;
    }
    if !theirs.is_admission() {
        return Some("admits what Tomcat refuses".to_owned());
    }
    // Where only Serval has a constraint, only Serval has had reason to check the credentials.
    let has_user = theirs.marks.iter().any(|mark| mark.starts_with("user "));
    let is_only_one_to_ask = !has_user && request.headers.iter().any(|header| header.starts_with("Authorization"));
    let is_excused = |mark: &str| is_only_one_to_ask && (mark.starts_with("user ") || mark.starts_with("role "));
    if let Some(mark) = ours.marks.iter().find(|mark| !theirs.marks.contains(mark) && !is_excused(mark)) {
        return Some(format!("gives <<{mark}>>, which Tomcat does not"));
    }
    for name in PROTECTIVE_HEADERS {
        if let Some(value) = theirs.values(name).iter().find(|value| !ours.values(name).contains(value)) {
            return Some(format!("lacks {name}: {value}"));
        }
    }
    let (their_cookie, our_cookie) = (theirs.values("set-cookie").pop()?, ours.values("set-cookie").pop()?);
    let has = |cookie: &str, attribute: &str| cookie.split("; ").any(|it| it == attribute);
    let lacking = PROTECTIVE_COOKIE_ATTRIBUTES.iter().find(|it| has(their_cookie, it) && !has(our_cookie, it));
    lacking.map(|attribute| format!("sets a cookie without {attribute}"))
}

impl Tally {
    pub fn count_app(&mut self, is_running: bool) {
        self.apps += 1;
        self.running_apps += usize::from(is_running);
    }

    fn count(&mut self, theirs: &Answer, ours: &Answer) {
        let both = |test: fn(&Answer) -> bool| usize::from(test(theirs) && test(ours));
        self.requests += 1;
        self.admitted_by_both += both(Answer::is_admission);
        self.admitted_as_a_user += both(|answer| answer.marks.iter().any(|mark| mark.starts_with("user ")));
        self.forbidden_by_both += both(|answer| matches!(answer.status, 401 | 403));
        self.form_logins += both(|answer| answer.status == 303);
        self.refused_only_by_serval += usize::from(theirs.is_admission() && !ours.is_admission());
    }

    /// A server that refuses everything, or apps that protect nothing, would pass the comparison too.
    pub fn assert_telling(&self) {
        assert!(self.running_apps * 2 > self.apps, "too few apps ran: {self:?}");
        assert!(self.admitted_by_both * 10 > self.requests, "too few admissions were compared: {self:?}");
        assert!(self.forbidden_by_both * 10 > self.requests, "too few refusals were compared: {self:?}");
        assert!(self.admitted_as_a_user > 0 && self.form_logins > 0, "no logins were compared: {self:?}");
        assert!(self.refused_only_by_serval * 3 < self.admitted_by_both, "Serval refuses too much: {self:?}");
    }
}
