//! JavaScript and TypeScript: npm, pnpm, Yarn and Bun, and their workspaces.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use serde_json::Value;

use super::{Cache, Commands, Ecosystem, Site, UserPath};

#[rustfmt::skip]
pub(super) const NODE: Ecosystem = Ecosystem {
    manifests: &["package.json"],
    commands,
    warm,
    toolchains: &[
        ".nvm", ".config/nvm", ".volta", ".fnm", ".local/share/fnm", ".nodenv", ".bun/bin", ".bun/install/global", ".deno/bin",
        ".local/share/pnpm/global", ".local/share/pnpm/.tools", "Library/pnpm/global", "Library/pnpm/.tools",
        "Library/Application Support/fnm",
    ],
    variables: &["NVM_DIR", "VOLTA_HOME", "FNM_DIR", "NODENV_ROOT", "NODENV_VERSION", "CHROME_BIN", "PUPPETEER_EXECUTABLE_PATH"],
    caches: &[
        Cache::new(UserPath::moved_by("npm_config_cache", ".npm", "_cacache")),
        Cache::new(UserPath::moved_by("PNPM_HOME", ".local/share/pnpm", "store")),
        Cache::new(UserPath::at(".cache/pnpm")),
        Cache::new(UserPath::moved_by("YARN_CACHE_FOLDER", ".cache/yarn", "")),
        Cache::new(UserPath::at(".yarn/berry")),
        Cache::new(UserPath::moved_by("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", "")),
        Cache::new(UserPath::moved_by("COREPACK_HOME", ".cache/node/corepack", "")),
        Cache::new(UserPath::at(".cache/node-gyp")),
        // The browsers that tests drive.
        Cache::read_only(UserPath::moved_by("PLAYWRIGHT_BROWSERS_PATH", ".cache/ms-playwright", "")),
        Cache::read_only(UserPath::moved_by("CYPRESS_CACHE_FOLDER", ".cache/Cypress", "")),
        Cache::read_only(UserPath::moved_by("PUPPETEER_CACHE_DIR", ".cache/puppeteer", "")),
        Cache::read_only(UserPath::at(".cache/selenium")),
        Cache::read_only(UserPath::at("Library/Caches/ms-playwright")),
        Cache::read_only(UserPath::at("Library/Caches/Cypress")),
    ],
    settings: &[
        UserPath::moved_by("NPM_CONFIG_USERCONFIG", ".npmrc", ""),
        UserPath::moved_by("npm_config_userconfig", ".npmrc", ""),
        UserPath::at(".yarnrc"),
        UserPath::at(".yarnrc.yml"),
        UserPath::at(".bunfig.toml"),
        UserPath::at(".config/pnpm/rc"),
    ],
    credentials: &[],
    registry_variables: &[
        "npm_config_registry", "NPM_CONFIG_REGISTRY", "npm_config_@*", "npm_config_//*", "npm_config__auth*",
        "NPM_CONFIG__AUTH*", "YARN_REGISTRY", "YARN_NPM_*", "BUN_CONFIG_REGISTRY", "BUN_CONFIG_TOKEN", "COREPACK_NPM_*",
    ],
    project_settings: &[".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml"],
    locks: &["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"],
    default_registries: Some("npm config get registry; yarn config get registry || yarn config get npmRegistryServer"),
};

/// A file that shows which tool a project uses. The first that is there decides.
const SIGNS: [(&str, &str); 7] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("yarn.lock", "yarn"),
    ("package-lock.json", "npm"),
    ("pnpm-workspace.yaml", "pnpm"),
    (".yarnrc.yml", "yarn"),
];

/// How far below the top of a workspace its packages are looked for.
const DEPTH: usize = 4;

/// The folder in which packages are installed: the top of a workspace, or else the package's own.
struct Root<'a> {
    site: Site<'a>,
    package: Value,
    /// The globs of a workspace's packages.
    members: Vec<String>,
}

