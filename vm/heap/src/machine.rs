//! How much memory the process may use.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use crate::layout::{MAX_HEAP_BYTES, MB};

pub fn default_max_bytes() -> usize {
    share_of_memory(25.0)
}

/// A heap size that is this percentage of the machine's memory, or of the control group's limit if that is less.
pub fn share_of_memory(percent: f64) -> usize {
    static AVAILABLE: LazyLock<usize> = LazyLock::new(|| {
        // SAFETY: `sysconf` only reads settings.
        let all = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES).saturating_mul(libc::sysconf(libc::_SC_PAGESIZE)) };
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        cgroup_limit(Path::new("/sys/fs/cgroup"), &membership).unwrap_or(usize::MAX).min(all as usize)
    });
    ((*AVAILABLE as f64 * percent / 100.0) as usize).clamp(8 * MB, MAX_HEAP_BYTES) / MB * MB
}

/// The lowest memory limit of the process's control groups and their ancestors, in either version of the hierarchy.
fn cgroup_limit(mount: &Path, membership: &str) -> Option<usize> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        // In a container the group's own folder may be mounted as the root, which is the last ancestor.
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(|group| fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok()).min()
    };
    membership.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(membership: &str, files: &[(&str, &str)]) -> Option<usize> {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        cgroup_limit(mount.path(), membership)
    }

    #[test]
    fn the_lowest_limit_on_the_way_to_the_root_counts() {
        assert_eq!(limit("0::/a/b\n", &[("a/b/memory.max", "max\n"), ("a/memory.max", "4096\n")]), Some(4096));
        assert_eq!(limit("0::/\n", &[("memory.max", "max\n")]), None);
        assert_eq!(limit("5:cpu:/x\n4:memory:/docker/1\n", &[("memory/memory.limit_in_bytes", "77\n")]), Some(77));
        assert_eq!(limit("", &[]), None);
    }
}
