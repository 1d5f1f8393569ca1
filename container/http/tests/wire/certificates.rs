//! Certificates that OpenSSL makes and rustls alone would not take, with OpenSSL as the client.

use std::process::{Command, Stdio};

use super::*;

const P_256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
const P_521: &str = "ec -pkeyopt ec_paramgen_curve:P-521";

struct Folder(tempfile::TempDir);

impl Folder {
    /// Gives all that it printed.
    fn openssl(&self, arguments: &str, input: &str) -> String {
        let mut command = Command::new("openssl");
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    }

    fn authority(&self, name: &str, subject: &str, signer: &str) {
        let files = format!("-keyout {name}.key -out {name}.pem");
        self.openssl(&format!("req -x509 -newkey {P_521} -nodes -subj /CN={subject} {files} {signer}"), "");
    }

    fn version_1(&self, name: &str, key: &str, issuer: &str) {
        self.openssl(&format!("req -new -newkey {key} -nodes -subj /CN={name} -keyout {name}.key -out request"), "");
        // Since OpenSSL 3.2 it must be asked for.
        let is_recent = self.openssl("req -help", "").contains("-x509v1");
        let sign = if is_recent { "req -x509v1 -config /dev/null" } else { "x509 -req" };
        self.openssl(&format!("{sign} -in request -CA {issuer}.pem -CAkey {issuer}.key -out {name}.pem"), "");
        let text = self.openssl(&format!("x509 -in {name}.pem -noout -text"), "");
        assert!(text.contains("Version: 1 "), "{text}");
    }
}

struct TellsOfCertificate;

impl App for TellsOfCertificate {
    fn serve(self: Arc<Self>, request: Request) -> Reply {
        let is_known = request.connection.tls.as_ref().is_some_and(|tls| !tls.client_certificates.is_empty());
        Reply::Now(text(if is_known { "a known client" } else { "a stranger" }))
    }
}

#[test]
fn takes_version_1_and_p_521_but_no_forgery() {
    let folder = Folder(tempfile::tempdir().unwrap());
    folder.authority("root", "root", "");
    folder.authority("middle", "middle", "-CA root.pem -CAkey root.key");
    folder.authority("impostor", "root", "");
    for (name, key, issuer) in [
        ("server", P_521, "root"),
        ("direct", P_521, "root"),
        ("indirect", P_256, "middle"),
        ("forged", P_256, "impostor"),
        ("of-a-client", P_256, "direct"),
    ] {
        folder.version_1(name, key, issuer);
    }
    let settings = |key| format!("[tls]\nport = 0\ncertificate = 'server.pem'\nkey = '{key}'\nclient-ca = 'root.pem'");
    let (server, _) = start_in(folder.0.path(), &settings("server.key"), Arc::new(TellsOfCertificate));
    for version in ["-tls1_2", "-tls1_3"] {
        for (credentials, expected) in [
            ("", "a stranger"),
            ("-cert direct.pem -key direct.key", "a known client"),
            ("-cert indirect.pem -key indirect.key -cert_chain middle.pem", "a known client"),
            ("-cert indirect.pem -key indirect.key", "alert"),
            ("-cert forged.pem -key forged.key", "alert"),
            ("-cert of-a-client.pem -key of-a-client.key -cert_chain direct.pem", "alert"),
        ] {
            let address = server.tls_address().unwrap();
            let client = format!("s_client -quiet -verify_return_error -CAfile root.pem -connect {address} {version}");
            let output = folder.openssl(&format!("{client} {credentials}"), &closing("/"));
            assert!(output.contains(expected), "{version} {credentials}\n{output}");
        }
    }
    let mismatched: Settings =
        toml::from_str(&format!("address = '127.0.0.1'\nport = 0\n{}", settings("direct.key"))).unwrap();
    let error = Server::bind(&mismatched, folder.0.path(), Router::default()).err().unwrap().to_string();
    assert!(error.contains("server.pem") && error.contains("KeyMismatch"), "{error}");
}
