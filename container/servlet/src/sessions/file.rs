//! The file in which an app's sessions wait while it does not run.
//!
//! Every later release has to read these formats. Numbers are big-endian, and a text follows its length in two bytes.
//!
//! | Format | Holds |
//! |---|---|
//! | 1 | The text `Serval sessions 1`. For each session a 1, its id as a text, three times in eight bytes each (created, last accessed, idle since), its timeout in four, and its values as in [`record::write_values`]. A 0 |
//! | 2 | The text `Serval sessions 2`. After each timeout a 1 if the session is new, or else a 0. Values may include the group that `serval.session.Passivation` describes |

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serval_webapp::sync_folder;

use super::record::{self, Head, read_array, read_flag};
use super::saved::{Place, SavedSessions};

const FORMAT_1: &str = "Serval sessions 1";
const FORMAT: &str = "Serval sessions 2";

/// Takes in the file's sessions, and deletes it: after a crash it would bring back sessions that have since ended. Their
/// values stay on disk until they are needed. A file that cannot be read whole, such as a later release's, is moved aside.
/// One that can be neither deleted nor moved gives no sessions.
pub fn consume(path: &Path, sessions: &mut SavedSessions) -> io::Result<()> {
    let mut found = Vec::new();
    let outcome = match File::open(path).and_then(|file| read(Arc::new(file), &mut found)) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(()),
        Err(error) => {
            let cause = match error.kind() {
                io::ErrorKind::UnexpectedEof => "the file is damaged or cut short".to_owned(),
                _ => error.to_string(),
            };
            let kept = move_aside(path)?;
            Err(io::Error::other(format!("{cause}; it is kept as {}", kept.file_name().unwrap_or_default().display())))
        }
        Ok(()) => {
            let kept =
                |error| io::Error::other(format!("they stay there unused, as the file cannot be deleted: {error}"));
            fs::remove_file(path).map_err(kept)?;
            sync_folder(folder_of(path))
        }
    };
    found.into_iter().for_each(|(id, head, place)| sessions.insert(&id, head, place));
    outcome
}

fn read(file: Arc<File>, found: &mut Vec<(String, Head, Place)>) -> io::Result<()> {
    let source = &mut BufReader::with_capacity(64 << 10, &*file);
    let format = read_text(source)?;
    if format != FORMAT && format != FORMAT_1 {
        return Err(io::Error::other(format!("the file is not in the format \"{FORMAT}\" or an earlier one")));
    }
    while read_flag(source)? {
        let id = read_text(source)?;
        let head = Head {
            created: i64::from_be_bytes(read_array(source)?),
            last_accessed: i64::from_be_bytes(read_array(source)?),
            idle_since: i64::from_be_bytes(read_array(source)?),
            max_inactive_seconds: i32::from_be_bytes(read_array(source)?),
            is_new: format != FORMAT_1 && read_flag(source)?,
        };
        let offset = source.stream_position()?;
        let length = record::skip_values(source)?;
        found.push((id, head, Place::Disk { file: file.clone(), offset, length }));
    }
    Ok(())
}

fn read_text(source: &mut impl Read) -> io::Result<String> {
    let mut bytes = vec![0; u16::from_be_bytes(read_array(source)?).into()];
    source.read_exact(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn move_aside(path: &Path) -> io::Result<PathBuf> {
    let mut kept = path.with_added_extension("unread");
    for number in 2.. {
        if !kept.exists() {
            break;
        }
        kept = path.with_added_extension(format!("unread-{number}"));
    }
    fs::rename(path, &kept)?;
    Ok(kept)
}

/// What to do if the disk fills up.
#[derive(Clone, Copy, PartialEq)]
pub enum Shortage {
    WriteNothing,
    KeepWhatFits,
}

/// A write that failed, and how many sessions are in the file all the same.
#[derive(Debug)]
pub struct Unsaved {
    pub cause: io::Error,
    pub kept: usize,
}

pub fn write(path: &Path, sessions: &SavedSessions, shortage: Shortage) -> Result<(), Unsaved> {
    let draft = path.with_added_extension("new");
    let attempt = || -> io::Result<Result<(), Unsaved>> {
        fs::create_dir_all(folder_of(path))?;
        let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        let mut ends = Vec::new();
        let outcome = match write_sessions(&file, sessions, &mut ends) {
            Ok(()) => Ok(()),
            Err(cause) => {
                let written = file.metadata()?.len();
                let kept = ends.partition_point(|&end| end < written);
                if kept == 0 || shortage == Shortage::WriteNothing {
                    return Err(cause);
                }
                file.write_all_at(&[0], ends[kept - 1])?;
                file.set_len(ends[kept - 1] + 1)?;
                Err(Unsaved { cause, kept })
            }
        };
        file.sync_all()?;
        // One that is there has not been consumed.
        if path.exists() {
            move_aside(path)?;
        }
        fs::rename(&draft, path)?;
        sync_folder(folder_of(path))?;
        Ok(outcome)
    };
    attempt().unwrap_or_else(|cause| {
        let _ = fs::remove_file(&draft);
        Err(Unsaved { cause, kept: 0 })
    })
}

/// Notes in `ends` where each session ends.
fn write_sessions(file: &File, sessions: &SavedSessions, ends: &mut Vec<u64>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, file);
    let mut end = 0;
    let mut put = |parts: &[&[u8]]| -> io::Result<u64> {
        for part in parts {
            out.write_all(part)?;
            end += part.len() as u64;
        }
        Ok(end)
    };
    let length_of = |text: &str| (text.len() as u16).to_be_bytes();
    put(&[&length_of(FORMAT), FORMAT.as_bytes()])?;
    for (id, head, place) in sessions.iter() {
        let times = [head.created, head.last_accessed, head.idle_since].map(i64::to_be_bytes);
        put(&[&[1], &length_of(id), id.as_bytes(), times.as_flattened()])?;
        ends.push(put(&[&head.max_inactive_seconds.to_be_bytes(), &[head.is_new.into()], &place.bytes()?])?);
    }
    put(&[&[0]])?;
    out.flush()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::super::record::Record;
    use super::*;

    #[test]
    fn a_file_that_is_cut_anywhere_gives_its_whole_sessions_and_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("app.sessions");
        let record = |number: i32| Record {
            head: Head {
                created: 1,
                last_accessed: 2,
                idle_since: 3,
                max_inactive_seconds: number,
                is_new: number == 1,
            },
            values: vec![("aé".into(), vec![number as u8; 3])],
        };
        let mut sessions = SavedSessions::new(folder.path().into());
        (1..=2).for_each(|number| sessions.put(&number.to_string(), record(number)).unwrap());
        write(&path, &sessions, Shortage::WriteNothing).unwrap();
        let whole = fs::read(&path).unwrap();

        for length in 0..=whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            let mut read = SavedSessions::new(folder.path().into());
            assert_eq!(consume(&path, &mut read).is_ok(), length == whole.len());
            assert_eq!(read.len() == 2, length >= whole.len() - 1);
            for number in 1..=2 {
                assert!(read.take(&number.to_string()).is_none_or(|it| it.unwrap() == record(number)));
            }
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), whole.len());
    }
}
