//! No Mac runs these, so they read the profile as text.

use std::collections::BTreeSet;

use super::*;

/// The operations that Codex's profiles use, in `codex-rs/sandboxing/src`. Those run on Macs every day.
const OPERATIONS: &str = "default process-exec process-fork process-info* signal file-read* file-read-data file-write* \
    file-write-data file-ioctl sysctl-read sysctl-write user-preference-read iokit-open pseudo-tty ipc-posix-sem \
    system-socket mach-lookup network-bind network-inbound network-outbound";
/// The services that they let a program look up.
const SERVICES: &str = "system.opendirectoryd.libinfo system.opendirectoryd.membership bsd.dirhelper cfprefsd.agent \
    cfprefsd.daemon SystemConfiguration.configd SystemConfiguration.DNSConfiguration networkd SecurityServer trustd.agent \
    ocspd PowerManagement.control";
/// It stands for the `ipc-posix-shm-…` operations that Codex lists one by one.
const SHARED_MEMORY: &str = "ipc-posix-shm*";

#[derive(Debug, PartialEq)]
enum Form {
    Word(String),
    Text(String),
    List(Vec<Form>),
}

use Form::{List, Text, Word};

fn parse(profile: &str) -> Vec<Form> {
    let token = regex::Regex::new(r##"\A\s*(?:;[^\n]*|([()])|#?"([^"\\]*)"|([a-zA-Z0-9*-]+))"##).unwrap();
    let (mut open, mut rest) = (vec![Vec::new()], profile.trim_end());
    while !rest.is_empty() {
        let found = token.captures(rest).unwrap_or_else(|| panic!("no token at {rest:?}"));
        rest = &rest[found[0].len()..];
        let form = match [1, 2, 3].map(|group| found.get(group).map(|it| it.as_str())) {
            [Some("("), ..] => {
                open.push(Vec::new());
                continue;
            }
            [Some(_), ..] => List(open.pop().unwrap()),
            [_, Some(text), _] => Text(text.into()),
            [.., Some(word)] => Word(word.into()),
            _ => continue,
        };
        open.last_mut().expect("a bracket is closed too often").push(form);
    }
    assert_eq!(open.len(), 1, "a bracket is left open");
    open.remove(0)
}

fn is_filter(form: &Form, parameters: &BTreeSet<String>) -> bool {
    let List(list) = form else { return false };
    let [Word(name), arguments @ ..] = list.as_slice() else { return false };
    match (name.as_str(), arguments) {
        ("literal" | "subpath", [Text(path)]) => path.starts_with('/') && !path.ends_with('/'),
        ("subpath", [List(call)]) => {
            matches!(call.as_slice(), [Word(it), Text(name)] if it == "param" && parameters.contains(name))
        }
        ("regex", [Text(pattern)]) => regex::Regex::new(pattern).is_ok(),
        (
            "global-name" | "sysctl-name" | "sysctl-name-prefix" | "extension" | "iokit-registry-entry-class",
            [Text(_)],
        ) => true,
        ("target", [Word(target)]) => target == "same-sandbox",
        ("vnode-type", [Word(kind)]) => kind == "DIRECTORY",
        // Seatbelt refuses any other host.
        ("local" | "remote", [Word(it), Text(address)]) => {
            it == "ip" && ["*:*", "localhost:*"].contains(&address.as_str())
        }
        ("local" | "remote", [Word(it), path @ List(_)]) => {
            it == "unix-socket" && is_filter(path, parameters)
        }
        ("require-all", filters) => filters.iter().all(|filter| is_filter(filter, parameters)),
        _ => false,
    }
}

/// The profile and the parameters for an agent whose paths have characters that would end a string in it.
fn profile(route: &Route) -> (String, Vec<String>) {
    let mut policy = Policy::default();
    policy.add("/Users/a \"b\")", Place::Private("/Users/a \"b\")/.cache/cell/home".into()));
    policy.add("/Users/a \"b\")/.cache", Place::Hidden);
    policy.add("/Users/a \"b\")/.rustup", Place::Read("/Users/a \"b\")/.rustup".into()));
    let argv = command(&policy, route, &Program { needs_network: true, ..Program::default() });
    let argv = Vec::from_iter(argv.iter().map(|arg| arg.to_str().unwrap().to_owned()));
    assert_eq!([&argv[0], &argv[1], argv.last().unwrap()], [PROGRAM, "-p", "--"]);
    (argv[2].clone(), argv[3..argv.len() - 1].to_vec())
}

fn routes() -> [Route; 2] {
    [Route::Machine, Route::Proxied { services: BTreeSet::new(), hosts: Some(BTreeSet::new()) }]
}

#[test]
fn every_rule_follows_the_grammar() {
    for route in routes() {
        let (profile, parameters) = profile(&route);
        let names = parameters
            .iter()
            .map(|it| it.strip_prefix("-D").unwrap().split_once('=').unwrap().0.to_owned())
            .collect();
        let forms = parse(&profile);
        assert_eq!(forms[..2], parse("(version 1) (deny default)"));
        for form in &forms[1..] {
            let List(rule) = form else { panic!("{form:?}") };
            assert!(matches!(&rule[0], Word(verdict) if verdict == "allow" || verdict == "deny"), "{form:?}");
            let is_operation = |it: &&Form| matches!(it, Word(word) if OPERATIONS.split_whitespace().chain([SHARED_MEMORY]).any(|known| known == word));
            let operations = rule[1..].iter().take_while(is_operation).count();
            assert!(
                operations > 0 && rule[1 + operations..].iter().all(|it| is_filter(it, &names)),
                "{form:?}"
            );
        }
    }
}

#[test]
fn what_lies_deeper_comes_later_and_so_decides() {
    let (profile, parameters) = profile(&Route::Machine);
    let rules = profile
        .lines()
        .filter(|line| line.contains("(param") && line.contains("file-read-data"))
        .zip(&parameters);
    let rules = rules.map(|(rule, path)| {
        (rule.starts_with("(allow"), rule.contains("file-write*"), path.split_once(')').unwrap().1)
    });
    let expected = [
        (false, true, ""),
        (false, true, "/.cache"),
        (true, true, "/.cache/cell/home"),
        (true, false, "/.rustup"),
    ];
    assert_eq!(Vec::from_iter(rules), expected);
}

#[test]
fn only_an_open_network_reaches_other_hosts() {
    assert_eq!(routes().map(|route| profile(&route).0.contains(r#"(remote ip "*:*")"#)), [true, false]);
}

#[test]
fn beyond_the_services_that_codex_allows_there_are_only_file_events_and_the_keychain() {
    let profile = profile(&Route::Machine).0;
    let services =
        profile.split("(global-name \"com.apple.").skip(1).map(|rest| rest.split('"').next().unwrap());
    let others = services.filter(|name| !SERVICES.split_whitespace().any(|known| known == *name));
    assert_eq!(Vec::from_iter(others), ["FSEvents", "securityd.xpc"]);
}
