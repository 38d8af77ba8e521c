//! Files that hold both a package's dependencies, which are code, and the settings of its tests.

mod build_files;
mod keys;
mod tables;

use super::{FileEdit, Side, paths};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manifest {
    Npm,
    Deno,
    Composer,
    Cargo,
    Pyproject,
    SetupCfg,
    Maven,
    MsBuild,
    Gradle,
    /// CMake and Meson, whose files are lists of calls.
    Calls,
    Vite,
}

impl Manifest {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "package.json" => Self::Npm,
            "deno.json" | "deno.jsonc" => Self::Deno,
            "composer.json" => Self::Composer,
            "Cargo.toml" => Self::Cargo,
            "pyproject.toml" => Self::Pyproject,
            "setup.cfg" => Self::SetupCfg,
            "pom.xml" => Self::Maven,
            "Directory.Build.props" | "Directory.Build.targets" => Self::MsBuild,
            "build.gradle" | "build.gradle.kts" => Self::Gradle,
            "CMakeLists.txt" | "meson.build" => Self::Calls,
            _ if name.starts_with("vite.config.") => Self::Vite,
            _ if matches!(paths::extension(name), "csproj" | "fsproj" | "vbproj") => Self::MsBuild,
            _ => return None,
        })
    }

    /// `dir` is where the checks run.
    pub fn sort(self, edit: &FileEdit, dir: &str) -> Side {
        // A new package brings its own tests. But pytest and MSBuild take settings from any file above the old
        // tests, and every tool takes them from the nearest file above where it starts.
        let may_govern_old_tests = matches!(self, Self::Pyproject | Self::SetupCfg)
            || paths::name(&edit.path).starts_with("Directory.")
            || paths::is_within(dir, paths::folder(&edit.path));
        if edit.is_new() && !may_govern_old_tests {
            return Side::Code;
        }
        let side = edit.texts().and_then(|(old, new)| {
            let old = old.trim_start_matches('\u{feff}');
            let new = new.trim_start_matches('\u{feff}');
            match self {
                Self::Npm | Self::Deno | Self::Composer | Self::Cargo | Self::Pyproject => {
                    tables::sort(self, edit, old, new)
                }
                _ => build_files::keeps_test_settings(self, old, new)?.then_some(Side::Code),
            }
        });
        side.unwrap_or_else(|| Side::Test(edit.as_settings()))
    }
}
