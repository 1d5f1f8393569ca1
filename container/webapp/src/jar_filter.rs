//! The `<JarScanFilter>` of `context.xml`, by which an app keeps a jar's servlets and files from being served, or its
//! tag libraries' listeners from running.

use crate::context_xml::FILE;
use crate::placeholders::Properties;
use crate::problem::{Problems, Severity};
use crate::xml::{self, Element};

#[derive(Default)]
pub(crate) struct JarFilter {
    skips_by_default: bool,
    /// Patterns of file names, with commas between them.
    skip: String,
    scan: String,
}

/// One for each kind of scan.
#[derive(Default)]
pub(crate) struct JarFilters {
    /// For fragments, annotations and static files.
    pub pluggability: JarFilter,
    pub tag_libraries: JarFilter,
}

impl JarFilters {
    /// They are needed before the rest of the file, whose reading reports the faults.
    pub fn of(context_xml: Option<&[u8]>, properties: Properties) -> JarFilters {
        let read = |root: Element| root.child("JarScanner").map(JarFilters::read);
        let filter = context_xml.and_then(|it| xml::parse(FILE, it, "Context", properties, &Problems::default(), read));
        filter.flatten().unwrap_or_default()
    }

    pub fn read(scanner: Element) -> JarFilters {
        scanner.expect_standard_class("className", "StandardJarScanner");
        let Some(filter) = scanner.child("JarScanFilter") else { return JarFilters::default() };
        filter.expect_standard_class("className", "StandardJarScanFilter");
        for patterns in ["pluggabilitySkip", "pluggabilityScan"].into_iter().filter_map(|name| filter.attribute(name)) {
            // Tomcat's stock lists, which Serval does without, are often named here.
            let own = patterns.split(',').filter(|pattern| !pattern.contains("${tomcat.util.scan."));
            own.for_each(|pattern| filter.report_unresolved(pattern, Severity::Fatal));
        }
        JarFilters {
            pluggability: JarFilter {
                skips_by_default: filter.flag_attribute("defaultPluggabilityScan") == Some(false),
                skip: filter.attribute("pluggabilitySkip").unwrap_or_default(),
                scan: filter.attribute("pluggabilityScan").unwrap_or_default(),
            },
            tag_libraries: JarFilter {
                skips_by_default: filter.attribute("defaultTldScan").is_some_and(|it| it.eq_ignore_ascii_case("false")),
                skip: filter.attribute("tldSkip").unwrap_or_default(),
                scan: filter.attribute("tldScan").unwrap_or_default(),
            },
        }
    }
}

impl JarFilter {
    pub fn admits(&self, file_name: &str) -> bool {
        let is_in = |patterns: &str| patterns.split(',').any(|pattern| matches(pattern.trim(), file_name));
        match self.skips_by_default {
            true => is_in(&self.scan) && !is_in(&self.skip),
            false => is_in(&self.scan) || !is_in(&self.skip),
        }
    }
}

/// In the pattern, `*` stands for any text and `?` for any character.
fn matches(pattern: &str, name: &str) -> bool {
    let name: Vec<char> = name.chars().collect();
    // The lengths of the name's starts that the pattern matches so far, in rising order.
    let mut lengths = vec![0];
    for wanted in pattern.chars() {
        let fits = |&at: &usize| name.get(at).is_some_and(|&found| wanted == '?' || wanted == found);
        lengths = match (wanted, lengths.first()) {
            ('*', Some(&shortest)) => (shortest..=name.len()).collect(),
            _ => lengths.into_iter().filter(fits).map(|at| at + 1).collect(),
        };
    }
    lengths.last() == Some(&name.len())
}

#[test]
fn wildcards_match_whole_names() {
    for pattern in ["*", "*.jar", "a?min-*.jar", "admin-1.jar", "*a*a*"] {
        assert!(matches(pattern, "admin-1.jar"), "{pattern}");
    }
    for pattern in ["", "admin", "*.ja", "?admin*", "*b*"] {
        assert!(!matches(pattern, "admin-1.jar"), "{pattern}");
    }
}
