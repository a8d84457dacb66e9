//! What the machine lets this process use.

use std::fs;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use rustix::fs::Access;
use rustix::process::{Resource, getrlimit};

/// The bytes that this process could still take: what the machine has available, within the limits
/// of every cgroup above the process and of `ulimit`. Cached files count as free.
pub fn free_memory() -> u64 {
    let root = Path::new("/");
    let machine = kilobytes(&root.join("proc/meminfo"), "MemAvailable:");
    let limits = [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current);
    let limits = limits.into_iter().chain([cgroup_headroom(root)]).flatten();
    limits.fold(machine.unwrap_or_else(|| physical_memory() / 2), u64::min)
}

/// The most bytes that this process has had resident. On Linux, what its parent had is left out.
pub fn peak_memory() -> u64 {
    kilobytes(Path::new("/proc/self/status"), "VmHWM:").unwrap_or_else(|| {
        // SAFETY: zeros are a valid `rusage`, and the call only fills it in.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &mut usage);
            usage
        };
        usage.ru_maxrss as u64 * if cfg!(target_vendor = "apple") { 1 } else { 1024 }
    })
}

/// Where to spill: `TMPDIR` or `/tmp`, but `/var/tmp` where spilling there would use memory.
pub fn default_temp_dir() -> PathBuf {
    let usual = std::env::var_os("TMPDIR").filter(|dir| !dir.is_empty());
    prefer_disk(usual.map_or("/tmp".into(), PathBuf::from), Path::new("/var/tmp"))
}

/// How many files this process may have open.
pub fn open_file_limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Reads a size such as `256M` or `1.5G`. Units are powers of 1024; a bare number is bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let unit = text.trim()[number.len()..].to_ascii_lowercase();
    let binary = match unit.as_bytes() {
        [prefix @ (b'k' | b'm' | b'g' | b't')] | [prefix @ (b'k' | b'm' | b'g' | b't'), b'b'] => {
            format!("{number}{}ib", char::from(*prefix))
        }
        _ => format!("{number}{unit}"),
    };
    let size = binary.parse::<ByteSize>().ok().filter(|size| size.as_u64() < u64::MAX);
    size.map(|size| size.as_u64())
        .ok_or_else(|| format!("{text:?} is not a size; write one like 256M or 4G"))
}

fn prefer_disk(usual: PathBuf, other: &Path) -> PathBuf {
    let usable = || !is_in_memory(other) && rustix::fs::access(other, Access::WRITE_OK).is_ok();
    if is_in_memory(&usual) && usable() { other.into() } else { usual }
}

fn is_in_memory(dir: &Path) -> bool {
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58f6;
    rustix::fs::statfs(dir).is_ok_and(|found| matches!(found.f_type as u32, TMPFS | RAMFS))
}

fn physical_memory() -> u64 {
    // SAFETY: the call takes and returns integers only.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    pages.max(0) as u64 * rustix::param::page_size() as u64
}

fn kilobytes(file: &Path, name: &str) -> Option<u64> {
    Some(entry(&read(file)?, name)? * 1024)
}

/// The number after `name`, in lines of names and numbers.
fn entry(lines: &str, name: &str) -> Option<u64> {
    lines.lines().find_map(|line| {
        let mut words = line.split_ascii_whitespace();
        (words.next()? == name).then(|| words.next()?.parse().ok())?
    })
}

fn read(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(file).ok()?).into_owned())
}

/// The names that one version of cgroups gives to the same things.
struct CgroupVersion {
    file_system: &'static str,
    /// In `/proc/self/cgroup` and among the mount's options. Version 2 names none.
    controller: &'static str,
    limits: &'static [&'static str],
    usage: &'static str,
    /// The entries of `memory.stat` that the kernel frees under pressure.
    reclaimable: &'static [&'static str],
}

const CGROUP_VERSIONS: [CgroupVersion; 2] = [
    CgroupVersion {
        file_system: "cgroup",
        controller: "memory",
        limits: &["memory.limit_in_bytes"],
        usage: "memory.usage_in_bytes",
        reclaimable: &["total_active_file", "total_inactive_file"],
    },
    CgroupVersion {
        file_system: "cgroup2",
        controller: "",
        limits: &["memory.max", "memory.high"],
        usage: "memory.current",
        reclaimable: &["active_file", "inactive_file", "slab_reclaimable"],
    },
];

