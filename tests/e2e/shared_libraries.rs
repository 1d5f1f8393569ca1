//! What the jars in `lib/` bring to every app.

use crate::apps::PLUGINS;
use crate::server::Server;

#[test]
fn an_initializer_hears_of_the_classes_in_lib() {
    let mut server = Server::new();
    server.write("lib/plugins.jar", PLUGINS.zip());
    server.write("webapps/app/index.jsp", "${applicationScope.handled}");
    server.start(&[]);
    assert_eq!(server.get("/app/").ok(), "[Child, Grandchild, MarkedMethod]");
}
