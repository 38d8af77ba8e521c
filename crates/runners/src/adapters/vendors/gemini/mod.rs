//! Google's Gemini CLI.

mod events;
mod login;
mod mcp;
mod policy;
mod settings;

use std::path::PathBuf;

use self::settings::Settings;
use super::settings_file::{only, strings};
use super::{Choice, Kept, Launch, OverAcp, Reader, Terminal, Vendor, VendorInfo};
use crate::adapters::access::Access;
use crate::adapters::{Call, McpServer};
use crate::{Env, Error};

#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "GEMINI_CLI_HOME", "GEMINI_CLI_SYSTEM_*", "GEMINI_MODEL", "GEMINI_TELEMETRY_*", "GOOGLE_GENAI_*",
    "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "GOOGLE_CLOUD_PROJECT*", "GOOGLE_CLOUD_LOCATION",
    "GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS", "GEMINI_CLI_USE_COMPUTE_ADC", "CLOUD_SHELL",
    "GEMINI_CLI_CUSTOM_HEADERS", "GEMINI_API_KEY_AUTH_MECHANISM", "GEMINI_SYSTEM_MD", "CODE_ASSIST_ENDPOINT",
];
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "settings.json", ".env", "GEMINI.md", "agents", "commands", "extensions", "hooks", "policies", "skills",
    "gemini-credentials.json", "installation_id", "trustedFolders.json",
];
#[rustfmt::skip]
const PROJECT_FILES: &[&str] = &[
    "GEMINI.md", ".geminiignore", ".agents/skills", PROJECT_SETTINGS, ".gemini/agents", ".gemini/commands",
    ".gemini/hooks", ".gemini/skills",
];
const PROJECT_SETTINGS: &str = ".gemini/settings.json";
const LOGINS: &[&str] = &["oauth_creds.json", "google_accounts.json"];

pub(in crate::adapters) struct Gemini;

impl Vendor for Gemini {
    fn info(&self) -> VendorInfo {
        VendorInfo {
            package: "@google/gemini-cli",
            tested: "0.72.0",
            aliases: &["flash", "pro"],
            how_to_sign_in: "run `gemini` and sign in, or set GEMINI_API_KEY",
            resumes: true,
        }
    }

    fn choose(&self, terminal: &Terminal) -> Choice {
        login::choose(terminal)
    }

    fn login_files(&self, env: &Env) -> Vec<PathBuf> {
        settings::folder(env).iter().flat_map(|folder| LOGINS.iter().map(|name| folder.join(name))).collect()
    }

    fn prepare(&self, launch: &mut Launch) -> Result<(), Error> {
        launch.lend(settings::folder(&launch.env), SETTINGS, LOGINS)?;
        launch.pass(VARIABLES.iter().copied());
        launch.show_files_of(&["GEMINI_SYSTEM_MD"]);
        launch.allow(&[
            "generativelanguage.googleapis.com",
            "cloudcode-pa.googleapis.com",
            "oauth2.googleapis.com",
        ]);
        launch.pass_keyring();
        let settings = Settings::of(&launch.terminal);
        launch.show_settings_in_home(&[".agents/skills"]);
        for path in strings(&settings.all["policyPaths"]) {
            launch.show_settings(launch.env.expand_home(path).unwrap_or_else(|| path.into()));
        }
        launch.lend_project_files(PROJECT_FILES)?;
        launch.lend_if_no_checkout(PROJECT_SETTINGS, &only(&settings.of_project, &["model", "security"]))?;
        // `--skip-trust` lets Gemini run, but comes too late for it to load the project's settings.
        if settings.trusts_project && launch.may_trust(&[".gemini"]) {
            launch.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
        }
        if login::method(&settings, &launch.env).is_some_and(|method| login::CLOUD_METHODS.contains(&method))
        {
            launch.pass_google_cloud();
        }
        // Otherwise Gemini starts itself a second time, only to get a larger heap.
        launch.set("GEMINI_CLI_NO_RELAUNCH", "true");
        launch.set("NO_BROWSER", "true");
        if launch.sandboxed {
            // Its own sandbox is a container, which cannot be started from Callboard's.
            launch.set("GEMINI_SANDBOX", "false");
        }
        Ok(())
    }

    fn start(&self, launch: &mut Launch, call: &Call, access: &Access) -> Result<Box<dyn Reader>, Error> {
        let mode = if access.guarded { "auto_edit" } else { "yolo" };
        launch.args(["--output-format", "stream-json", "--skip-trust", "--approval-mode", mode]);
        launch.model();
        if let Some(server) = call.mcp {
            mcp::give(launch, server)?;
        }
        policy::impose(launch, access)?;
        // Its tools read only in the folders that it is given. That is how it gets an image too.
        if let Some(folder) = launch.attachments_folder() {
            launch.args(["--include-directories", &folder]);
        }
        // It copies the file into a new session.
        if let Some(file) = launch.earlier_session_file()? {
            launch.args(["--session-file", &file]);
        }
        let mut events = events::Events::new(launch.dir, launch.history.join("tmp"));
        launch.earlier.iter().flat_map(Kept::lines).for_each(|line| events.note_earlier(&line));
        Ok(Box::new(events))
    }

    fn start_acp(&self, launch: &mut Launch, call: &Call, access: &Access) -> Result<OverAcp, Error> {
        launch.args(["--skip-trust"]);
        // The ACP session names the server too, but only the settings can remove the user's own Callboard server.
        if let Some(server) = call.mcp {
            mcp::give(launch, server)?;
        }
        policy::impose(launch, access)?;
        if call.mcp.is_some() && access.permissions.tools.is_some() {
            // Over ACP a rule cannot name one server. So only Callboard's server is enabled, and each use asks for
            // permission.
            let rule = "[[rule]]\ntoolName = 'mcp_*'\ndecision = 'ask_user'\npriority = 950\n";
            launch.args(["--policy", &launch.file("mcp.toml", rule)?]);
            launch.args(["--allowed-mcp-server-names", McpServer::NAME]);
        }
        Ok(OverAcp::metered_by(events::Events::new(launch.dir, launch.history.join("tmp"))))
    }
}
