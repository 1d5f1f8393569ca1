//! Real classes must never be rejected. `SERVAL_CORPUS=FOLDER` widens this from `java.base` to the whole JDK and
//! every jar in the folder.

use std::path::PathBuf;

use serval_classfile::{Content, FormatError, Name, Trust, VerifyFailure, parse, parse_shared};
use serval_image::Jar;

use crate::library::{IMAGE, Library};

fn is_class(path: &str) -> bool {
    path.ends_with(".class") && !path.ends_with("module-info.class")
}

#[test]
fn real_classes_pass() {
    let folder = std::env::var_os("SERVAL_CORPUS").map(PathBuf::from);
    let mut library = Library::default();
    let mut problems = Vec::new();
    let mut passed = 0;
    for (module, path) in
        IMAGE.entries().filter(|(module, path)| is_class(path) && (folder.is_some() || *module == "java.base"))
    {
        parse_shared(Content::from_owner(IMAGE.find(module, &path).unwrap()), Trust::Untrusted).unwrap();
        let class = library.load(&Name::from(path.trim_end_matches(".class"))).unwrap();
        match library.verify(&class) {
            Ok(()) => passed += 1,
            Err(failure) => problems.push(format!("{path}: {failure:?}")),
        }
    }
    let files = folder.iter().flat_map(|folder| folder.read_dir().unwrap()).map(|entry| entry.unwrap().path());
    for path in files.filter(|path| path.extension().is_some_and(|it| it == "jar") && !path.is_symlink()) {
        let mut names = Vec::new();
        let jar = Jar::open_listing(&path, |name| names.push(name.to_owned())).unwrap();
        let mut classes = Vec::new();
        for name in names.iter().filter(|name| is_class(name) && !name.starts_with("META-INF/")) {
            match parse(&jar.read(name).unwrap().unwrap(), Trust::Untrusted) {
                Ok(class) => classes.push(library.add(class)),
                Err(FormatError::UnsupportedVersion(_)) => {}
                Err(error) => problems.push(format!("{}: {error}", path.display())),
            }
        }
        for class in classes {
            match library.verify(&class) {
                Ok(()) => passed += 1,
                // A jar's dependencies may not be in the folder.
                Err(VerifyFailure::Loading(_)) => {}
                Err(failure) => problems.push(format!("{}: {failure}", path.display())),
            }
        }
    }
    println!("{passed} classes passed");
    assert_eq!(problems, [""; 0]);
    assert!(passed > 5000);
}
