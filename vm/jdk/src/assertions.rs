//! Which classes have their `assert` statements enabled.

use serval_runtime::{Class, Kind, KnownField, Obj, Result, Thread, classes};

/// The `-ea`, `-da`, `-esa` and `-dsa` options. A later one overrides an earlier one for the same target.
#[derive(Clone, Default)]
pub struct Assertions {
    user_default: bool,
    system_default: bool,
    classes: Vec<(String, bool)>,
    packages: Vec<(String, bool)>,
}

const DIRECTIVES: &str = "java/lang/AssertionStatusDirectives";
static CLASSES: KnownField<Option<Obj>> = KnownField::new(DIRECTIVES, "classes");
static CLASS_ENABLED: KnownField<Option<Obj>> = KnownField::new(DIRECTIVES, "classEnabled");
static PACKAGES: KnownField<Option<Obj>> = KnownField::new(DIRECTIVES, "packages");
static PACKAGE_ENABLED: KnownField<Option<Obj>> = KnownField::new(DIRECTIVES, "packageEnabled");
static DEFAULT: KnownField<bool> = KnownField::new(DIRECTIVES, "deflt");

impl Assertions {
    /// `target` is a class, a package followed by `...`, or empty for all classes outside the bootstrap loader.
    pub fn set(&mut self, target: &str, enabled: bool) {
        match target.strip_suffix("...") {
            Some(package) => self.packages.push((package.into(), enabled)),
            None if target.is_empty() => self.user_default = enabled,
            None => self.classes.push((target.into(), enabled)),
        }
    }

    /// Sets the default for the bootstrap loader's classes.
    pub fn set_system(&mut self, enabled: bool) {
        self.system_default = enabled;
    }

    /// Whether they might be enabled in any of the bootstrap loader's classes.
    pub(crate) fn may_reach_system(&self) -> bool {
        let is_system = |name: &str| ["java", "jdk", "sun"].contains(&name.split('.').next().unwrap_or(name));
        self.system_default || self.classes.iter().chain(&self.packages).any(|(name, on)| *on && is_system(name))
    }

    pub(crate) fn are_enabled_in(&self, class: &Class) -> bool {
        let default = if class.loader.is_bootstrap() { self.system_default } else { self.user_default };
        self.rule_for(&class.java_name()).unwrap_or(default)
    }

    fn rule_for(&self, class: &str) -> Option<bool> {
        fn parent<'a>(name: &&'a str) -> Option<&'a str> {
            name.rsplit_once('.').map(|(parent, _)| parent)
        }
        let last = |rules: &[(String, bool)], name: &str| rules.iter().rfind(|rule| rule.0 == name).map(|rule| rule.1);
        let mut packages = std::iter::successors(parent(&class).or(Some("")), parent);
        last(&self.classes, class).or_else(|| packages.find_map(|package| last(&self.packages, package)))
    }

    /// The same rules, for a `ClassLoader` whose program changes them.
    pub(crate) fn directives(&self, thread: &Thread) -> Result<Obj> {
        let directives = thread.new_object(Class::boot(DIRECTIVES))?;
        for (rules, names, states) in
            [(&self.classes, &CLASSES, &CLASS_ENABLED), (&self.packages, &PACKAGES, &PACKAGE_ENABLED)]
        {
            let targets = thread.new_array_of(classes::STRING.get(), rules, |rule| thread.new_string(&rule.0))?;
            names.set(&directives, Some(targets));
            let enabled: Vec<u8> = rules.iter().map(|rule| rule.1.into()).collect();
            states.set(&directives, Some(thread.new_array_from(Kind::Boolean, &enabled)?));
        }
        DEFAULT.set(&directives, self.user_default);
        Ok(directives)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_and_then_the_latest_rule_wins() {
        let mut assertions = Assertions::default();
        for (target, enabled) in [("a.b.C", true), ("a.b...", true), ("a.b...", false), ("a...", true), ("...", false)]
        {
            assertions.set(target, enabled);
        }
        let rules = ["a.b.C", "a.b.c.D", "a.bc.D", "Main", "z.Y"].map(|class| assertions.rule_for(class));
        assert_eq!(rules, [Some(true), Some(false), Some(true), Some(false), None]);
    }
}
