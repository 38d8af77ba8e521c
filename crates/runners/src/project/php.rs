//! PHP: Composer, PHPUnit and Pest.

use serde_json::Value;

use super::{Cache, Commands, Ecosystem, Site, UserPath};

pub(super) const PHP: Ecosystem = Ecosystem {
    manifests: &["composer.json"],
    commands,
    warm: |site| vec![site.dir.join("vendor")],
    toolchains: &[".phpenv", ".phpbrew", ".config/composer/vendor", ".composer/vendor", ".config/herd-lite"],
    variables: &["PHPRC", "PHP_INI_SCAN_DIR", "COMPOSER_ALLOW_SUPERUSER"],
    caches: &[
        Cache::new(UserPath::moved_by("COMPOSER_CACHE_DIR", ".cache/composer", "")),
        Cache::new(UserPath::at(".composer/cache")),
    ],
    settings: &[
        UserPath::moved_by("COMPOSER_HOME", ".composer", "config.json"),
        UserPath::at(".config/composer/config.json"),
    ],
    credentials: &[
        UserPath::moved_by("COMPOSER_HOME", ".composer", "auth.json"),
        UserPath::at(".config/composer/auth.json"),
    ],
    registry_variables: &["COMPOSER_AUTH"],
    project_settings: &["auth.json", "phpunit.xml"],
    locks: &["composer.lock"],
    default_registries: Some("composer config --global --list | grep repositories"),
};

fn commands(site: Site) -> Option<Commands> {
    let has_suite = ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"].iter().any(|name| site.has(name));
    let package = site.json("composer.json").or_else(|| has_suite.then(Value::default))?;
    let requires = |name: &str| ["require", "require-dev"].iter().any(|key| package[key].get(name).is_some());
    // Where Composer has only written the class loader, the user's tests run with a PHPUnit from elsewhere.
    let has_only_loader =
        site.has("vendor/autoload.php") && !site.has("vendor/bin") && site.is_installed("phpunit");
    let check = if has_only_loader && has_suite {
        Some("phpunit")
    } else if requires("pestphp/pest") {
        Some("vendor/bin/pest")
    } else if has_suite && (requires("phpunit/phpunit") || site.has("vendor/bin/phpunit")) {
        Some("vendor/bin/phpunit")
    } else if package["scripts"].get("test").is_some() {
        Some("composer test")
    } else {
        has_suite.then_some("phpunit")
    };
    let install = if has_only_loader { "composer dump-autoload --dev" } else { "composer install" };
    let setup = site.has("composer.json").then(|| format!("{install} --no-interaction"));
    Some(Commands { setup, check: check.map(str::to_owned) })
}
