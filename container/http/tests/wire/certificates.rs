//! Certificates that OpenSSL makes and rustls alone would misjudge, with OpenSSL as the client.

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

    /// Version 3, with the extensions that are given between spaces.
    fn issue(&self, name: &str, key: &str, signer: &str, extensions: &str) {
        let path = |file: &str| self.0.path().join(file);
        std::fs::write(path("extensions"), format!("subjectKeyIdentifier=hash\n{}", extensions.replace(' ', "\n")))
            .unwrap();
        self.openssl(&format!("req -new -newkey {key} -nodes -subj /CN={name} -keyout {name}.key -out request"), "");
        let said = self.openssl(&format!("x509 -req -in request -extfile extensions -out {name}.pem {signer}"), "");
        assert!(path(&format!("{name}.pem")).exists(), "{said}");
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

#[test]
fn takes_a_certificate_only_for_what_it_is_meant_for() {
    let folder = Folder(tempfile::tempdir().unwrap());
    let by = |issuer: &str| format!("-CA {issuer}.pem -CAkey {issuer}.key");
    let authority = "basicConstraints=CA:TRUE";
    folder.issue("root", P_256, "-signkey root.key", authority);
    let cases = [
        ("listed", "-signkey listed.key".to_owned(), authority, true),
        ("listed-leaf", "-signkey listed-leaf.key".to_owned(), "basicConstraints=CA:FALSE", true),
        ("listed-server", "-signkey listed-server.key".to_owned(), "extendedKeyUsage=serverAuth", false),
        ("listed-expired", "-signkey listed-expired.key -days 0".to_owned(), authority, false),
        ("unlisted", "-signkey unlisted.key".to_owned(), authority, false),
        ("of-a-listed-leaf", by("listed-leaf"), "", false),
        ("signs", by("root"), "keyUsage=critical,digitalSignature nsCertType=client", true),
        ("enciphers", by("root"), "keyUsage=critical,keyEncipherment", false),
        ("netscape-server", by("root"), "nsCertType=server", false),
        ("server", by("root"), "extendedKeyUsage=serverAuth", false),
        ("any-purpose", by("root"), "extendedKeyUsage=anyExtendedKeyUsage", true),
        ("unknown-extension", by("root"), "1.2.3.4=critical,ASN1:NULL", false),
        ("sha-1", by("root") + " -sha1", "", false),
        ("middle", by("root"), "basicConstraints=CA:TRUE certificatePolicies=critical,1.2.3.4", true),
        ("of-middle", by("middle"), "certificatePolicies=critical,1.2.3.4", true),
        ("no-issuer", by("root"), "basicConstraints=CA:TRUE keyUsage=digitalSignature", true),
        ("of-no-issuer", by("no-issuer"), "", false),
        ("of-a-leaf", by("signs"), "", false),
    ];
    cases.iter().for_each(|(name, signer, extensions, _)| folder.issue(name, P_256, signer, extensions));
    let join = |file: &str, names: &[&str]| {
        let read = |name| std::fs::read_to_string(folder.0.path().join(format!("{name}.pem"))).unwrap();
        std::fs::write(folder.0.path().join(file), names.iter().map(read).collect::<String>()).unwrap();
    };
    join("clients.pem", &["root", "listed", "listed-leaf", "listed-server", "listed-expired"]);
    join("chain.pem", &["middle", "no-issuer", "signs", "listed-leaf"]);
    // The expired one was valid for the second in which it was made.
    std::thread::sleep(Duration::from_secs(1));
    let settings = "[tls]\nport = 0\ncertificate = 'server.pem'\nkey = 'server.key'\nclient-ca = 'clients.pem'";
    let (server, _) = start_in(folder.0.path(), settings, Arc::new(TellsOfCertificate));
    for (name, _, _, is_taken) in cases {
        let client = format!("s_client -quiet -cipher DEFAULT:@SECLEVEL=0 -connect {}", server.tls_address().unwrap());
        let credentials = format!("-cert {name}.pem -key {name}.key -cert_chain chain.pem");
        let output = folder.openssl(&format!("{client} {credentials}"), &closing("/"));
        assert!(output.contains(if is_taken { "a known client" } else { "alert" }), "{name}\n{output}");
    }
}
