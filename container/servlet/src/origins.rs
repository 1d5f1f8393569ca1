//! Tells where classes come from.

use std::path::Path;

use percent_encoding::percent_decode_str;
use serval_vm::Env;

use crate::natives::{as_object, object};
use crate::{Engine, Error};

/// A class file that an app's loader can see.
pub struct ClassCopy {
    /// Which loader has it: zero for the app's, one for its parent, and so on.
    pub steps_up: usize,
    /// False for one that the app's loader refuses, such as its own copy of a `java.*` class.
    pub is_usable: bool,
    pub url: String,
}

impl Engine {
    /// The files of a class, in the order that an app's loader looks. Runs none of the app's code, and loads none.
    pub fn class_copies(&self, env: &Env, app_loader: u64, name: &str) -> Result<Vec<ClassCopy>, Error> {
        let loader = env.loader(app_loader).ok_or_else(|| Error::new("the app has been unloaded"))?;
        let finder =
            env.find_class(env.loader(self.bridge().container_loader_id).as_ref(), "serval/loader/ClassCopies")?;
        let find = env.method(&finder, "of", "(Ljava/lang/ClassLoader;Ljava/lang/String;)Ljava/lang/String;")?;
        let answer = env.call(&find, &[object(loader), object(env.new_string(name)?)])?;
        let lines = as_object(&answer).map(|lines| env.string(lines)).unwrap_or_default();
        let parse = |line: &str| {
            let mut words = line.splitn(3, ' ');
            let (steps_up, is_usable) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
            Some(ClassCopy { steps_up, is_usable, url: words.next()?.to_owned() })
        };
        Ok(lines.lines().filter_map(parse).collect())
    }

    /// The name by which users know the jar, folder or module at a URL, which may go on to a file in it.
    pub fn source_name(&self, url: &str, class: &str) -> String {
        source_name(self.base(), url, class)
    }
}

fn source_name(base: &Path, url: &str, class: &str) -> String {
    if let Some(path) = url.strip_prefix("jrt:/") {
        return path.split('/').take(1).collect();
    }
    let place = url.strip_prefix("jar:").map_or(url, |inner| inner.rsplit_once("!/").map_or(inner, |(jar, _)| jar));
    let place = percent_decode_str(place).decode_utf8_lossy();
    let place = place.strip_suffix(&format!("{}.class", class.replace('.', "/"))).unwrap_or(&place);
    let Some(path) = place.strip_prefix("file:").map(Path::new) else { return place.to_owned() };
    let parts: Vec<_> = path.strip_prefix(base).unwrap_or(path).iter().map(|it| it.to_string_lossy()).collect();
    match &parts.iter().map(AsRef::as_ref).collect::<Vec<&str>>()[..] {
        // Apps and the container's own libraries run from private copies.
        ["work", "apps", _, "app", rest @ ..]
        | ["data", "apps", _, _, "app", rest @ ..]
        | ["work", "runtime", _, rest @ ..] => rest.join("/"),
        ["/", rest @ ..] => format!("/{}", rest.join("/")),
        all => all.join("/"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sources_are_named_as_users_know_them() {
        for (url, name) in [
            ("jrt:/java.sql", "java.sql"),
            ("jrt:/java.sql/a/B.class", "java.sql"),
            ("file:/my%20base/work/apps/shop-war-x/app/WEB-INF/classes/", "WEB-INF/classes"),
            ("file:/my%20base/data/apps/shop/0f/app/WEB-INF/classes/a/B.class", "WEB-INF/classes"),
            ("jar:file:/my%20base/work/apps/x/app/WEB-INF/lib/%C3%BC.jar!/a/B.class", "WEB-INF/lib/ü.jar"),
            ("jar:file:/my%20base/lib/a.jar!/META-INF/versions/11/a/B.class", "lib/a.jar"),
            ("file:/my%20base/work/runtime/1f/api.jar", "api.jar"),
            ("file:/opt/a.jar", "/opt/a.jar"),
            ("__JVM_LookupDefineClass__", "__JVM_LookupDefineClass__"),
        ] {
            assert_eq!(super::source_name("/my base".as_ref(), url, "a.B"), name);
        }
    }
}
