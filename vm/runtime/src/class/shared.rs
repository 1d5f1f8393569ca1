//! Parsed and verified class files, shared by content between tenants: a reload pays only for the classes that changed.
//!
//! Only the first loader of each tenant takes part. Those never see each other's classes, so the verifier can still tell
//! classes apart by their files. Entries are weak, and last as long as some loader has the class.

use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serval_classfile::{ClassFile, Content, FormatError, Hierarchy, Trust, VerifyFailure, digest, parse_shared};

use super::{ClassCache, verdict};
use crate::Loader;

struct Entry {
    file: Weak<ClassFile>,
    /// Only for a class that came from no [`ClassCache`].
    verdict: Option<Arc<[u8]>>,
}

/// By digest. Of two files with one digest, the later takes the place.
static FILES: LazyLock<Mutex<FxHashMap<u64, Entry>>> = LazyLock::new(Mutex::default);

fn takes_part(loader: &Loader) -> bool {
    loader.tenant.get().is_some_and(|tenant| tenant.id == loader.id)
}

pub(super) fn parse(
    loader: &Loader,
    content: Content,
    trust: Trust,
    cache: Option<&ClassCache>,
) -> Result<Arc<ClassFile>, FormatError> {
    let cached = cache.and_then(|cache| cache.digest_of(&content));
    // Only a class that has passed the format check gets a verdict.
    let has_verdict = cache.zip(cached).is_some_and(|(cache, digest)| cache.contains(digest));
    let trust = if has_verdict && trust == Trust::Untrusted { Trust::Checked } else { trust };
    let parse = |content, digest| parse_shared(content, trust).map(|file| Arc::new(file.with_digest(digest)));
    if !takes_part(loader) {
        return parse(content, cached);
    }
    let key = cached.unwrap_or_else(|| digest(&content));
    let known = FILES.lock().get(&key).and_then(|entry| entry.file.upgrade());
    if let Some(file) =
        known.filter(|file| std::ptr::eq(&file.pool.file()[..], &content[..]) || file.pool.file()[..] == content[..])
    {
        return Ok(file);
    }
    let file = parse(content, Some(key))?;
    FILES.lock().insert(key, Entry { file: Arc::downgrade(&file), verdict: None });
    Ok(file)
}

/// Verifies a class, unless an earlier verdict holds.
pub(super) fn verify<H: Hierarchy>(
    loader: &Loader,
    file: &ClassFile,
    cache: Option<&ClassCache>,
    hierarchy: &mut H,
) -> Result<(), VerifyFailure<H::Error>> {
    if let Some(cache) = cache {
        if let Some(verdict) = verdict::verify(file, cache.get(file.digest()).as_deref(), hierarchy)? {
            cache.append(file.digest(), &verdict);
        }
    } else if takes_part(loader) {
        let earlier = FILES.lock().get(&file.digest()).and_then(|entry| entry.verdict.clone());
        if let Some(verdict) = verdict::verify(file, earlier.as_deref(), hierarchy)? {
            FILES.lock().entry(file.digest()).and_modify(|entry| entry.verdict = Some(verdict.into()));
        }
    } else {
        serval_classfile::verify(file, hierarchy)?;
    }
    Ok(())
}

/// Drops the entries of classes that have been unloaded.
pub(super) fn forget_unloaded() {
    FILES.lock().retain(|_, entry| entry.file.strong_count() > 0);
}
