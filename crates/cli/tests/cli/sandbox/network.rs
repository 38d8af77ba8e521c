//! The machine's services, and the allowlist. Every server here is the test's own, on a loopback address.

use super::answer;
use crate::support::*;

/// A project whose agent prints what each of `urls` answers.
fn asking(project: &Project, urls: &[String]) {
    project.borrow_tool("curl");
    project
        .agent("a", &format!("for url in {}; do curl -fsm 20 $url || printf -; done; {FIX}", urls.join(" ")));
}

#[test]
fn only_the_services_that_are_named_are_reached() {
    for has_pasta in [true, false].into_iter().filter(|_| sandbox_works()) {
        let [named, of_runner, other] =
            ["named,", "api,", "other"].map(|body| web_server("127.0.0.1", body).0);
        let project = Project::new();
        project.use_pasta(has_pasta);
        asking(&project, &[named, of_runner, other].map(|port| format!("http://127.0.0.1:{port}")));
        project.config(&format!(
            "[runners.a.env]\nAPI_BASE = 'http://localhost:{of_runner}'\n[sandbox]\nservices = [{named}]"
        ));
        assert_eq!(answer(&project), "named,api,-");
        let config = project.read("callboard.toml");
        for (network, reached) in [("'shared'", "named,api,other"), ("false", "named,--")] {
            assert_eq!(
                answer(project.write("callboard.toml", &format!("{config}network = {network}"))),
                reached
            );
        }
    }
}

#[test]
fn the_allowlist_has_the_listed_hosts_and_the_registries_and_the_log_names_the_rest() {
    for project in with_each_backend() {
        let servers = [("127.0.0.2", "listed,"), ("127.0.0.3", "registry,"), ("127.0.0.4", "other")];
        let [listed, registry, other] =
            servers.map(|(host, body)| format!("{host}:{}", web_server(host, body).0));
        let ways = [format!("http://{listed}"), format!("'-p http://{registry}'"), format!("http://{other}")];
        asking(&project, &[&ways[..], &[format!("'--noproxy 127.0.0.4 http://{other}'")]].concat());
        project.write("../home/.npmrc", &format!("registry=http://{registry}/\n"));
        project.config(&format!("[sandbox]\nnetwork = 'allowlist'\nhosts = ['{listed}']"));
        assert_eq!(answer(&project), "listed,registry,--");
        project.call(&["show", "last", "--log"]).says(&format!("refused a connection to {other}"));
    }
}

#[test]
fn the_users_own_proxy_gets_only_what_the_allowlist_lets_through() {
    if !sandbox_works() {
        return;
    }
    let (port, requests) = web_server("127.0.0.1", "proxied");
    let mut project = Project::new();
    project.env.push(("http_proxy".into(), format!("http://ana:pw@127.0.0.1:{port}")));
    let round_it = format!("'--noproxy none -x 127.0.0.1:{port} http://b.example.invalid'");
    asking(&project, &["http://a.example.invalid/x".into(), "http://b.example.invalid".into(), round_it]);
    project.config("[sandbox]\nnetwork = 'allowlist'\nhosts = ['a.*.invalid']");
    assert_eq!(answer(&project), "proxied--");
    let [request] = Vec::from_iter(requests.try_iter()).try_into().unwrap();
    assert!(
        request.starts_with("GET http://a.example.invalid/x ") && request.contains("Basic YW5hOnB3"),
        "{request}"
    );
}

#[test]
fn with_the_network_off_landlock_lets_no_socket_out() {
    let project = Project::new();
    asking(
        project.break_bubblewrap(),
        &[format!("http://127.0.0.1:{}", web_server("127.0.0.1", "reached").0)],
    );
    assert_eq!(answer(&project), "reached");
    assert_eq!(answer(project.config("[sandbox]\nnetwork = false")), "-");
}

#[test]
fn a_wrong_setting_is_refused_with_its_place() {
    for (setting, said) in
        [("network = 'on'", "must be true, false"), ("hosts = ['https://a.b/']", "not a host")]
    {
        Project::new()
            .config(&format!("[sandbox]\n{setting}"))
            .run(&[])
            .exits(2)
            .says(said)
            .says("callboard.toml");
    }
}
