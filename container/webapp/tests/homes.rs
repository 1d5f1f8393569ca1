//! An archive's home after what a crash or a restore does to it.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use serval_webapp::*;
use tempfile::TempDir;

struct Bench {
    base: TempDir,
    reader: Reader,
    homes: Homes,
}

impl Bench {
    fn new() -> Bench {
        let base = tempfile::tempdir().unwrap();
        let reader = Reader::new(&base.path().join("work"), &base.path().join("lib"), ArchiveLimits::default(), &[]);
        Bench { homes: Homes::new(&base.path().join("data"), "app"), reader: reader.unwrap(), base }
    }

    /// Gives the root of an archive with these files.
    fn unpack(&self, files: &[(&str, &[u8])]) -> PathBuf {
        self.read(files).0.document_roots.remove(0)
    }

    fn read(&self, files: &[(&str, &[u8])]) -> (WebApp, Files) {
        let path = self.base.path().join("app.war");
        let mut archive = rawzip::ZipArchiveWriter::new(fs::File::create(&path).unwrap());
        for (name, contents) in files {
            let (mut entry, config) = archive.new_file(*name).start().unwrap();
            let mut writer = config.wrap(&mut entry);
            writer.write_all(contents).unwrap();
            let descriptor = writer.finish().unwrap().1;
            entry.finish(descriptor).unwrap();
        }
        archive.finish().unwrap();
        let (format, overrides) = (Format::War, &Overrides::default());
        let request =
            Request { path: &path, format, parts: None, properties: &|_| None, overrides, find_duplicates: false };
        self.reader.read_into(&request, &self.homes).app.unwrap()
    }
}

const FILES: &[(&str, &[u8])] = &[("changed", b"old"), ("deleted", b"old"), ("plain", b"whole")];

#[test]
fn the_order_of_entries_does_not_matter_but_contents_with_equal_checksums_do() {
    let bench = Bench::new();
    assert_eq!(bench.unpack(FILES), bench.unpack(&[FILES[2], FILES[0], FILES[1]]));
    let [first, second] = [b"one", b"two"].map(|text| [&text[..], &rawzip::crc32(text).to_le_bytes()].concat());
    assert_eq!(rawzip::crc32(&first), rawzip::crc32(&second));
    assert_ne!(bench.unpack(&[("firmware", &first)]), bench.unpack(&[("firmware", &second)]));
}

#[test]
fn a_file_that_a_power_cut_has_emptied_is_unpacked_again_and_written_ones_are_spared() {
    let bench = Bench::new();
    let root = bench.unpack(FILES);
    fs::write(root.join("changed"), "").unwrap();
    fs::remove_file(root.join("deleted")).unwrap();
    // A power cut leaves the file's times as they were, so the manifest is made to agree with the new ones.
    fs::write(root.join("plain"), "").unwrap();
    let path = root.with_file_name("manifest");
    let mut manifest: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    manifest["files"]["plain"]["changed"] = serde_json::json!(Stamp::of(&root.join("plain")).unwrap().changed());
    fs::write(path, manifest.to_string()).unwrap();

    bench.unpack(FILES);
    let read = |name| fs::read_to_string(root.join(name)).ok();
    assert_eq!(["changed", "deleted", "plain"].map(read), [Some(String::new()), None, Some("whole".to_owned())]);
}

#[test]
fn without_its_manifest_a_home_that_has_run_keeps_every_file_and_another_is_unpacked_anew() {
    for (has_run, expected) in [(true, "new"), (false, "old")] {
        let bench = Bench::new();
        let root = bench.unpack(FILES);
        fs::write(root.join("changed"), "new").unwrap();
        fs::remove_file(root.with_file_name("manifest")).unwrap();
        if !has_run {
            fs::remove_dir(root.with_file_name("temp")).unwrap();
        }
        bench.unpack(FILES);
        assert_eq!(fs::read_to_string(root.join("changed")).unwrap(), expected);
    }
}

#[test]
fn setting_aside_follows_no_link_that_the_app_has_made() {
    let bench = Bench::new();
    let (root, outside) = (bench.unpack(&[("images/logo", b"logo")]), bench.base.path().join("images"));
    fs::rename(root.join("images"), &outside).unwrap();
    std::os::unix::fs::symlink(&outside, root.join("images")).unwrap();
    let kept = bench.homes.set_aside(&bench.homes.idle().unwrap()[0]).unwrap().unwrap();
    assert!(kept.join("app/images").is_symlink() && outside.join("logo").exists());
}

#[test]
fn a_home_stays_while_another_server_runs_from_it() {
    let bench = Bench::new();
    let (_, files) = bench.read(FILES);
    let (key, index) = (files.content_key().to_owned(), files.temp_folder().join("index"));
    fs::write(&index, "").unwrap();
    let other_servers = Homes::new(&bench.base.path().join("data"), "app");
    assert!(other_servers.set_aside(&key).unwrap().is_none() && index.exists());
    drop(files);
    assert!(other_servers.set_aside(&key).unwrap().unwrap().join("temp/index").exists());
}
