//! How much memory and how many processors the process may use.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use crate::layout::{MAX_HEAP_BYTES, MB};

const CGROUP_MOUNT: &str = "/sys/fs/cgroup";
/// A machine is small if half of its memory is less than this. No other gets a smaller heap by default.
const SMALL_HEAP_BYTES: usize = 126 * MB;

/// The percentages of the machine's memory that the heap may take, where they are not HotSpot's defaults.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryShares {
    pub usual: Option<f64>,
    pub on_small_machine: Option<f64>,
}

impl MemoryShares {
    /// The heap's limit on this machine, or in this control group if that has less memory.
    pub fn max_heap_bytes(self) -> usize {
        static MEMORY: LazyLock<usize> = LazyLock::new(|| {
            // SAFETY: `sysconf` only reads settings.
            let all = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES).saturating_mul(libc::sysconf(libc::_SC_PAGESIZE)) };
            memory_limit(Path::new(CGROUP_MOUNT), &MEMBERSHIP).unwrap_or(usize::MAX).min(all as usize)
        });
        self.of(*MEMORY).min(mappable_bytes() / 4).clamp(8 * MB, MAX_HEAP_BYTES) / MB * MB
    }

    pub fn usual_percent(self) -> f64 {
        self.usual.unwrap_or(25.0)
    }

    pub fn small_machine_percent(self) -> f64 {
        self.on_small_machine.unwrap_or(50.0)
    }

    fn of(self, memory_bytes: usize) -> usize {
        let share = |percent: f64| (memory_bytes as f64 * percent / 100.0) as usize;
        let (usual, small) = (share(self.usual_percent()), share(self.small_machine_percent()));
        match (self.usual, self.on_small_machine) {
            (_, Some(_)) if small < SMALL_HEAP_BYTES => small,
            (Some(_), _) => usual,
            (None, _) => usual.max(small.min(SMALL_HEAP_BYTES)),
        }
    }
}

/// How much writable memory the process can map, touched or not.
pub(crate) fn mappable_bytes() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| {
        // Mapped files, and the addresses that classes and code may grow into, are allowed the other half.
        let addresses = resource_limit(libc::RLIMIT_AS) / 2;
        addresses.min(resource_limit(libc::RLIMIT_DATA)).min(commit_limit().unwrap_or(usize::MAX))
    });
    *BYTES
}

fn resource_limit(resource: libc::__rlimit_resource_t) -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it writes only `limit`.
    unsafe { libc::getrlimit(resource, &mut limit) };
    limit.rlim_cur as usize
}

/// What the kernel promises to all processes together, if it does not overcommit.
fn commit_limit() -> Option<usize> {
    const STRICT: usize = 2;
    read_number(Path::new("/proc/sys/vm/overcommit_memory")).filter(|mode| *mode == STRICT)?;
    let figures = fs::read_to_string("/proc/meminfo").ok()?;
    let line = figures.lines().find_map(|line| line.strip_prefix("CommitLimit:"))?;
    let kilobytes: usize = line.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes << 10)
}

/// The processors that the process may run on, or as many as it takes to use up its control group's quota.
pub fn processors() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        let allowed = affinity().unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        processor_limit(Path::new(CGROUP_MOUNT), &MEMBERSHIP).unwrap_or(usize::MAX).min(allowed).max(1)
    });
    *COUNT
}

fn affinity() -> Option<usize> {
    // SAFETY: zero is an empty set, and the call writes no more than its size.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        (libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0).then(|| libc::CPU_COUNT(&set) as usize)
    }
}

static MEMBERSHIP: LazyLock<String> = LazyLock::new(|| fs::read_to_string("/proc/self/cgroup").unwrap_or_default());

#[derive(Clone, Copy)]
enum CgroupVersion {
    One,
    Two,
}

fn memory_limit(mount: &Path, membership: &str) -> Option<usize> {
    lowest_limit(mount, membership, "memory", |group, version| match version {
        CgroupVersion::One => read_number(&group.join("memory.limit_in_bytes")),
        CgroupVersion::Two => read_number(&group.join("memory.max")),
    })
}

fn processor_limit(mount: &Path, membership: &str) -> Option<usize> {
    lowest_limit(mount, membership, "cpu", |group, version| {
        let (quota, period): (usize, usize) = match version {
            CgroupVersion::One => {
                (read_number(&group.join("cpu.cfs_quota_us"))?, read_number(&group.join("cpu.cfs_period_us"))?)
            }
            CgroupVersion::Two => {
                let text = fs::read_to_string(group.join("cpu.max")).ok()?;
                let (quota, period) = text.trim().split_once(' ')?;
                (quota.parse().ok()?, period.parse().ok()?)
            }
        };
        (period > 0).then(|| quota.div_ceil(period))
    })
}

/// The lowest limit of the process's control groups and their ancestors, in either version of the hierarchy.
fn lowest_limit(
    mount: &Path,
    membership: &str,
    controller: &str,
    limit_in: impl Fn(&Path, CgroupVersion) -> Option<usize>,
) -> Option<usize> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, version) = match controllers {
            "" => (mount.to_owned(), CgroupVersion::Two),
            _ if controllers.split(',').any(|name| name == controller) => (mount.join(controller), CgroupVersion::One),
            _ => return None,
        };
        // In a container the group's own folder may be mounted as the root, which is the last ancestor.
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(|group| limit_in(&root.join(group), version)).min()
    };
    membership.lines().filter_map(limit_of).min()
}

/// `None` also for the words and negative numbers that stand for no limit.
fn read_number(file: &Path) -> Option<usize> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(find: fn(&Path, &str) -> Option<usize>, membership: &str, files: &[(&str, &str)]) -> Option<usize> {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        find(mount.path(), membership)
    }

    #[test]
    fn the_lowest_limit_on_the_way_to_the_root_counts() {
        let limit = |membership, files| limit(memory_limit, membership, files);
        assert_eq!(limit("0::/a/b\n", &[("a/b/memory.max", "max\n"), ("a/memory.max", "4096\n")]), Some(4096));
        assert_eq!(limit("0::/\n", &[("memory.max", "max\n")]), None);
        assert_eq!(limit("5:cpu:/x\n4:memory:/docker/1\n", &[("memory/memory.limit_in_bytes", "77\n")]), Some(77));
        assert_eq!(limit("", &[]), None);
    }

    #[test]
    fn a_part_of_a_processor_counts_as_one() {
        let new = |quota| limit(processor_limit, "0::/\n", &[("cpu.max", quota)]);
        assert_eq!(new("150000 100000\n"), Some(2));
        assert_eq!(new("200000 100000\n"), Some(2));
        assert_eq!(new("10000 100000\n"), Some(1));
        assert_eq!(new("max 100000\n"), None);
        let old = |quota| {
            let files = [("cpu/cpu.cfs_quota_us", quota), ("cpu/cpu.cfs_period_us", "100000\n")];
            limit(processor_limit, "3:cpu,cpuacct:/docker/1\n", &files)
        };
        assert_eq!(old("250000\n"), Some(3));
        assert_eq!(old("-1\n"), None);
    }

    #[test]
    fn a_small_machine_gives_the_heap_a_larger_share() {
        let heap = |usual, on_small_machine, memory| MemoryShares { usual, on_small_machine }.of(memory * MB) / MB;
        assert_eq!([200, 400, 1000].map(|memory| heap(None, None, memory)), [100, 126, 250]);
        assert_eq!(heap(Some(75.0), None, 200), 150);
        assert_eq!([100, 1000].map(|memory| heap(Some(75.0), Some(60.0), memory)), [60, 750]);
    }
}
