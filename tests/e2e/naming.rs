//! JNDI, resources and injection.

use std::sync::LazyLock;

use crate::apps::{Files, compile, maven, web_xml};
use crate::server::Server;

static APP: LazyLock<Files> = LazyLock::new(|| compile("naming/naming/Lookups.java").below("WEB-INF/classes"));

fn entry(name: &str, kind: &str, rest: &str) -> String {
    format!(
        "<env-entry><env-entry-name>{name}</env-entry-name><env-entry-type>{kind}</env-entry-type>{rest}</env-entry>"
    )
}

fn value(text: &str) -> String {
    format!("<env-entry-value>{text}</env-entry-value>")
}

#[test]
fn each_app_has_names_of_its_own() {
    let target = "<injection-target><injection-target-class>naming.Lookups</injection-target-class>\
        <injection-target-name>targeted</injection-target-name></injection-target>";
    let entries = [
        entry("greeting", "java.lang.String", &(value("hello") + target)),
        entry("limits/items", "java.lang.Integer", &value("15")),
        entry("limits/unit", "java.util.concurrent.TimeUnit", &value("DAYS")),
        entry("unset", "java.lang.String", ""),
        entry("loop", "java.lang.String", "<lookup-name>java:comp/env/pool</lookup-name>"),
        entry("pool", "java.lang.String", "<lookup-name>java:comp/env/loop</lookup-name>"),
    ];
    let context = "<Context>
        <Resource name='bean' type='naming.Lookups$Bean' factory='org.apache.naming.factory.BeanFactory' size='3' closeMethod='shutDown'/>
        <Resource name='made/sky' type='java.lang.String' factory='naming.Lookups$Factory' colour='blue'/>
        <Resource name='odd' type='naming.Lookups$Bean' factory='org.apache.naming.factory.BeanFactory' colour='red'/>
    </Context>";
    let mut server = Server::new();
    server.configure("[apps.one.environment]\n'limits/items' = 50\n'naming.Lookups/fromServer' = 7");
    let one = APP.clone().with("WEB-INF/web.xml", web_xml(&entries.concat())).with("META-INF/context.xml", context);
    server.write("webapps/one.war", one.zip());
    server.write("webapps/two.war", APP.zip());
    let broken = web_xml(&entry("size", "java.lang.Long", &value("many")));
    server.write("webapps/broken.war", APP.clone().with("WEB-INF/web.xml", broken).zip());
    server.start(&[]);
    for (path, expected) in [
        ("/one/injected", "50 default hello 7 hello"),
        ("/one/find?java:comp/env/limits/items", "Integer 50"),
        ("/one/find?java:/comp/env/limits/unit", "TimeUnit DAYS"),
        ("/one/find?java:comp/env/alias", "String hello"),
        ("/one/find?java:comp/env/bean", "Bean of size 3"),
        ("/one/find?java:comp/env/made/sky", "String sky is blue"),
        ("/one/find?java:comp/env/odd", "has no property colour"),
        ("/one/find?java:comp/env/loop", "LinkLoopException"),
        ("/one/list?java:comp/env/limits", "[items, unit]"),
        ("/one/bind?java:comp/env/new", "read only"),
        ("/one/bind?own", "bound"),
        ("/one/bind?own", "NameAlreadyBoundException"),
        ("/two/find?own", "NameNotFoundException"),
        ("/two/find?java:comp/env/greeting", "NameNotFoundException"),
        ("/two/injected", "0 default null 0 null"),
    ] {
        let answer = server.get(path).ok();
        assert!(answer.contains(expected), "{path}: {answer}");
    }
    server.await_error("broken", "the environment entry size");
    server.api("POST", "/api/apps/one/reload");
    server.await_only_generation("one");
    assert_eq!(server.log().matches("the bean is shut down").count(), 1);
    assert!(server.get("/one/find?own").ok().contains("NameNotFoundException"));
}

#[test]
fn data_sources_are_pooled_and_go_with_their_generation() {
    let context = "<Context>
        <Resource name='jdbc/own' type='javax.sql.DataSource' driverClassName='org.h2.Driver' url='jdbc:h2:mem:replaced'
            factory='org.apache.tomcat.jdbc.pool.DataSourceFactory' maxActive='1' maxWait='10' initialSize='1'
            timeBetweenEvictionRunsMillis='20' jdbcInterceptors='ConnectionState'/>
        <ResourceLink name='jdbc/linked' global='shared' type='javax.sql.DataSource'/>
        <Resource name='jdbc/absent' type='javax.sql.DataSource' driverClassName='no.Driver' url='jdbc:no'/>
    </Context>";
    let vendor = "<data-source><name>java:app/vendor</name><class-name>org.h2.jdbcx.JdbcDataSource</class-name>\
        <url>jdbc:h2:mem:vendor</url></data-source>";
    let h2 = maven("tests/apps/maven", "h2/target/h2/WEB-INF/lib/h2-2.3.232.jar");
    let app = APP.clone().with("WEB-INF/lib/h2.jar", h2).with("META-INF/context.xml", context);
    let mut server = Server::new();
    server.configure(
        "[resources.shared]\nurl = 'jdbc:h2:mem:shared'\n[apps.db.resources.'jdbc/own']\nurl = 'jdbc:h2:mem:${name}'",
    );
    server.write("webapps/db.war", app.with("WEB-INF/web.xml", web_xml(vendor)).zip());
    server.start(&["-Dname=own"]);
    for _ in 0..2 {
        assert_eq!(server.get("/db/pool?java:comp/env/jdbc/own").ok(), "one of jdbc:h2:mem:own");
        assert_eq!(server.get("/db/pool?java:comp/env/jdbc/linked").ok(), "two of jdbc:h2:mem:shared");
        assert_eq!(server.get("/db/pool?java:app/vendor").ok(), "two of jdbc:h2:mem:vendor");
        assert!(server.get("/db/pool?java:comp/env/jdbc/absent").ok().contains("ClassNotFoundException: no.Driver"));
        server.api("POST", "/api/apps/db/reload");
        server.await_only_generation("db");
    }
    assert!(server.log().contains("the attribute jdbcInterceptors of the resource jdbc/own is ignored"));
}
