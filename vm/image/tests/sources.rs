//! Reads the installed JDK's image, images that its `jlink` writes, and jars that its `jar` writes.

use std::fs;
use std::path::Path;
use std::process::Command;

use serval_image::{BootPath, Image, Jdk};

fn jdk() -> Jdk {
    Jdk::locate(None).unwrap_or_else(|error| panic!("{error}"))
}

fn run(tool: &str, arguments: &str, folder: &Path) {
    let mut command = Command::new(jdk().home().join("bin").join(tool));
    command.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]).args(arguments.split(' ')).current_dir(folder);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn finds_every_listed_resource_and_no_other() {
    let image = Image::open(jdk().image_path()).unwrap();
    assert!(image.entries().count() > 5000);
    for (module, path) in image.entries() {
        let content = image.find(module, &path).unwrap_or_else(|| panic!("{module}/{path}"));
        assert!(!path.ends_with(".class") || content.starts_with(b"\xca\xfe\xba\xbe"), "{module}/{path}");
        assert!(image.find(module, path + "~").is_none());
    }
    assert!(image.find("java.sql", "java/lang/Object.class").is_none());
}

#[test]
fn expands_compressed_images_and_names_an_unknown_compression() {
    let folder = tempfile::tempdir().unwrap();
    let plain = Image::open(jdk().image_path()).unwrap();
    let is_chosen = |path: &str| path.starts_with("java/lang/Object") || path.starts_with("java/util/concurrent/");
    for level in [1, 2] {
        let filter = "**/java/lang/Object*,**/java/util/concurrent/**";
        run(
            "jlink",
            &format!("--add-modules java.base --compress={level}:filter={filter} --output {level}"),
            folder.path(),
        );
        let path = Jdk::locate(Some(&folder.path().join(level.to_string()))).unwrap().image_path();
        let image = Image::open(&path).unwrap();
        for (module, path) in plain.entries().filter(|(_, path)| is_chosen(path)) {
            assert!(image.read(module, &path).unwrap() == plain.find(module, &path), "level {level}: {path}");
        }
    }
    let mut bytes = fs::read(folder.path().join("1/lib/modules")).unwrap();
    let name = bytes.windows(12).position(|window| window == b"\0compact-cp\0").unwrap();
    bytes[name + 1..][..10].copy_from_slice(b"newfangled");
    fs::write(folder.path().join("odd"), bytes).unwrap();
    let error = Image::open(folder.path().join("odd")).err().unwrap();
    assert!(error.to_string().contains("compression \"newfangled\""), "{error}");
}

#[test]
fn refuses_files_that_are_not_whole_images() {
    let folder = tempfile::tempdir().unwrap();
    let whole = Image::open(jdk().image_path()).unwrap().mapping();
    for (index, content) in [&[][..], &[7; 100], &whole[..20], &whole[..5000], &whole[..2_000_000]].iter().enumerate() {
        let path = folder.path().join(format!("modules{index}"));
        fs::write(&path, content).unwrap();
        assert!(Image::open(&path).err().unwrap().to_string().contains(&format!("modules{index}")));
    }
}

#[test]
fn boot_path_searches_folders_and_jars_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    for file in ["loose/p/A", "packed/p/A", "packed/p/B", "stored/p/B", "stored/p/C", "outside"] {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), file).unwrap();
    }
    run("jar", "cf packed.jar -C packed .", root);
    run("jar", "cf0 stored.jar -C stored .", root);
    let list = ["absent", "loose", "packed.jar", "stored.jar"].map(|entry| root.join(entry));
    let path = BootPath::new(std::env::join_paths(list).unwrap()).unwrap();
    for (name, content, entry) in
        [("p/A", "loose/p/A", "loose"), ("p/B", "packed/p/B", "packed.jar"), ("p/C", "stored/p/C", "stored.jar")]
    {
        assert_eq!(path.find(name).unwrap(), Some((content.into(), &*root.join(entry))));
    }
    for name in ["p/D", "p", "p/A/x", "../outside", root.join("outside").to_str().unwrap(), "nul\0"] {
        assert_eq!(path.find(name).unwrap(), None, "{name}");
    }
    assert!(BootPath::new(root.join("outside")).err().unwrap().to_string().contains("outside: not a jar"));
}
