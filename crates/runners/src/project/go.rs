//! Go: modules and workspaces.

use super::site::quoted;
use super::{Cache, Commands, Ecosystem, Site, UserPath};

pub(super) const GO: Ecosystem = Ecosystem {
    manifests: &["go.mod", "go.work"],
    commands,
    toolchains: &["sdk", ".goenv", ".gvm"],
    variables: &["GOROOT", "GOFLAGS", "GOTOOLCHAIN", "GOEXPERIMENT", "CGO_*"],
    caches: &[
        Cache::new(UserPath::moved_by("GOPATH", "go", "pkg/mod")),
        Cache::new(UserPath::moved_by("GOMODCACHE", "go/pkg/mod", "")),
    ],
    // `go env -w` writes these.
    settings: &[
        UserPath::moved_by("GOENV", ".config/go/env", ""),
        UserPath::at("Library/Application Support/go/env"),
    ],
    registry_variables: &["GOPROXY", "GOPRIVATE", "GONOPROXY", "GOSUMDB", "GONOSUMDB", "GOINSECURE", "GOVCS"],
    locks: &["go.work", "go.work.sum"],
    default_registries: Some(
        r#"export GOTOOLCHAIN=local; go env GOPROXY && echo "https://$(go env GOSUMDB)""#,
    ),
    ..Ecosystem::EMPTY
};

fn commands(site: Site) -> Option<Commands> {
    let modules = site.read("go.work").map(|work| used_modules(&work)).filter(|modules| !modules.is_empty());
    let modules = modules.or_else(|| site.has("go.mod").then(|| vec![".".into()]))?;
    let needs_download = |module: &String| site.mentions(&format!("{module}/go.mod"), "require");
    let is_vendored = site.has("vendor/modules.txt");
    // `./...` does not enter other modules.
    let patterns = Vec::from_iter(modules.iter().map(|module| quoted(&format!("{module}/..."))));
    Some(Commands {
        setup: (modules.iter().any(needs_download) && !is_vendored).then(|| "go mod download".into()),
        check: Some(format!("go test {}", patterns.join(" "))),
    })
}

/// The folders in the project that the `use` directives of a `go.work` name.
fn used_modules(work: &str) -> Vec<String> {
    let (mut modules, mut is_in_block) = (Vec::new(), false);
    for line in work.lines().map(|line| line.split("//").next().unwrap_or_default().trim()) {
        let listed = line.strip_prefix("use").filter(|_| !is_in_block).or(is_in_block.then_some(line));
        match listed.map(|it| it.trim().trim_matches(['"', '`']).trim_end_matches('/')) {
            Some("(") => is_in_block = true,
            Some(")") => is_in_block = false,
            Some(folder) if folder.is_empty() || folder.starts_with("..") || folder.starts_with('/') => {}
            Some(".") => modules.push(".".into()),
            Some(folder) => modules.push(format!("./{}", folder.trim_start_matches("./"))),
            None => {}
        }
    }
    modules
}
