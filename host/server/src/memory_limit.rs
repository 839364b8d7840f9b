//! How much memory the host may use.

use std::fs::read_to_string;
use std::path::Path;

/// The chart's.
const DEFAULT: usize = 2 << 30;
const SMALLEST: usize = 128 << 20;
/// Version 1 of cgroups says "no limit" with a number above this.
const LARGEST: usize = 1 << 50;

pub fn parse(text: &str) -> Result<usize, &'static str> {
    let bytes = windlass_model::quantity(&text.into()).map(|bytes| bytes as usize);
    bytes
        .filter(|bytes| (SMALLEST..=LARGEST).contains(bytes))
        .ok_or("expected a quantity of at least 128Mi, such as 2Gi")
}

/// The limit of this process's container, or the default if it has none.
pub fn of_container() -> usize {
    let membership = read_to_string("/proc/self/cgroup").unwrap_or_default();
    of_cgroups(Path::new("/sys/fs/cgroup"), &membership).unwrap_or(DEFAULT)
}

/// The lowest limit of the groups that `membership` lists, and of those above them.
fn of_cgroups(root: &Path, membership: &str) -> Option<usize> {
    let files =
        membership.lines().filter_map(|line| match line.split_once(':')?.1.split_once(':')? {
            ("", group) => Some((root.to_owned(), group, "memory.max")),
            ("memory", group) => Some((root.join("memory"), group, "memory.limit_in_bytes")),
            _ => None,
        });
    let limits = files.flat_map(|(mount, group, file)| {
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(move |group| {
            read_to_string(mount.join(group).join(file)).ok()?.trim().parse().ok()
        })
    });
    limits.filter(|limit| *limit <= LARGEST).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(membership: &str, files: &[(&str, &str)]) -> Option<usize> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{text}\n")).unwrap();
        }
        of_cgroups(root.path(), membership)
    }

    #[test]
    fn the_lowest_limit_around_the_process_counts_in_either_version_of_cgroups() {
        assert_eq!(limit("0::/\n", &[("memory.max", "1000")]), Some(1000));
        assert_eq!(limit("0::/\n", &[("memory.max", "max")]), None);
        let nested = [("pod/host/memory.max", "max"), ("pod/memory.max", "5"), ("memory.max", "9")];
        assert_eq!(limit("0::/pod/host\n", &nested), Some(5));
        let first = "5:cpu:/pod\n4:memory:/pod\n";
        assert_eq!(limit(first, &[("memory/memory.limit_in_bytes", "7")]), Some(7));
        assert_eq!(limit(first, &[("memory/memory.limit_in_bytes", "9223372036854771712")]), None);
    }
}
