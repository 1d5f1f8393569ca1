//! Filters and listeners that neither `web.xml` nor an ordinary class declares.

use std::sync::LazyLock;

use crate::apps::{Files, compile};
use crate::server::Server;

static GUARD: LazyLock<Files> = LazyLock::new(|| compile("unlisted/unlisted/Guard.java"));

const TAG_LIBRARY: &str = "<taglib xmlns='https://jakarta.ee/xml/ns/jakartaee' version='3.0'>
    <tlib-version>1.0</tlib-version><short-name>a</short-name><uri>a</uri>
    <listener><listener-class>unlisted.Guard$Listener</listener-class></listener></taglib>";

#[test]
fn a_tag_librarys_listener_runs_in_an_app_without_pages() {
    let mut server = Server::new();
    let apps = [
        ("loose", "WEB-INF/a.tld", TAG_LIBRARY.into()),
        ("classes", "WEB-INF/classes/META-INF/a.tld", TAG_LIBRARY.into()),
        ("jar", "WEB-INF/lib/a.jar", Files::default().with("META-INF/a.tld", TAG_LIBRARY).zip()),
    ];
    for (name, file, bytes) in apps.clone() {
        server.write(&format!("webapps/{name}.war"), GUARD.clone().below("WEB-INF/classes").with(file, bytes).zip());
    }
    server.start(&[]);
    for (name, ..) in apps {
        assert_eq!(server.get(&format!("/{name}/")).ok(), "heard", "{name}");
    }
}

#[test]
fn annotations_count_in_the_classes_that_a_multi_release_jar_serves() {
    let mut server = Server::new();
    let apps = [("early", "true", 11, "guarded"), ("late", "true", 21, "open"), ("plain", "false", 11, "open")];
    for (name, switch, release, _) in apps {
        let manifest = format!("Manifest-Version: 1.0\r\nMulti-Release: {switch}\r\n\r\n");
        let jar = GUARD.clone().below(&format!("META-INF/versions/{release}")).with("META-INF/MANIFEST.MF", manifest);
        let war = Files::default().with("WEB-INF/lib/a.jar", jar.zip()).with("a.txt", "open");
        server.write(&format!("webapps/{name}.war"), war.zip());
    }
    server.start(&[]);
    for (name, .., expected) in apps {
        assert_eq!(server.get(&format!("/{name}/a.txt")).ok(), expected, "{name}");
    }
}
