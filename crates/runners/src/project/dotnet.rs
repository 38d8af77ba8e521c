//! .NET and NuGet.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::site::{names_in, quoted};
use super::{Cache, Commands, Ecosystem, Site, UserPath};

#[rustfmt::skip]
pub(super) const DOTNET: Ecosystem = Ecosystem {
    manifests: &["*.sln", "*.slnx", "*.csproj", "*.fsproj", "*.vbproj"],
    commands,
    toolchains: &[
        ".dotnet/dotnet", ".dotnet/host", ".dotnet/packs", ".dotnet/sdk", ".dotnet/sdk-manifests", ".dotnet/shared", ".dotnet/tools",
    ],
    variables: &["DOTNET_ROOT", "DOTNET_ROLL_FORWARD", "DOTNET_NOLOGO", "DOTNET_CLI_TELEMETRY_OPTOUT", "DOTNET_SYSTEM_*"],
    caches: &[Cache::named_by(UserPath::moved_by("NUGET_PACKAGES", ".nuget/packages", ""), "NUGET_FALLBACK_PACKAGES", "")],
    settings: &[UserPath::at(".nuget/NuGet/NuGet.Config"), UserPath::at(".config/NuGet/NuGet.Config")],
    credentials: &[UserPath::at(".nuget/plugins")],
    registry_variables: &["NuGetPackageSourceCredentials_*"],
    project_settings: &["nuget.config", "NuGet.config", "NuGet.Config"],
    default_registries: Some("dotnet nuget list source"),
    ..Ecosystem::EMPTY
};

/// For a sandbox with no `/tmp`. A build that has more processes joins them by sockets there, and waits minutes for those.
pub(crate) const DOTNET_IN_ONE_PROCESS: [(&str, &str); 2] =
    [("DOTNET_PROCESSOR_COUNT", "1"), ("UseSharedCompilation", "false")];

/// Makes the folder of the runtime's named locks, which is in `/tmp` whatever `TMPDIR` says. A link there is not used.
pub(crate) fn dotnet_locks() -> Option<&'static Path> {
    let folder = Path::new("/tmp/.dotnet");
    for path in [folder, &folder.join("shm")] {
        if fs::create_dir(path).is_ok() {
            // The runtime shares these between users, and refuses them with any other mode.
            fs::set_permissions(path, fs::Permissions::from_mode(0o777)).ok()?;
        }
        path.symlink_metadata().ok().filter(fs::Metadata::is_dir)?;
    }
    Some(folder)
}

fn commands(site: Site) -> Option<Commands> {
    let files = Vec::from_iter(names_in(site.dir).into_iter().filter(|name| DOTNET.is_manifest(name)));
    let is_solution = |name: &&String| name.ends_with(".sln") || name.ends_with(".slnx");
    let own = files.iter().find(is_solution).or(files.first())?;
    // A library's tests are in another project of its solution.
    let is_tested_here = is_solution(&own) || site.read(own).is_some_and(|text| text.contains("Test"));
    let solution =
        site.upwards().find_map(|above| Some(above.dir.join(names_in(above.dir).iter().find(is_solution)?)));
    let target = if is_tested_here { quoted(own) } else { site.way_to(&solution?) };
    // With Microsoft's newer test platform, a bare argument would be passed to the tests.
    let uses_platform =
        site.upwards().any(|above| above.mentions("global.json", "Microsoft.Testing.Platform"));
    let flag = match (uses_platform, target.contains(".sln")) {
        (false, _) => "",
        (true, true) => "--solution ",
        (true, false) => "--project ",
    };
    Some(Commands {
        setup: Some(format!("dotnet restore {target}")),
        check: Some(format!("dotnet test {flag}{target}")),
    })
}
