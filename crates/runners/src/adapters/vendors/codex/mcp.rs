//! Giving Codex an MCP server.

use crate::adapters::McpServer;

/// Codex passes on only the variables that it is told to, and a shared board may be behind a proxy.
#[rustfmt::skip]
const NETWORK: [&str; 10] = [
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
    "SSL_CERT_FILE", "SSL_CERT_DIR",
];

/// The `--config` value that adds `server`. It goes on the command line, so it names variables and holds no values.
pub(super) fn setting(server: &McpServer) -> String {
    let variables: Vec<&str> = server.env.keys().map(String::as_str).chain(NETWORK).collect();
    let table = toml::Table::from_iter([
        ("command".into(), server.program.to_string_lossy().as_ref().into()),
        ("args".into(), server.args.clone().into()),
        ("env_vars".into(), variables.into()),
        // Otherwise the first turn may start without it.
        ("required".into(), true.into()),
        ("default_tools_approval_mode".into(), "approve".into()),
        ("startup_timeout_sec".into(), McpServer::TIMEOUT_SECONDS.into()),
        ("tool_timeout_sec".into(), McpServer::TIMEOUT_SECONDS.into()),
    ]);
    format!("mcp_servers.{}={}", McpServer::NAME, toml::Value::Table(table))
}
