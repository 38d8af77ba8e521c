//! The OAuth tokens in a CLI's login file: what they say, and how two changed versions of the file are joined.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde_json::Value;

/// The claims of a JSON Web Token. Its signature is not checked.
pub(super) fn claims(token: &str) -> Option<Value> {
    let payload = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    serde_json::from_slice(&payload).ok()
}

/// When a token expires, from the token itself or from a number of seconds or milliseconds.
pub(super) fn expiry(value: &Value) -> Option<Timestamp> {
    const YEAR_5000: i64 = 95_617_584_000;
    let time = value.as_i64().or_else(|| claims(value.as_str()?)?["exp"].as_i64())?;
    Timestamp::from_second(if time > YEAR_5000 { time / 1000 } else { time }).ok()
}

/// The user's file with the refreshes that a CLI has made in its copy, both having started as `base`.
///
/// One file may hold several logins, such as those of MCP servers, and each is decided by itself. Nothing but a refresh
/// is taken from the copy, which an agent can write.
pub(super) fn with_refreshes(base: &Value, users: &Value, copy: &Value) -> Value {
    if let Some(users_token) = refresh_token(users) {
        let new_token =
            refresh_token(copy).filter(|token| !token.is_empty() && copy["type"] == users["type"]);
        // A CLI that loses a race to refresh blanks its token, and the user's own session may be that loser.
        let has_lost_race = users_token.is_empty() && new_token != refresh_token(base);
        let is_refresh = copy != base && new_token.is_some() && (users == base || has_lost_race);
        return if is_refresh { copy } else { users }.clone();
    }
    let Some(fields) = users.as_object() else { return users.clone() };
    let joined = fields.iter().map(|(name, users)| (name, with_refreshes(&base[name], users, &copy[name])));
    let mut joined: Value = joined.collect();
    // Codex keeps the time of a refresh beside its tokens.
    if let Some(time) = copy.get("last_refresh").filter(|_| joined["tokens"] != users["tokens"]) {
        joined["last_refresh"] = time.clone();
    }
    joined
}

/// `None` if `login` is not the object that holds one login's tokens.
fn refresh_token(login: &Value) -> Option<&str> {
    ["refresh_token", "refreshToken", "refresh"].iter().find_map(|name| login[name].as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Claude's file, with the token of an MCP server beside its own.
    fn file(own: &str, mcp: Option<&str>) -> Value {
        let servers: Value = mcp.map(|token| ("docs", json!({"refreshToken": token}))).into_iter().collect();
        json!({"claudeAiOauth": {"refreshToken": own}, "mcpOAuth": servers})
    }

    #[test]
    fn a_refresh_is_kept_whatever_happens_to_the_other_logins_in_the_file() {
        let base = file("old", Some("a"));
        assert_eq!(with_refreshes(&base, &base, &file("new", None)), file("new", Some("a")));
        let users = file("old", Some("b"));
        assert_eq!(with_refreshes(&base, &users, &file("new", Some("a"))), file("new", Some("b")));
    }

    #[test]
    fn the_users_own_change_stands_unless_it_only_blanked_the_token() {
        let join = |users, copy| with_refreshes(&file("old", None), &file(users, None), &file(copy, None));
        assert_eq!(join("theirs", "new"), file("theirs", None));
        assert_eq!(join("", "new"), file("new", None));
        assert_eq!(join("", "old"), file("", None));
    }

    #[test]
    fn a_copy_cannot_add_a_login_or_a_key() {
        let base = json!({"OPENAI_API_KEY": null, "tokens": {"refresh_token": "old"}});
        let copy =
            json!({"OPENAI_API_KEY": "x", "tokens": {"refresh_token": "old"}, "other": {"refresh": "x"}});
        assert_eq!(with_refreshes(&base, &base, &copy), base);
    }
}
