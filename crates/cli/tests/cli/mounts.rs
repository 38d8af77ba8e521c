//! Small disks in memory, mounted in a namespace of the test's own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::Ran;

const INSIDE: &str = "CALLBOARD_TEST_MAY_MOUNT";
const UNSHARE: [&str; 2] = ["--map-root-user", "--mount"];

/// Starts the calling test again where it may mount, unless it is there already.
pub fn with_own_mounts(test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    if !Command::new("unshare").args(UNSHARE).arg("true").status().is_ok_and(|status| status.success()) {
        return assert!(std::env::var_os("CI").is_none(), "CI needs mount namespaces");
    }
    let mut again = Command::new("unshare");
    again.args(UNSHARE).arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
    again.args(["--exact", std::thread::current().name().unwrap()]);
    Ran::from(again.output().unwrap()).exits(0).says("1 passed");
}

pub struct Disk(pub PathBuf);

impl Disk {
    /// Moves what is in `folder` to a disk of 8 MiB.
    pub fn under(folder: &Path) -> Self {
        fs::create_dir_all(folder).unwrap();
        // The shell stays in the folder that the mount hides.
        let script = r#"mount -t tmpfs -o size=8m disk "$0" && cp -a . "$0""#;
        let mount = Command::new("sh").args(["-c", script]).arg(folder).current_dir(folder).output();
        Ran::from(mount.unwrap()).exits(0);
        Self(folder.to_owned())
    }

    pub fn ballast(&self) -> PathBuf {
        self.0.join("ballast")
    }

    pub fn fill(&self) {
        let filling = std::io::copy(&mut std::io::repeat(0), &mut File::create(self.ballast()).unwrap());
        assert_eq!(filling.unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    }

    pub fn free(&self) {
        fs::remove_file(self.ballast()).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
