//! Ruby: Bundler, RSpec, Rake and Rails.

use super::{Cache, Commands, Ecosystem, Site, UserPath};

#[rustfmt::skip]
pub(super) const RUBY: Ecosystem = Ecosystem {
    manifests: &["Gemfile", "Rakefile", "*.gemspec"],
    commands,
    warm: |site| vec![site.dir.join("vendor/bundle")],
    toolchains: &[".rbenv", ".rvm", ".rubies", ".gem/ruby", ".local/share/gem/ruby"],
    variables: &["GEM_HOME", "GEM_PATH", "RBENV_ROOT", "RBENV_VERSION", "RUBYLIB"],
    caches: &[Cache::new(UserPath::at(".bundle/cache"))],
    settings: &[UserPath::moved_by("BUNDLE_USER_CONFIG", ".bundle/config", ""), UserPath::at(".gemrc")],
    credentials: &[],
    registry_variables: &["BUNDLE_*"],
    project_settings: &[".bundle/config"],
    locks: &["Gemfile.lock"],
    default_registries: None,
};

/// The user's gems are used where they are enough. Otherwise gems go into the checkout, and never among the user's.
const INSTALL: &str = "(bundle check || (bundle config set --local path vendor/bundle && bundle install))";

fn commands(site: Site) -> Option<Commands> {
    let has_bundle = site.has("Gemfile");
    (has_bundle || site.has("Rakefile") || site.has(".rspec")).then_some(())?;
    let exec = if has_bundle { "bundle exec " } else { "" };
    let has_task = site.read("Rakefile").is_some_and(|rules| rules.to_lowercase().contains("test"));
    let check = if site.has(".rspec")
        || site.has("spec/spec_helper.rb")
        || (site.has("spec") && site.mentions("Gemfile", "rspec"))
    {
        Some(format!("{exec}rspec"))
    } else if site.has("bin/rails") && site.has("test") {
        Some("bin/rails test".into())
    } else {
        has_task.then(|| format!("{exec}rake test"))
    };
    // A Gemfile with no tests is most often for a tool, such as the one that builds the docs.
    Some(Commands { setup: (has_bundle && check.is_some()).then(|| INSTALL.into()), check })
}