impl<'a> Root<'a> {
    fn at(site: Site<'a>) -> Self {
        let package = site.json("package.json").unwrap_or_default();
        let of_pnpm =
            site.read("pnpm-workspace.yaml").and_then(|text| serde_saphyr::from_str::<Value>(&text).ok());
        let listing = of_pnpm.as_ref().unwrap_or(&package["workspaces"]);
        let globs = listing.get("packages").unwrap_or(listing).as_array().into_iter().flatten();
        let members = globs.filter_map(Value::as_str).map(str::to_owned).collect();
        Self { site, package, members }
    }

    fn around(site: Site<'a>) -> Self {
        site.upwards()
            .skip(1)
            .map(Self::at)
            .find(|root| root.holds(site.dir))
            .unwrap_or_else(|| Self::at(site))
    }

    fn holds(&self, folder: &Path) -> bool {
        let inside = folder.strip_prefix(self.site.dir).unwrap_or(folder);
        let matches = |glob: &str| {
            let glob = GlobBuilder::new(glob.trim_start_matches("./").trim_end_matches('/'))
                .literal_separator(true)
                .build();
            glob.is_ok_and(|glob| glob.compile_matcher().is_match(inside))
        };
        self.members.iter().any(|glob| matches(glob))
            && !self.members.iter().filter_map(|glob| glob.strip_prefix('!')).any(matches)
    }

    fn tool(&self) -> &'static str {
        let declared = self.package["packageManager"].as_str().and_then(|it| it.split('@').next());
        let signs = || SIGNS.iter().find(|(file, _)| self.site.has(file));
        SIGNS.iter().find(|(_, tool)| Some(*tool) == declared).or_else(signs).map_or("npm", |(_, tool)| tool)
    }

    /// The workspace's packages by their names, each with its folder.
    fn packages(&self) -> BTreeMap<String, (PathBuf, Value)> {
        let is_entered = |entry: &walkdir::DirEntry| {
            entry.file_type().is_dir() && entry.file_name() != "node_modules" && entry.file_name() != ".git"
        };
        let depth = if self.members.is_empty() { 0 } else { DEPTH };
        let walk = walkdir::WalkDir::new(self.site.dir).max_depth(depth).into_iter().filter_entry(is_entered);
        let folders = walk.flatten().map(walkdir::DirEntry::into_path);
        let read = |folder: PathBuf| {
            let package =
                Site { dir: &folder, ..self.site }.json("package.json").filter(|_| self.holds(&folder))?;
            Some((
                package["name"].as_str().unwrap_or(&folder.to_string_lossy()).to_owned(),
                (folder, package),
            ))
        };
        folders.filter_map(read).collect()
    }
}

/// Where another version of pnpm made the folder, pnpm asks whether to replace it, and with nobody to answer it can exit
/// with 0 and leave the old packages. Its store is kept, from which a new folder is quickly made.
fn warm(site: Site) -> Vec<PathBuf> {
    let root = Root::around(site);
    Vec::from_iter((root.tool() != "pnpm").then(|| root.site.dir.join("node_modules")))
}

fn commands(site: Site) -> Option<Commands> {
    let package =
        site.json("package.json").or_else(|| site.has("pnpm-workspace.yaml").then(Value::default))?;
    let root = Root::around(site);
    let (name, packages) = (root.tool(), root.packages());
    let is_by_corepack =
        ["pnpm", "yarn"].contains(&name) && !site.is_installed(name) && site.is_installed("corepack");
    let tool = if is_by_corepack { format!("corepack {name}") } else { name.to_owned() };

    // `npm ci` would throw the warm folder away, and refuse an agent's new dependency.
    let install = format!("{tool} install{}", if name == "npm" { " --no-audit --no-fund" } else { "" });
    // Yarn 2 and later runs no script before it has installed, even if there is nothing to install.
    let needs_packages = !root.members.is_empty()
        || name == "yarn"
        || ["dependencies", "devDependencies"].iter().any(|key| package.get(key).is_some());
    let is_root = root.site.dir == site.dir;
    let mut used = Vec::new();
    for user in packages.values().map(|(_, member)| member).filter(|_| is_root).chain([&package]) {
        add_dependencies(user, &packages, &mut Vec::new(), &mut used);
    }
    let built = used.into_iter().filter(|(folder, member)| has_been_built(site, folder, member));
    let builds =
        built.map(|(folder, _)| format!(" && {}", site.run_in(folder, &format!("{tool} run build"))));
    let setup = needs_packages.then(|| site.run_in(root.site.dir, &install) + &String::from_iter(builds));

    let tested = packages.values().filter(|(_, member)| is_root && has_tests(member));
    let check = match name {
        "bun" if has_tests(&package) => Some("bun run test".into()),
        _ if has_tests(&package) => Some(format!("{tool} test")),
        "bun" if tested.clone().count() == 0 => Some("bun test --pass-with-no-tests".into()),
        _ if tested.clone().count() == 0 => None,
        "npm" => Some("npm test --workspaces --if-present".into()),
        "pnpm" => Some(format!("{tool} --recursive --no-bail --if-present run test")),
        // Yarn 1 has no command that skips the packages without tests.
        _ => {
            let each =
                tested.map(|(folder, _)| site.run_in(folder, &format!("{tool} run test")) + " || failed=1; ");
            Some(format!("{}test -z \"$failed\"", String::from_iter(each)))
        }
    };
    Some(Commands { setup, check })
}