/// The least room under any limit of the process's cgroups, on the system mounted at `root`.
fn cgroup_headroom(root: &Path) -> Option<u64> {
    let groups = read(&root.join("proc/self/cgroup"))?;
    let mounts = read(&root.join("proc/self/mountinfo"))?;
    let least = |version: &CgroupVersion| {
        let (mount, group) = version.locate(&groups, &mounts)?;
        let mount = root.join(mount.trim_start_matches('/'));
        group.ancestors().filter_map(|group| version.headroom(&mount.join(group))).min()
    };
    CGROUP_VERSIONS.iter().filter_map(least).min()
}

impl CgroupVersion {
    /// The hierarchy's mount point, and the process's group below it.
    fn locate<'a>(&self, groups: &'a str, mounts: &'a str) -> Option<(&'a str, &'a Path)> {
        let lists_controller = |list: &str| list.split(',').any(|name| name == self.controller);
        let group = groups.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            lists_controller(controllers).then_some(Path::new(group))
        })?;
        mounts.lines().rev().find_map(|line| {
            let (mount, source) = line.split_once(" - ")?;
            let (file_system, options) = (source.split(' ').next()?, source.rsplit(' ').next()?);
            if file_system != self.file_system
                || !(self.controller.is_empty() || lists_controller(options))
            {
                return None;
            }
            // A container sees only its own part of the hierarchy, from `top` down.
            let mut fields = mount.split(' ').skip(3);
            let (top, point) = (fields.next()?, fields.next()?);
            Some((point, group.strip_prefix(top).unwrap_or(Path::new(""))))
        })
    }

    fn headroom(&self, group: &Path) -> Option<u64> {
        let number = |name: &str| read(&group.join(name))?.trim().parse::<u64>().ok();
        // Version 1 shows no limit as a huge one.
        let limit = self
            .limits
            .iter()
            .filter_map(|name| number(name))
            .min()
            .filter(|&limit| limit < 1 << 62)?;
        let stat = read(&group.join("memory.stat")).unwrap_or_default();
        let reclaimable = self.reclaimable.iter().filter_map(|name| entry(&stat, name)).sum();
        Some(limit.saturating_sub(number(self.usage).unwrap_or(0).saturating_sub(reclaimable)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headroom_of(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        cgroup_headroom(root.path())
    }

    #[test]
    fn the_tightest_cgroup_above_the_process_counts() {
        let mut files = vec![
            ("proc/self/cgroup", "0::/user/job\n"),
            (
                "proc/self/mountinfo",
                "35 24 0:30 / /cg rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n",
            ),
            ("cg/user/job/memory.max", "max\n"),
        ];
        assert_eq!(headroom_of(&files), None);
        files.extend([
            ("cg/user/job/memory.high", "900\n"),
            ("cg/user/memory.max", "1000\n"),
            ("cg/user/memory.current", "700\n"),
            ("cg/user/memory.stat", "file 500\nshmem 200\ninactive_file 100\nactive_file 200\n"),
        ]);
        assert_eq!(headroom_of(&files), Some(600));
    }

    #[test]
    fn a_container_of_version_one_sees_its_limit_at_the_mount() {
        let mounts = "39 36 0:35 /docker/a /cg/cpu ro - cgroup cgroup rw,cpu\n\
                      40 36 0:36 /docker/a /cg/memory ro - cgroup cgroup rw,memory\n";
        let files = [
            ("proc/self/cgroup", "5:cpu:/docker/a\n4:memory:/docker/a\n0::/\n"),
            ("proc/self/mountinfo", mounts),
            ("cg/memory/memory.limit_in_bytes", "1000\n"),
            ("cg/memory/memory.usage_in_bytes", "400\n"),
            ("cg/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 150\n"),
        ];
        assert_eq!(headroom_of(&files), Some(750));
    }

    #[test]
    fn memory_figures_follow_use() {
        let touched = std::hint::black_box(vec![1_u8; 32 << 20]);
        assert!(peak_memory() >= touched.len() as u64);
        assert!((1..=physical_memory()).contains(&free_memory()));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn spills_avoid_memory_where_there_is_a_disk() {
        let (memory, disk) = (Path::new("/dev/shm"), Path::new(env!("CARGO_MANIFEST_DIR")));
        let expected = if is_in_memory(disk) { memory } else { disk };
        assert_eq!(prefer_disk(memory.into(), disk), expected);
        assert_eq!(prefer_disk(memory.into(), &disk.join("absent")), memory);
        assert_eq!(prefer_disk(disk.into(), memory), disk);
    }

    #[test]
    fn sizes_are_binary() {
        for text in ["1536M", "1536m", "1.5G", "1.5GB", "1.5 GiB", "1572864K", "1610612736"] {
            assert_eq!(parse_size(text), Ok(1536 << 20), "{text}");
        }
        for text in ["", "G", "-1G", "4X", "1,5G", "50%", "99999999999999T", "4é"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
