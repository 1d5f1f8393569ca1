//! The JDK's `lib/modules` file (jimage): a perfect hash table of names, then the resources.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::Mmap;

use crate::{compression, damaged, in_file};

/// An open image. It stays mapped until the process ends, so that classes can borrow from it.
#[derive(Clone, Copy)]
pub struct Image {
    file: &'static [u8],
    /// For each hash bucket: zero if empty, a complemented index, or the seed of a second hash.
    redirects: &'static [[u8; 4]],
    /// Where each resource's attributes start in `locations`.
    offsets: &'static [[u8; 4]],
    locations: &'static [u8],
    strings: &'static [u8],
    resources: &'static [u8],
}

const MAGIC: u32 = 0xcafe_dada;
const VERSION: u32 = 1 << 16;
const HASH_PRIME: u32 = 0x0100_0193;

/// The attributes of one resource. The first four are offsets of strings.
#[derive(Clone, Copy)]
struct Location {
    module: usize,
    parent: usize,
    base: usize,
    extension: usize,
    offset: usize,
    /// Zero for a resource that is stored as it is.
    compressed_size: usize,
    size: usize,
}

impl Image {
    /// Fails if the file is no image, is cut short, or is compressed in a way that is not understood.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Image> {
        let open = || {
            // SAFETY: the mapping is only read. Like HotSpot, Serval relies on a JDK being updated by replacing its
            // files, not by writing into them.
            let map = unsafe { Mmap::map(&File::open(&path)?) }?;
            let image = Image::from_bytes(Box::leak(Box::new(map)))?;
            image.read("java.base", "java/lang/Object.class")?.ok_or_else(|| damaged("the image lacks java.base"))?;
            Ok(image)
        };
        open().map_err(in_file(path.as_ref()))
    }

    fn from_bytes(file: &'static [u8]) -> io::Result<Image> {
        let mut rest = file;
        let mut take = |size: usize| rest.split_off(..size).ok_or_else(|| damaged("the module image is cut short"));
        let header = take(28)?.as_chunks().0;
        let [magic, version, _flags, _count, buckets, locations, strings] =
            std::array::from_fn(|i| u32::from_le_bytes(header[i]));
        if magic != MAGIC || buckets == 0 {
            return Err(damaged("not a little-endian module image"));
        }
        if version != VERSION {
            return Err(damaged(format!("module image version {}.{} is not supported", version >> 16, version as u16)));
        }
        Ok(Image {
            file,
            redirects: take(4 * buckets as usize)?.as_chunks().0,
            offsets: take(4 * buckets as usize)?.as_chunks().0,
            locations: take(locations as usize)?,
            strings: take(strings as usize)?,
            resources: rest,
        })
    }

    /// The whole file, which the JDK's own image reader takes as a direct buffer.
    pub fn mapping(&self) -> &'static [u8] {
        self.file
    }

    /// A resource such as (`java.base`, `java/lang/Object.class`). A damaged one counts as absent; `read` says why.
    pub fn find(&self, module: impl AsRef<[u8]>, path: impl AsRef<[u8]>) -> Option<Cow<'static, [u8]>> {
        self.read(module, path).ok()?
    }

    pub fn read(&self, module: impl AsRef<[u8]>, path: impl AsRef<[u8]>) -> io::Result<Option<Cow<'static, [u8]>>> {
        self.locate(module.as_ref(), path.as_ref()).map(|location| self.content(location)).transpose()
    }

    /// The module and path of every resource, in no particular order.
    pub fn entries(&self) -> impl Iterator<Item = (&'static str, String)> {
        (0..self.offsets.len()).filter_map(|index| {
            let location = self.location(index)?;
            let module = str::from_utf8(self.string(location.module)).ok()?;
            let path = String::from_utf8(self.path(location).concat()).ok()?;
            (!matches!(module, "" | "modules" | "packages")).then_some((module, path))
        })
    }

    fn locate(&self, module: &[u8], path: &[u8]) -> Option<Location> {
        let bucket = |seed: u32| {
            let mix = |hash, part: &[u8]| {
                part.iter().fold(hash, |hash: u32, &it| hash.wrapping_mul(HASH_PRIME) ^ u32::from(it))
            };
            ([b"/", module, b"/", path].into_iter().fold(seed, mix) & 0x7fff_ffff) as usize % self.redirects.len()
        };
        let location = self.location(match i32::from_le_bytes(self.redirects[bucket(HASH_PRIME)]) {
            0 => return None,
            index @ ..0 => !index as usize,
            seed => bucket(seed as u32),
        })?;
        let rest = self.path(location).iter().try_fold(path, |rest, part| rest.strip_prefix(*part))?;
        (rest.is_empty() && self.string(location.module) == module).then_some(location)
    }

    fn location(&self, index: usize) -> Option<Location> {
        let mut bytes = self.locations.get(u32::from_le_bytes(*self.offsets.get(index)?) as usize..)?;
        let mut values = [0; 8];
        // Each attribute is a byte of kind and length, then a big-endian value. Kind zero ends the list.
        while let &head @ 8.. = bytes.split_off_first()? {
            let value = bytes.split_off(..=usize::from(head & 7))?;
            *values.get_mut(usize::from(head >> 3))? = compression::big_endian(0, value);
        }
        let [_, module, parent, base, extension, offset, compressed_size, size] = values;
        Some(Location { module, parent, base, extension, offset, compressed_size, size })
    }

    fn path(&self, location: Location) -> [&'static [u8]; 5] {
        let [parent, base, extension] = [location.parent, location.base, location.extension].map(|it| self.string(it));
        [
            parent,
            if parent.is_empty() { b"" } else { b"/" },
            base,
            if extension.is_empty() { b"" } else { b"." },
            extension,
        ]
    }

    pub(crate) fn string(&self, offset: usize) -> &'static [u8] {
        let rest = self.strings.get(offset..).unwrap_or_default();
        rest.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    fn content(&self, location: Location) -> io::Result<Cow<'static, [u8]>> {
        let is_compressed = location.compressed_size != 0;
        let size = if is_compressed { location.compressed_size } else { location.size };
        let stored = self.resources.get(location.offset..).and_then(|rest| rest.get(..size));
        let stored = stored.ok_or_else(|| damaged("the module image is cut short"))?;
        if is_compressed { compression::expand(self, stored) } else { Ok(stored.into()) }
    }
}