fn has_tests(package: &Value) -> bool {
    package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"))
}

/// Adds the packages of the workspace that `package` uses, each after those that it uses in turn.
fn add_dependencies<'p>(
    package: &Value,
    packages: &'p BTreeMap<String, (PathBuf, Value)>,
    under_way: &mut Vec<&'p str>,
    found: &mut Vec<&'p (PathBuf, Value)>,
) {
    let lists = ["dependencies", "devDependencies", "peerDependencies"].map(|key| package[key].as_object());
    for (name, used) in
        lists.into_iter().flatten().flatten().filter_map(|(name, _)| packages.get_key_value(name))
    {
        if !under_way.contains(&name.as_str()) && !found.iter().any(|(folder, _)| *folder == used.0) {
            under_way.push(name);
            add_dependencies(&used.1, packages, under_way, found);
            found.push(used);
        }
    }
}

/// Whether, in the user's folder, others import the package from build output. A copy then has to build it too.
fn has_been_built(site: Site, folder: &Path, package: &Value) -> bool {
    let entries = format!("{} {} {}", package["main"], package["module"], package["exports"]);
    let entry = entries
        .split('"')
        .filter(|text| text.ends_with("js"))
        .map(|file| folder.join(file))
        .find(|it| it.exists());
    package["scripts"].get("build").is_some() && entry.is_some_and(|entry| site.is_ignored(&entry))
}

/// The folder of the programs of the version that `.nvmrc` names, if nvm has installed it.
pub(super) fn pinned_by_nvm(site: Site) -> Option<PathBuf> {
    let wanted = site.dir.ancestors().find_map(|folder| super::read(folder, ".nvmrc"))?;
    let nvm = UserPath::moved_by("NVM_DIR", ".nvm", "").find(site.env)?;
    let first_word = |text: &str| {
        Some(text.lines().find_map(|line| line.split('#').next()?.split_whitespace().next())?.to_owned())
    };
    // An alias such as `lts/*` is a file that names another alias or a version.
    let aliases = std::iter::successors(first_word(&wanted), |name| {
        first_word(&super::read(&nvm.join("alias"), name)?)
    });
    let numbers = |version: &str| -> Option<Vec<u64>> {
        version.trim_start_matches('v').split('.').map(|part| part.parse().ok()).collect()
    };
    let wanted = numbers(&aliases.take(DEPTH).last()?)?;
    let installed = super::site::names_in(&nvm.join("versions/node")).into_iter();
    let fitting = installed.filter(|name| numbers(name).is_some_and(|numbers| numbers.starts_with(&wanted)));
    let folders = fitting.map(|name| (numbers(&name), nvm.join("versions/node").join(name).join("bin")));
    // Of several that fit, the one that the user has in use comes before the newest.
    let is_in_use = |folder: &PathBuf| site.env.search_path().any(|used| used == *folder);
    folders.max_by_key(|(numbers, folder)| (is_in_use(folder), numbers.clone())).map(|(_, folder)| folder)
}
