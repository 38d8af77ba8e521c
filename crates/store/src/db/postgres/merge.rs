//! Makes one statement of a task's save and the writes that go with it.

use crate::db::tx::Statement;

const SAVE: &str = "{if_unchanged}";
const FOLLOWER: &str = "{once_saved}";

/// A statement that makes all these writes and returns a row if the task is still at the version that is its last
/// argument, and otherwise does nothing. `None` unless they are one save and its followers, each a different one.
pub(super) fn merge(statements: Vec<Statement>) -> Option<Statement> {
    let (saves, followers): (Vec<_>, Vec<_>) =
        statements.into_iter().partition(|(sql, _)| sql.contains(SAVE));
    let [(save, mut args)] = <[_; 1]>::try_from(saves).ok()?;
    let is_repeat = |at: usize| followers[..at].iter().any(|(sql, _)| *sql == followers[at].0);
    if followers.iter().any(|(sql, _)| !sql.contains(FOLLOWER)) || (0..followers.len()).any(is_repeat) {
        return None;
    }
    let mut rest = String::new();
    // PostgreSQL runs them from last to first, and readers wait least if the event draws its number last.
    for (at, (sql, more)) in followers.into_iter().enumerate().rev() {
        rest += &format!(", write_{at} AS ({})", shifted(&sql.replace(FOLLOWER, "FROM saved"), args.len()));
        args.extend(more);
    }
    let save = save.replace(SAVE, &format!("AND xmin::text = ${} RETURNING seq", args.len() + 1));
    Some((format!("WITH saved AS ({save}){rest} SELECT seq FROM saved").into(), args))
}

/// `sql` with each argument's number raised by `by`.
fn shifted(sql: &str, by: usize) -> String {
    let mut pieces = sql.split('$');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |done, piece| {
        let (number, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_digit()).unwrap_or(piece.len()));
        format!("{done}${}{rest}", number.parse::<usize>().unwrap_or_default() + by)
    })
}
